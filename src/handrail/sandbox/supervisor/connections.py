"""A loopback for commands that share the host's network.

Landlock knows ports but not addresses, and cannot open a port later. So it closes them all, the listener
passes each `connect` to the init, and the init makes the connections that are allowed, to its own copy of the
address. Any other call goes on to Landlock, so a command gains nothing by changing the address meanwhile.
"""

from __future__ import annotations

import _socket
import errno
import os
import select

from . import kernel, procfs
from .listener.stop import Stop, as_int

_MAPPED = bytes(10) + b"\xff\xff"
_LISTENING = b"0A"
_CONNECT_MS = 1000


class Connections:
    def __init__(self) -> None:
        self.open_ports: set[int] = set()
        self.diverted: dict[int, int] = {}
        """Ports whose connections go to another one, on 127.0.0.1."""
        self._known_inside: set[str] = set()

    def answer(self, listener: int, notice: bytes) -> None:
        stop = Stop(listener, notice)
        try:
            destination = loopback_destination(stop.read(stop.arguments[1], 24))
        except OSError:
            destination = None
        if destination is None:
            stop.answer(None)
            return
        if door := self.diverted.get(destination[2]):
            destination = destination[0], "::ffff:" * (destination[0] == _socket.AF_INET6) + "127.0.0.1", door
        try:
            stop.answer(0, self._refusal(destination[2]) or _connect_for(stop, *destination))
        except OSError as failure:
            stop.answer(None, failure.errno or errno.EACCES)

    def _refusal(self, port: int) -> int:
        if port in self.open_ports:
            return 0
        servers = _servers_on(port)
        if not servers <= self._known_inside:
            self._known_inside = procfs.open_files(*procfs.descendants(os.getpid()))
        return 0 if servers and servers <= self._known_inside else errno.ECONNREFUSED


def _connect_for(stop: Stop, family: int, host: str, port: int) -> int:
    """Returns the error number."""
    fd = as_int(stop.arguments[0])
    flags = int(stop.field(b"flags:", f"fdinfo/{fd}"), 8)
    borrowed = _borrow_socket(stop, fd)
    connection = borrowed or _socket.socket(family)
    try:
        stop.check_waiting()
        if connection.family != family:
            return errno.EAFNOSUPPORT
        error = _connect(connection, (host, port), blocking=not flags & os.O_NONBLOCK)
        if not borrowed:
            stop.give(connection.fileno(), flags, fd)
        return error
    finally:
        connection.close()


def _borrow_socket(stop: Stop, theirs: int) -> _socket.socket | None:
    """Docker forbids this. A new socket then replaces the caller's, less any options set on that."""
    try:
        process = os.pidfd_open(int(stop.field(b"Tgid:")))
        try:
            fd = kernel.call("pidfd_getfd", process, theirs, 0)
        finally:
            os.close(process)
    except (OSError, AttributeError):
        return None
    try:
        return _socket.socket(fileno=fd)
    except OSError:
        os.close(fd)
        raise


def loopback_destination(raw: bytes) -> tuple[int, str, int] | None:
    """The family, host and port in a socket address, if it means this machine."""
    family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4])
    if family == _socket.AF_INET and len(raw) >= 8:
        host, is_local = raw[4:8], raw[4] == 127
    elif family == _socket.AF_INET6 and len(raw) >= 24:
        host = raw[8:24]
        is_local = int.from_bytes(host) == 1 or host.startswith(_MAPPED + b"\x7f")
    else:
        return None
    return (family, _socket.inet_ntop(family, host), port) if is_local or not any(host) else None


def _connect(connection: _socket.socket, address: tuple[str, int], blocking: bool) -> int:
    """Never waits long: a server that does not accept would hold up the init."""
    os.set_blocking(connection.fileno(), False)
    error = connection.connect_ex(address)
    if blocking and error == errno.EINPROGRESS:
        poller = select.poll()
        poller.register(connection, select.POLLOUT)
        error = connection.connect_ex(address) if poller.poll(_CONNECT_MS) else errno.ETIMEDOUT
    os.set_blocking(connection.fileno(), blocking)
    return error


def _servers_on(port: int) -> set[str]:
    """The sockets that listen on the port, at any address, named as in /proc/PID/fd."""
    servers = set()
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table, "rb") as rows:
            next(rows)
            for row in map(bytes.split, rows):
                if row[3] != _LISTENING:
                    break  # They come first.
                if int(row[1][-4:], 16) == port:
                    servers.add(f"socket:[{int(row[9])}]")
    return servers
