"""Messages between the host and the supervisor: a length, marshalled data, and descriptors."""

from __future__ import annotations

import _socket
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

CONTROL_FD = 3
"""Where a new init or spawner finds its socket to the host."""
LIFELINE_FD = 4
"""Becomes readable when the process that started this one has gone."""

_INT = 4
_MOST_FDS = 2**31 - 1 if sys.platform == "linux" else 2**20
_ROOM_FOR_FDS = _socket.CMSG_SPACE(16 * _INT)
_CLOSE_ON_EXEC = getattr(_socket, "MSG_CMSG_CLOEXEC", 0)
_NO_SIGPIPE = getattr(_socket, "MSG_NOSIGNAL", 0)


def send(channel: _socket.socket, message: Any, fds: Sequence[int] = ()) -> None:
    body = marshal.dumps(message)
    frame = len(body).to_bytes(_INT) + body
    packed = b"".join([fd.to_bytes(_INT, sys.byteorder) for fd in fds])
    rights = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)] if fds else []
    sent = channel.sendmsg([frame], rights, _NO_SIGPIPE)
    if sent < len(frame):
        channel.sendall(frame[sent:], _NO_SIGPIPE)


def receive(channel: _socket.socket) -> tuple[Any, list[int]]:
    """The next message and its descriptors. Raises `EOFError` when the other side has gone."""
    head, ancillary, _, _ = channel.recvmsg(_INT, _ROOM_FOR_FDS, _CLOSE_ON_EXEC)
    fds = [fd for _, _, packed in ancillary for fd in memoryview(packed).cast("i")]
    if not _CLOSE_ON_EXEC:
        for fd in fds:
            os.set_inheritable(fd, False)
    size = int.from_bytes(_complete(channel, head, _INT))
    return marshal.loads(_complete(channel, b"", size)), fds


def _complete(channel: _socket.socket, data: bytes, size: int) -> bytes:
    while len(data) < size:
        more = channel.recv(size - len(data))
        if not more:
            raise EOFError
        data += more
    return data


def answer(channel: _socket.socket, work: Callable[[], Sequence[int] | None]) -> bool:
    """Do the work and tell the host how it went, handing over the descriptors that it returns."""
    try:
        fds = work() or ()
    except OSError as error:
        cause = error.strerror or str(error)
        send(channel, (error.errno, f"{error.filename}: {cause}" if error.filename else cause))
        return False
    send(channel, None, fds)
    close_all(fds)
    return True


def close_all(fds: Sequence[int]) -> None:
    for fd in fds:
        os.close(fd)


def close_others(kept: Sequence[int]) -> None:
    """All above the lifeline."""
    first = LIFELINE_FD + 1
    for fd in sorted(kept):
        os.closerange(first, fd)
        first = fd + 1
    close_from(first)


def close_from(first: int) -> None:
    os.closerange(first, _past_last_fd())


def _past_last_fd() -> int:
    """The limit on open files is a poor guide: macOS may give 2**63 - 1, and closes each number by itself."""
    try:
        past = max(map(int, os.listdir("/proc/self/fd" if sys.platform == "linux" else "/dev/fd"))) + 1
    except (OSError, ValueError):
        past = min(os.sysconf("SC_OPEN_MAX"), _MOST_FDS)
    return max(past, 1024)
