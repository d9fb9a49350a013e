"""Copies a client's stdin and stdout to and from a socket on which the service speaks MCP."""

import _socket
import _thread
import os
import select

from handrail.client.messages import Connection

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal  # `signal` would load `enum`, which is slow.

CHUNK_BYTES = 256 * 1024


class Relay:
    def __init__(self, service: Connection, descriptor: int) -> None:
        self._service = service
        self._stream = _socket.socket(fileno=descriptor)
        self._signal = 0
        self._showing = _thread.allocate_lock()
        self._showing.acquire()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, self._leave)
        _thread.start_new_thread(self._copy_input, ())
        _thread.start_new_thread(self._copy_output, ())

    def finish(self, code: int) -> int:
        """Wait until the last answer is out, and give the exit code."""
        while not self._signal and not self._showing.acquire(timeout=0.1):
            pass
        return 128 + self._signal if self._signal else code

    def _leave(self, number: int, frame: object) -> None:
        """The service closes the session, and then says `exit`."""
        self._signal = number
        _end_sending(self._service.socket)

    def _copy_input(self) -> None:
        _copy(0, self._stream.fileno())
        _end_sending(self._stream)

    def _copy_output(self) -> None:
        if not _copy(self._stream.fileno(), 1):
            _end_sending(self._service.socket)
        self._showing.release()


def write_all(descriptor: int, data: bytes) -> None:
    """Also where the program that started us has made the stream non-blocking."""
    while data:
        select.select([], [descriptor], [])
        data = data[os.write(descriptor, data) :]


def _copy(source: int, target: int) -> bool:
    """Whether the target took all that the source gave."""
    chunk = b""
    try:
        while select.select([source], [], []) and (chunk := os.read(source, CHUNK_BYTES)):
            write_all(target, chunk)
            chunk = b""
    except OSError:
        return not chunk
    return True


def _end_sending(connection: _socket.socket) -> None:
    try:
        connection.shutdown(_socket.SHUT_WR)
    except OSError:
        return  # It has ended already.
