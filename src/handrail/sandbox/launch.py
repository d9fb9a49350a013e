"""Starting the supervisor's interpreter."""

import os
import socket
import sys
from contextlib import suppress
from fcntl import F_DUPFD_CLOEXEC, fcntl

from handrail.sandbox.supervisor import wire

PYTHON = os.path.realpath(getattr(sys, "_base_executable", None) or sys.executable)
"""Not the virtual environment's link to it, which may lie in the workspace."""
PACKAGE = os.path.dirname(os.path.realpath(__file__))
_INHERITED = ("LANG", "LC_ALL", "LC_CTYPE", "LOCPATH", "LD_LIBRARY_PATH")


def supervisor_argv(part: str, *arguments: str) -> list[str]:
    """The command that runs the `init` or a `spawner`."""
    # The folder is on the path only for this import, so that it can stand in for no other module.
    find = "import sys; sys.path.append(sys.argv[1]); import supervisor; sys.path.pop()"
    code = f"{find}; from supervisor.{part} import main; main()"
    return [PYTHON, "-I", "-S", "-X", f"utf8={sys.flags.utf8_mode}", "-c", code, PACKAGE, *arguments]


class InitProcess:
    """An init that has been started, and not yet told anything."""

    def __init__(self, argv: list[str]) -> None:
        self.control, theirs = socket.socketpair()
        theirs.setblocking(True)
        self.errors, errors = os.pipe()
        os.set_blocking(self.errors, False)
        lifeline = _watch_this_process()
        # Moved out of the way first, or placing one could overwrite another.
        handed = [fcntl(fd, F_DUPFD_CLOEXEC, 10) for fd in (errors, theirs.fileno(), lifeline[0])]
        self._held = [self.errors, *lifeline[1:]]
        actions = [
            (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDWR, 0),
            (os.POSIX_SPAWN_DUP2, 0, 1),
            *((os.POSIX_SPAWN_DUP2, fd, place) for place, fd in enumerate(handed, 2)),
        ]
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.pid = 0
        try:
            self.pid = os.posix_spawn(argv[0], argv, env, file_actions=actions, setsid=True)
        except OSError:
            self.discard()
            raise
        finally:
            wire.close_all([*handed, errors, theirs.detach(), lifeline[0]])

    def discard(self) -> None:
        """End it, and wait until all that it started is gone."""
        held, self._held = self._held, []
        if not held:
            return
        try:
            self.control.shutdown(socket.SHUT_WR)
            self.control.settimeout(10)
            while self.pid and self.control.recv(4096):
                pass
        except TimeoutError:
            os.kill(self.pid, 9)
        except OSError:
            pass  # It has gone already.
        self.control.close()
        wire.close_all(held)
        if self.pid:
            with suppress(ChildProcessError):  # The program that embeds Handrail reaps all children.
                os.waitpid(self.pid, 0)


def _watch_this_process() -> tuple[int, ...]:
    """A descriptor that becomes readable when this process ends, and any that must stay open until then.

    A pidfd serves even if a fork has copied our sockets. PR_SET_PDEATHSIG would fire with the calling thread.
    """
    try:
        return (os.pidfd_open(os.getpid()),)
    except (AttributeError, OSError):
        return os.pipe()
