"""The first process of a sandbox. It starts spawners, keeps their masks, and takes all with it at the end."""

from __future__ import annotations

import _socket
import os
import resource
import select
import sys

from . import signals, spawner, trees, wire

if sys.platform == "linux":
    from . import kernel, landlock, namespaces, pids
    from .connections import Connections
    from .listener import main as listener
    from .views import Views

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from .masks import Mask
    from .views import Mount


class Init:
    def __init__(self, control: _socket.socket) -> None:
        self._control = control
        self._spawners: dict[int, int] = {}
        self._views: Views | None = None
        self._connections = Connections() if sys.platform == "linux" else None
        self._connects, self._listeners_end = _socket.socketpair()
        self._end_mark = self._shortcut = ""
        self._reserves_pids = False
        self._poller = select.poll()
        # Never written to. Spawners see it close when this process ends, however that happens.
        self._lifeline, self._held_end = os.pipe()

    def serve(self) -> None:
        children = signals.watch_children()
        for fd in (wire.LIFELINE_FD, children, wire.CONTROL_FD, self._connects.fileno()):
            self._poller.register(fd, select.POLLIN)
        while True:
            for fd, _ in self._poller.poll():
                if fd == wire.LIFELINE_FD or (fd == children and os.read(fd, 4096) and not self._reap()):
                    return
                if fd == wire.CONTROL_FD:
                    self._handle_request()
                elif fd != children:
                    self._handle_connect()

    def _handle_connect(self) -> None:
        """A listener passes these on, since its own rights end at its own commands."""
        assert self._connections
        notice, fds = wire.receive(self._connects)
        self._connections.answer(fds[0], notice)
        wire.close_all(fds)

    def _handle_request(self) -> None:
        (request, *arguments), fds = wire.receive(self._control)
        wire.answer(self._control, lambda: getattr(self, f"on_{request}")(*arguments, *fds))
        wire.close_all(fds)

    def _reap(self) -> bool:
        """False if a spawner was killed or crashed, which leaves its commands with no one to follow them."""
        for pid, status in trees.reap()[0].items():
            if pid in self._spawners:
                key = self._spawners.pop(pid)
                if self._views:
                    self._views.drop(key)
                if not 0 <= os.waitstatus_to_exitcode(status) < 128:
                    return False
        return True

    def on_inherit(
        self,
        umask: int,
        resources: tuple[tuple[int, int, int], ...],
        niceness: int,
        io_priority: int,
        cpus: frozenset[int],
    ) -> None:
        os.umask(umask)
        os.setpriority(os.PRIO_PROCESS, 0, niceness)
        kernel.set_io_priority(io_priority)
        os.sched_setaffinity(0, cpus)
        for number, soft, hard in resources:
            resource.setrlimit(number, (soft, hard))

    def on_mark_end(self, path: str) -> None:
        """Create this file once all commands are gone: what changes after it is not their doing."""
        self._end_mark = path
        if os.path.lexists(path):
            os.unlink(path)

    def on_shortcut(self, link: str, folder: str) -> None:
        """Make a link that lasts as long as the sandbox. A killed init may have left it behind."""
        if os.path.islink(link) and os.lstat(link).st_uid == os.geteuid():
            os.unlink(link)
        os.symlink(folder, link)
        self._shortcut = link

    def on_mount(self, scratch: str, most_pids: int | None) -> None:
        self._views = Views(scratch)
        if most_pids:
            pids.limit(most_pids)
        self._reserves_pids = pids.reserve()

    def on_remask(self, masks: dict[int, dict[str, Mask]], stand_ins: dict[str, str]) -> None:
        assert self._views
        for key, wanted in masks.items():
            self._views.remask(key, wanted, stand_ins)

    def on_view(
        self,
        key: int,
        layout: list[Mount],
        masks: dict[str, Mask],
        stand_ins: dict[str, str],
        offline: bool,
        *fds: int,
    ) -> None:
        """Start a spawner in a view of its own."""
        assert self._views
        try:
            self._views.create(key, layout, masks, stand_ins)
            self._start(key, fds, offline=offline)
        finally:
            self._views.leave()

    def on_fork(self, key: int, *fds: int) -> None:
        self._start(key, fds)

    def on_exec(self, key: int, argv: list[str], *fds: int) -> None:
        """Start a spawner by way of a program that confines it."""
        self._start(key, fds, argv=argv)

    def _start(
        self, key: int, fds: tuple[int, ...], offline: bool = False, argv: list[str] | None = None
    ) -> None:
        """`fds` are the spawner's socket to the host, its stderr, and its listener's socket if it has one."""
        if pid := self._fork():
            self._spawners[pid] = key
            return

        def start_under_listener(lifeline: int) -> int:
            return self._fork() or self._become_spawner(lifeline, offline, argv)

        try:
            signals.block_all()
            for fd, place in ((fds[1], 2), (fds[0], wire.CONTROL_FD), (self._lifeline, wire.LIFELINE_FD)):
                os.dup2(fd, place)
            if len(fds) > 2:
                home = self._views.home if self._views else None
                listener.main(fds[2], self._listeners_end.fileno(), home, start_under_listener)
            self._become_spawner(wire.LIFELINE_FD, offline, argv)
        finally:
            os._exit(1)

    def _become_spawner(self, lifeline: int, offline: bool, argv: list[str] | None) -> NoReturn:
        try:
            os.dup2(lifeline, wire.LIFELINE_FD)
            if offline:
                namespaces.isolate_network()
            if argv:
                os.execv(argv[0], argv)
            spawner.main(self._reserves_pids)
        except OSError as error:
            os.write(2, str(error).encode())
        finally:
            os._exit(1)

    def _fork(self) -> int:
        if sys.platform == "linux" and self._reserves_pids:
            return pids.fork_reserved()
        return os.fork()

    def on_open_ports(self, ports: list[int], diverted: dict[int, int]) -> None:
        """Besides their own servers, commands whose connections are stopped reach these."""
        assert self._connections
        self._connections.open_ports, self._connections.diverted = set(ports), diverted

    def on_socket(self, family: int) -> list[int]:
        """A socket stays in the network that it was made in, whoever then binds or connects it."""
        return [_socket.socket(family).detach()]

    def end(self) -> None:
        os.close(self._held_end)
        trees.kill_descendants()
        if os.path.islink(self._shortcut):
            os.unlink(self._shortcut)
        if self._end_mark:
            os.close(os.open(self._end_mark, os.O_CREAT | os.O_WRONLY | os.O_TRUNC, 0o600))


def _prepare(with_namespaces: bool) -> None:
    if with_namespaces:
        namespaces.enter()
    trees.adopt_orphans()
    if sys.platform == "linux" and kernel.MACHINE in kernel.MACHINES:
        kernel.prctl(kernel.SET_DUMPABLE, 0)


def main() -> NoReturn:
    signals.block_all()
    wire.close_from(wire.LIFELINE_FD + 1)
    os.chdir("/")
    control = _socket.socket(fileno=wire.CONTROL_FD)
    init = None
    try:
        if wire.answer(control, lambda: _prepare("namespaces" in sys.argv)):
            wire.send(control, landlock.abi_version() if sys.platform == "linux" else 0)
            init = Init(control)
            init.serve()
    except (EOFError, ConnectionError):
        pass
    except Exception as error:
        os.write(2, repr(error).encode())
    finally:
        try:
            if init:
                init.end()
        finally:
            os._exit(0)
