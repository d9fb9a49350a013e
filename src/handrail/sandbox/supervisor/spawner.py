"""Starts commands under one profile, and follows each until all that it started has ended."""

from __future__ import annotations

import _socket
import os
import select
import sys

from . import programs, signals, trees, wire

if sys.platform == "linux":
    from .confine import confine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

CRASHED = 255
_KILL_AGAIN_MS = 5


class SpawnedCommand:
    """Through `channel` the host gets the exit, and sees it close when the whole tree is gone."""

    def __init__(self, pid: int, mark: int | None, channel: int) -> None:
        self.pid, self.mark, self.channel = pid, mark, channel
        self.status: int | None = None
        self.reported = False
        self.doomed = False

    def members(self, marked: dict[int, list[int]]) -> list[int]:
        """What to signal to reach the whole tree."""
        if self.mark is not None:
            return marked.get(self.mark, [])
        return [-self.pid] if trees.signal_quietly(-self.pid, 0) else []


class Spawner:
    def __init__(self, control: _socket.socket, has_reserved_pid: bool) -> None:
        self._control = control
        self._has_reserved_pid = has_reserved_pid
        self._commands: dict[int, SpawnedCommand] = {}
        self._retired = False
        self._password = int.from_bytes(os.urandom(4))

    def prepare(self, rules: dict[str, Any] | None, canary: str | None, fds: list[int]) -> list[int]:
        trees.adopt_orphans()
        listeners = confine(rules, fds, self._password, self._has_reserved_pid) if rules else []
        wire.close_all(fds)
        if canary:
            _check_unreachable(canary)
        return listeners

    def serve(self) -> None:
        children = signals.watch_children()
        poller = select.poll()
        for fd in (wire.CONTROL_FD, wire.LIFELINE_FD, children):
            poller.register(fd, select.POLLIN)
        while self._commands or not self._retired:
            ready = [fd for fd, _ in poller.poll(self._patience())]
            if wire.LIFELINE_FD in ready:
                return
            if wire.CONTROL_FD in ready:
                (request, *arguments), fds = wire.receive(self._control)
                getattr(self, f"on_{request}")(*arguments, *fds)
            if children in ready:
                os.read(children, 4096)
            if children in ready or not ready:
                self._settle()

    def _patience(self) -> int | None:
        """No signal tells of a fork that outran a kill, or of the end of an orphan that went elsewhere."""
        if any(command.doomed for command in self._commands.values()):
            return _KILL_AGAIN_MS
        return 200 if any(each.reported and each.mark is None for each in self._commands.values()) else None

    def on_spawn(
        self,
        key: int,
        mark: int,
        argv: list[str],
        cwd: str,
        env: dict[str, str],
        terminal: bool,
        channel: int,
        *stdio: int,
    ) -> None:
        is_marked = trees.mark_children(mark, self._password)
        try:
            pid = programs.start(argv, cwd, env, list(stdio), terminal)
            self._commands[key] = SpawnedCommand(pid, mark if is_marked else None, channel)
        except programs.NotStarted as failure:
            if select.select([], [stdio[2]], [], 0)[1]:
                _write_quietly(stdio[2], os.fsencode(str(failure))[: select.PIPE_BUF])
            _write_quietly(channel, bytes([failure.code, 0, False]))
            os.close(channel)
        wire.close_all(stdio)

    def on_signal(self, key: int, number: int) -> None:
        if command := self._commands.get(key):
            # Once the first process is reaped, its number could come to mean a stranger's group.
            if command.status is None or command.mark is None:
                trees.signal_quietly(-command.pid, number)
                return
            for pid in command.members(trees.marked()):
                if _group_of(pid) == command.pid:
                    trees.signal_quietly(pid, number)

    def on_kill(self, key: int) -> None:
        if command := self._commands.get(key):
            command.doomed = True
            self.on_signal(key, trees.SIGKILL)
            self._settle()

    def on_terminal(self) -> None:
        wire.answer(self._control, os.openpty)

    def on_retire(self) -> None:
        self._retired = True

    def _settle(self) -> None:
        """Reap, report exits, and let go of the trees that are empty."""
        ended, any_child = trees.reap()
        for command in self._commands.values():
            if command.status is None:
                command.status = ended.get(command.pid)
        due = {key: each for key, each in self._commands.items() if each.status is not None or each.doomed}
        # Orphans come to this process, so with no child there is nothing to look for.
        marked = trees.marked() if due and any_child else {}
        for key, command in due.items():
            members = command.members(marked)
            for pid in members if command.doomed else ():
                trees.signal_quietly(pid, trees.SIGKILL)
            if command.status is None or (command.doomed and members):
                continue
            if not command.reported:
                _report(command, command.status, left_running=bool(members))
            if not members:
                os.close(self._commands.pop(key).channel)

    def kill_all(self) -> None:
        for key in self._commands:
            self.on_signal(key, trees.SIGKILL)
        trees.kill_descendants()


def _report(command: SpawnedCommand, status: int, left_running: bool) -> None:
    number = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
    code = 128 + number if number else os.WEXITSTATUS(status)
    _write_quietly(command.channel, bytes([code, number, left_running]))
    command.reported = True


def _write_quietly(fd: int, data: bytes) -> None:
    try:
        os.write(fd, data)
    except OSError:
        return  # No one is listening any more.


def _group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None


def _check_unreachable(canary: str) -> None:
    try:
        os.close(os.open(canary, os.O_RDONLY))
    except OSError:
        return
    raise OSError("the self-test read a file that should be out of reach")


def main(has_reserved_pid: bool = False) -> NoReturn:
    code = CRASHED
    control = _socket.socket(fileno=wire.CONTROL_FD)
    spawner = Spawner(control, has_reserved_pid)
    try:
        wire.close_from(wire.LIFELINE_FD + 1)
        for fd in (wire.CONTROL_FD, wire.LIFELINE_FD):
            os.set_inheritable(fd, False)
        (rules, canary), fds = wire.receive(control)
        if wire.answer(control, lambda: spawner.prepare(rules, canary, fds)):
            spawner.serve()
        code = 0
    except (EOFError, ConnectionError):
        code = 0
    except Exception as error:
        _write_quietly(2, repr(error).encode())
    finally:
        try:
            spawner.kill_all()
        finally:
            os._exit(code)
