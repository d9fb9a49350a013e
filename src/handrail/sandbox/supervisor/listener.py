"""A loopback for commands that share the host's network.

Landlock knows ports but not addresses, and cannot open a port later. So it closes them all, seccomp passes
each `connect` to the init, and the init makes the connections that are allowed, to its own copy of the
address. Any other call goes on to Landlock, so a command gains nothing by changing the address meanwhile.
"""

from __future__ import annotations

import _socket
import errno
import os
import select
from fcntl import ioctl

from . import kernel

_RECEIVE, _RESPOND, _IS_WAITING, _PUT_FD = 0xC0502100, 0xC0182101, 0x40082102, 0x40182103
_NOTICE_BYTES, _CONTINUE, _AT_THAT_NUMBER = 80, 1 << 32, 1
_MAPPED = bytes(10) + b"\xff\xff"
_LISTENING = b"0A"
_CONNECT_MS = 1000


class SyscallListener:
    def __init__(self) -> None:
        self.open_ports: set[int] = set()
        self._known_inside: set[str] = set()

    def serve(self, listener: int) -> None:
        """Answer one call."""
        notice = bytearray(_NOTICE_BYTES)
        try:
            ioctl(listener, _RECEIVE, notice)
            call_id, thread, _, _, fd, address, *_ = memoryview(notice).cast("Q")
            verdict = self._judge(_Call(listener, call_id, thread & 0xFFFFFFFF, fd & 0x7FFFFFFF), address)
            ioctl(listener, _RESPOND, kernel.words(call_id, 0, verdict))
        except OSError:
            return  # The caller was interrupted, or has ended.

    def _judge(self, call: _Call, address: int) -> int:
        try:
            destination = loopback_destination(call.read(address, 24))
        except (OSError, OverflowError):
            destination = None
        if destination is None:
            return _CONTINUE
        try:
            error = self._refusal(destination[2]) or call.connect(*destination)
        except OSError as failure:
            error = failure.errno or errno.EACCES
        return -error & 0xFFFFFFFF

    def _refusal(self, port: int) -> int:
        if port in self.open_ports:
            return 0
        servers = _servers_on(port)
        if not servers <= self._known_inside:
            self._known_inside = _files_of_descendants()
        return 0 if servers and servers <= self._known_inside else errno.ECONNREFUSED


class _Call:
    """A `connect` that waits for its answer."""

    def __init__(self, listener: int, call_id: int, thread: int, fd: int) -> None:
        self._listener, self._id, self._thread, self._fd = listener, call_id, thread, fd

    def read(self, address: int, size: int) -> bytes:
        with open(f"/proc/{self._thread}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, address)

    def connect(self, family: int, host: str, port: int) -> int:
        """Returns the error number."""
        flags = int(_field(f"/proc/{self._thread}/fdinfo/{self._fd}", b"flags:"), 8)
        borrowed = self._borrow_socket()
        connection = borrowed or _socket.socket(family)
        try:
            # Had the caller ended, its number could by now have led to a stranger's socket.
            ioctl(self._listener, _IS_WAITING, kernel.words(self._id))
            if connection.family != family:
                return errno.EAFNOSUPPORT
            error = _connect(connection, (host, port), blocking=not flags & os.O_NONBLOCK)
            if not borrowed:
                numbers = _AT_THAT_NUMBER | connection.fileno() << 32, self._fd | (flags & os.O_CLOEXEC) << 32
                ioctl(self._listener, _PUT_FD, kernel.words(self._id, *numbers))
            return error
        finally:
            connection.close()

    def _borrow_socket(self) -> _socket.socket | None:
        """Docker forbids this. A new socket then replaces the caller's, less any options set on that."""
        try:
            process = os.pidfd_open(int(_field(f"/proc/{self._thread}/status", b"Tgid:")))
            try:
                fd = kernel.call("pidfd_getfd", process, self._fd, 0)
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


def _files_of_descendants() -> set[str]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            children.setdefault(int(_field(f"/proc/{name}/status", b"PPid:")), []).append(int(name))
        except OSError:
            continue
    descendants = children.pop(os.getpid(), [])
    for pid in descendants:
        descendants += children.pop(pid, [])
    return {file for pid in descendants for file in _files_of(pid)}


def _files_of(pid: int) -> list[str]:
    try:
        links = [f"/proc/{pid}/fd/{name}" for name in os.listdir(f"/proc/{pid}/fd")]
    except OSError:
        return []
    files = []
    for link in links:
        try:
            files.append(os.readlink(link))
        except OSError:
            continue
    return files


def _field(path: str, name: bytes) -> bytes:
    with open(path, "rb") as lines:
        for line in lines:
            if line.startswith(name):
                return line.split()[1]
    raise ProcessLookupError(errno.ESRCH, path)
