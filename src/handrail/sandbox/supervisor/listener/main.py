"""The listener's process. It is the spawner's parent, since Yama lets only ancestors read a process."""

from __future__ import annotations

import _socket
import os
import resource
import select
import time

from .. import kernel, landlock, wire
from .serving import CRASHED, Server
from .setting import Setting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

_FIRST_PAUSE_MS, _LONGEST_PAUSE_MS = 4, 250
_LONGEST_PUT_OFF_SECONDS = 0.5
_MS_FOR_EACH_FILE, _LONGEST_REST_MS = 2, 1500


def main(link: int, connections: int, home: int | None, start_spawner: Callable[[int], int]) -> NoReturn:
    """`home` is the mount namespace that shows the host's files, if this one does not.

    `start_spawner` is given the spawner's lifeline, by which that also sends the filter's descriptor.
    """
    code = CRASHED
    try:
        wire.close_others([link, connections, *([home] if home else [])])
        host = _socket.socket(fileno=link)
        (task,), fds = wire.receive(host)
        if task["grants"] is not None:
            _restrict(task, fds)
        questions = _socket.socket(fileno=fds.pop())
        wire.close_all(fds)
        ours, theirs = _socket.socketpair()
        child = start_spawner(theirs.fileno())
        wire.close_all([theirs.detach(), wire.CONTROL_FD])
        if home:
            kernel.call("setns", home, kernel.NEW_MOUNTS)
        os.umask(0o077)
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        setting = Setting(
            task["trees"],
            task["private"],
            task["writable"],
            task["stops_reads"],
            task["lands_later"],
            task["is_widened"],
        )
        server = Server(setting, task["logs"], _socket.socket(fileno=connections), questions)
        server.on_remask(task["masks"], task["stand_ins"], task["protected"])
        if _serve(server, host, ours, os.pidfd_open(child)):
            server.tidy()
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256
        else:
            code = 0
    except (EOFError, ConnectionError):
        code = 0
    except Exception as error:
        os.write(2, repr(error).encode())
    finally:
        os._exit(code)


def _restrict(task: dict[str, Any], fds: list[int]) -> None:
    """To act for commands it takes on their rights, and its logs. They then give up writing, and so nest."""
    kernel.prctl(kernel.SET_NO_NEW_PRIVS, 1)
    landlock.restrict(task["abi"], landlock.with_descriptors(task["grants"], fds), None, False)
    kernel.drop_capabilities()


def _serve(server: Server, host: _socket.socket, spawner: _socket.socket, child: int) -> bool:
    """True when the spawner has ended, or the `child` that started it. False when the init has."""
    poller = select.poll()
    for fd in (wire.LIFELINE_FD, host.fileno(), spawner.fileno(), child, server.alarm):
        poller.register(fd, select.POLLIN)
    tidying = _Tidying(server)
    while True:
        ready = [fd for fd, _ in poller.poll(tidying.pause)]
        if wire.LIFELINE_FD in ready:
            return False
        if child in ready:
            return True
        if spawner.fileno() in ready:
            try:
                pid, (listener,) = wire.receive(spawner)
            except EOFError:
                return True
            server.start(listener, pid)
        if host.fileno() in ready:
            _obey(server, host)
        if server.alarm in ready:
            os.read(server.alarm, 64)
            tidying.begin()
        elif not ready:
            tidying.go_on()


def _obey(server: Server, host: _socket.socket) -> None:
    (request, *arguments), _ = wire.receive(host)
    wire.answer(host, lambda: getattr(server, f"on_{request}")(*arguments))


class _Tidying:
    """Waits for a lull, so as not to slow a command that is making many calls."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self.pause: int | None = None

    def begin(self) -> None:
        self.pause, self._seen, self._since = _FIRST_PAUSE_MS, self._server.answered, time.monotonic()

    def go_on(self) -> None:
        seen, self._seen = self._seen, self._server.answered
        if seen != self._seen and time.monotonic() - self._since < _LONGEST_PUT_OFF_SECONDS:
            self.pause = _FIRST_PAUSE_MS
            return
        longer = min(2 * (self.pause or 0), _LONGEST_PAUSE_MS)
        if self._server.tidy():
            # Each round looks at every file that is still open, which must not take a whole core.
            self.pause = max(
                longer, min(self._server.count_unsettled() * _MS_FOR_EACH_FILE, _LONGEST_REST_MS)
            )
        else:
            self.pause = None
        self._since = time.monotonic()
