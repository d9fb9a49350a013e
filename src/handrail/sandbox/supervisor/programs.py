"""Starting one program, with the errors that a shell would give."""

import errno
import os
import sys
from fcntl import ioctl

from . import signals

_TAKE_TERMINAL = 0x540E if sys.platform == "linux" else 0x20007461
_IGNORED = signals.ignored()
_NULL = os.stat(os.devnull)
_null: list[int] = []
"""Opened once, since each `open` for writing would wait for the listener."""


class NotStarted(Exception):
    def __init__(self, subject: str, cause: str, code: int) -> None:
        super().__init__(f"handrail: {subject}: {cause}\n")
        self.code = code


def start(argv: list[str], cwd: str, env: dict[str, str], stdio: list[int], terminal: bool) -> int:
    """Start it in a session of its own, and return its pid."""
    try:
        os.chdir(cwd)
    except (OSError, ValueError) as error:
        raise NotStarted(f"cannot enter {cwd}", _cause(error), 126) from None
    try:
        program = _find(argv[0], env.get("PATH", os.defpath))
        _replace_null(stdio)
        begin = _fork_on_terminal if terminal else _spawn
        try:
            return begin(program, argv, env, stdio)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            return begin("/bin/sh", ["sh", program, *argv[1:]], env, stdio)
    except (OSError, ValueError) as error:
        raise NotStarted(
            argv[0], _cause(error), 127 if isinstance(error, FileNotFoundError) else 126
        ) from None
    finally:
        os.chdir("/")


def _replace_null(stdio: list[int]) -> None:
    """Root could change the mode of the host's /dev/null through its descriptor. Ours is read-only."""
    for fd in stdio:
        if os.path.samestat(os.fstat(fd), _NULL):
            _null.extend([] if _null else [os.open(os.devnull, os.O_RDWR)])
            os.set_blocking(_null[0], True)  # The last command may have changed that.
            os.dup2(_null[0], fd, inheritable=False)


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _find(name: str, search_path: str) -> str:
    if "/" in name:
        return name
    for folder in search_path.split(":"):
        candidate = f"{folder or '.'}/{name}"
        if os.access(candidate, os.X_OK) and os.path.isfile(candidate):
            return candidate
    raise FileNotFoundError(errno.ENOENT, "command not found")


def _spawn(program: str, argv: list[str], env: dict[str, str], stdio: list[int]) -> int:
    actions = [(os.POSIX_SPAWN_DUP2, fd, place) for place, fd in enumerate(stdio)]
    return os.posix_spawn(
        program, argv, env, file_actions=actions, setsid=True, setsigmask=(), setsigdef=_IGNORED
    )


def _fork_on_terminal(program: str, argv: list[str], env: dict[str, str], stdio: list[int]) -> int:
    """`posix_spawn` has no portable way to take a controlling terminal."""
    failure, report = os.pipe()
    pid = os.fork()
    if not pid:
        try:
            os.setsid()
            for place, fd in enumerate(stdio):
                os.dup2(fd, place)
            ioctl(0, _TAKE_TERMINAL, 0)
            signals.reset()
            os.execve(program, argv, env)
        except (OSError, ValueError) as error:
            os.write(report, bytes([getattr(error, "errno", errno.EINVAL)]))
        finally:
            os._exit(126)
    os.close(report)
    code = os.read(failure, 1)
    os.close(failure)
    if code:
        os.waitpid(pid, 0)
        raise OSError(code[0], os.strerror(code[0]))
    return pid
