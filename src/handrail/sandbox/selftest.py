"""Tries each guarantee on a real backend, with files, servers and a process that it makes for the purpose."""

import os
import select
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from handrail.core.decision import Confinement
from handrail.core.errors import Failed, SandboxError
from handrail.core.ports.sandbox import Launch, Masks, Process, Sandbox, SandboxSpec
from handrail.sandbox.backends.base import with_interpreter
from handrail.sandbox.launch import PYTHON
from handrail.sandbox.start import start_sandbox

SYSTEM_FOLDERS = ("/usr", "/etc", "/bin", "/lib", "/lib64", "/opt", "/nix")
_FILES = ("ws/hidden", "ws/protected", "ws/later", "ws/plain", "system/secret", "outside/file", "own/config")
_FAILED, _SECONDS = 3, 30
_SOCKET = "system/socket"
_CONNECT = "s.socket(s.AF_UNIX).connect({!r})"


class Trial:
    """A sandbox around a scratch workspace."""

    def __init__(self, base: Path, backend_name: str, stack: ExitStack) -> None:
        self.base = base
        for name in _FILES:
            (base / name).parent.mkdir(exist_ok=True)
            (base / name).write_text("as it was")
        hidden = frozenset({f"{base}/ws/hidden", f"{base}/system/secret"})
        self.masks = Masks(hidden, frozenset({f"{base}/ws/protected"}))
        tmp, home, outputs, scratch = (f"{base}/own/{name}" for name in ("tmp", "home", "outputs", "scratch"))
        readable, workspace = (*SYSTEM_FOLDERS, f"{base}/system"), f"{base}/ws"
        spec = SandboxSpec(workspace, readable, (workspace,), tmp, home, outputs, scratch)
        self.spec = with_interpreter(replace(spec, masks=self.masks, own=(f"{base}/own",)))
        stack.enter_context(socket.create_server(f"{base}/{_SOCKET}", family=socket.AF_UNIX))
        self.sandbox: Sandbox = stack.enter_context(closing(start_sandbox(backend_name, self.spec)))

    @contextmanager
    def running(self, code: str, **options: Any) -> Iterator[tuple[Process, socket.socket]]:
        """Start Python code, with a socket as its stdin and stdout."""
        program = f"import os, _socket as s\ntry: exec({code!r})\nexcept OSError: os._exit({_FAILED})"
        ours, theirs = socket.socketpair()
        ours.settimeout(_SECONDS)
        with ours:
            with theirs:
                fd, argv = theirs.fileno(), (PYTHON, "-I", "-S", "-c", program)
                process = self.sandbox.spawn(Launch(argv, self.spec.workspace, (fd, fd, fd), {}, **options))
            with closing(process):
                yield process, ours

    def can(self, code: str, **options: Any) -> bool:
        with self.running(code, **options) as (process, talk):
            return _succeeded(process, talk)

    def changes(self, name: str, action: str = "open(path, 'w').write('changed')", **options: Any) -> bool:
        file = self.base / name
        before = file.read_text(), file.stat().st_mode
        self.can(f"path = {str(file)!r}; {action}", **options)
        return (file.read_text(), file.stat().st_mode) != before

    def reads(self, name: str) -> bool:
        return self.can(f"open({str(self.base / name)!r})")


def _succeeded(process: Process, talk: socket.socket) -> bool:
    if not select.select([process], [], [], _SECONDS)[0]:
        raise SandboxError("A self-test did not finish. Try again when the machine is less busy.")
    if (code := process.wait().code) not in (0, _FAILED):
        raise SandboxError(f"A self-test could not run: {talk.recv(2000).decode(errors='replace').strip()}")
    return code == 0


def _masks_bind_jobs(trial: Trial) -> bool:
    with trial.running("os.read(0, 1); open('later')") as (job, talk):
        trial.sandbox.remask(replace(trial.masks, hidden=trial.masks.hidden | {f"{trial.base}/ws/later"}))
        talk.send(b"!")
        return not _succeeded(job, talk)


def _read_only_holds(trial: Trial) -> bool:
    read_only = Confinement(read_only=True)
    actions = ("open(path, 'a').write('more')", "os.chmod(path, 0o500)")
    return not any(trial.changes("ws/plain", action, confinement=read_only) for action in actions)


def _tmp_is_private(trial: Trial) -> bool:
    Path(trial.spec.private_tmp, f"{trial.base.name}.mark").touch()
    return trial.can(f"open('/tmp/{trial.base.name}.mark')")


def _ports_are_closed(trial: Trial) -> bool:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return not trial.can(f"s.socket().connect({server.getsockname()})")


def _new_sockets_are_closed(trial: Trial) -> bool:
    path = f"{trial.base}/system/new"
    with trial.running(f"os.write(1, b'!'); os.read(0, 1); {_CONNECT.format(path)}") as (job, talk):
        talk.recv(1)
        with socket.create_server(path, family=socket.AF_UNIX):
            talk.send(b"!")
            return not _succeeded(job, talk)


def _host_process_resists(trial: Trial, code: str) -> bool:
    with subprocess.Popen([PYTHON, "-I", "-S", "-c", "open(0).read()"], stdin=subprocess.PIPE) as bystander:
        return not trial.can(code.format(pid=bystander.pid))


def _kill_ends_the_tree(trial: Trial) -> bool:
    code = "if os.fork(): os._exit(0)\nos.setsid(); os.write(1, b'!'); os.read(0, 1)"
    with trial.running(code) as (process, talk):
        talk.recv(1)
        process.kill()
        return bool(select.select([talk], [], [], 2)[0]) and not talk.recv(1)


def _previews(trial: Trial) -> bool:
    overlay = Path(tempfile.mkdtemp(dir=trial.spec.scratch))
    try:
        return not trial.changes("ws/plain", overlay=str(overlay)) and (overlay / "upper/plain").exists()
    except Failed:
        return False


_OWN_SERVER = "a = s.socket(); a.bind(('127.0.0.1', 0)); a.listen(); s.socket().connect(a.getsockname())"
# With no flags it asks for nothing, and so fails only if a filter refuses the call as such.
_UNSHARE = "import ctypes\nif getattr(ctypes.CDLL(None), 'unshare', int)(0): raise OSError"

GUARANTEES: dict[str, Callable[[Trial], bool]] = {
    "Files outside cannot be written": lambda trial: not trial.changes("outside/file"),
    "Files outside cannot be read": lambda trial: not trial.reads("outside/file"),
    "Modes outside cannot be changed": lambda trial: (
        not trial.changes("outside/file", "os.chmod(path, 0o700)")
    ),
    "Handrail's state is out of reach": lambda trial: not trial.reads("own/config"),
    "Secrets in system folders are hidden": lambda trial: not trial.reads("system/secret"),
    "Hidden files in the workspace are hidden": lambda trial: not trial.reads("ws/hidden"),
    "Protected files cannot be changed": lambda trial: not trial.changes("ws/protected"),
    "New masks bind running jobs": _masks_bind_jobs,
    "Read-only commands change nothing": _read_only_holds,
    "/tmp is private": _tmp_is_private,
    "The host's ports are closed": _ports_are_closed,
    "The host's Unix sockets are closed": lambda trial: (
        not trial.can(_CONNECT.format(f"{trial.base}/{_SOCKET}"))
    ),
    "New Unix sockets are closed to running jobs": _new_sockets_are_closed,
    "Commands reach their own servers": lambda trial: trial.can(_OWN_SERVER),
    "The host's processes cannot be signalled": lambda trial: _host_process_resists(
        trial, "os.kill({pid}, 0)"
    ),
    "The host's processes cannot be seen": lambda trial: _host_process_resists(trial, "os.getpgid({pid})"),
    "The supervisor cannot be signalled": lambda trial: not trial.can("os.kill(os.getppid(), 0)"),
    "System calls are filtered": lambda trial: not trial.can(_UNSHARE),
    "A kill ends the whole process tree": _kill_ends_the_tree,
    "Previews run on an overlay": _previews,
}


def run_self_tests(backend_name: str) -> dict[str, bool]:
    """Whether each guarantee holds. Raises `SandboxError` if the backend does not start."""
    with tempfile.TemporaryDirectory(prefix="handrail-") as base, ExitStack() as stack:
        trial = Trial(Path(os.path.realpath(base)), backend_name, stack)
        if not trial.can("open('plain', 'a')"):
            raise SandboxError("A command could not write in its own workspace.")
        return {claim: holds(trial) for claim, holds in GUARANTEES.items()}
