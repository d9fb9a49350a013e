"""What a client and the service say to each other: tuples of plain values, some with descriptors.

Both run the same Python, and neither reads a message before it has checked who the other is.

The service sends `greet`, and the client answers `run ARGV FOLDER VARIABLES TERMINALS` with its three
streams. From then on the service leads:

| It sends | The client |
|---|---|
| `print STREAM TEXT` | Prints it |
| `ask TEXT` | Answers `line TEXT` from the terminal |
| `attach`, with a terminal's ends or none | Answers `ready`, then sends each `signal NUMBER` that it gets |
| `suspend` | Stops as on Ctrl-Z, and sends `signal SIGCONT` when it is in the foreground again |
| `detach`, or anything else | Ends that. If it had a terminal, it answers `output BYTES`, the last shown |
| `relay`, with a socket | Copies its stdin to that, and that to its stdout |
| `decline` | Does the work itself. Nothing has been run |
| `exit CODE` | Exits |
"""

import _socket
import marshal
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Message = tuple["Any", ...]

_LENGTH_BYTES = _DESCRIPTOR_BYTES = 4
_MOST_DESCRIPTORS = 3


class Connection:
    def __init__(self, socket: _socket.socket) -> None:
        self.socket = socket

    def fileno(self) -> int:
        return self.socket.fileno()

    def send(self, *message: object, descriptors: tuple[int, ...] = ()) -> None:
        body = marshal.dumps(message)  # type: ignore[arg-type]
        data = len(body).to_bytes(_LENGTH_BYTES) + body
        rights = b"".join(each.to_bytes(_DESCRIPTOR_BYTES, sys.byteorder) for each in descriptors)
        ancillary = [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, rights)] if rights else []
        if rest := data[self.socket.sendmsg([data], ancillary) :]:
            self.socket.sendall(rest)

    def receive(self) -> tuple[Message, list[int]]:
        """The descriptors are the caller's to close. Raises `ConnectionError` once the other side is gone."""
        room = _socket.CMSG_SPACE(_MOST_DESCRIPTORS * _DESCRIPTOR_BYTES)
        start, ancillary, _, _ = self.socket.recvmsg(1, room, getattr(_socket, "MSG_CMSG_CLOEXEC", 0))
        descriptors = [each for _, _, rights in ancillary for each in memoryview(rights).cast("i")]
        try:
            length = int.from_bytes(start + self.read(_LENGTH_BYTES - 1))
            return marshal.loads(self.read(length)), descriptors
        except BaseException:
            for each in descriptors:
                os.close(each)
            raise

    def read(self, size: int) -> bytes:
        data = b""
        while len(data) < size:
            if not (piece := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the connection has ended")
            data += piece
        return data

    def close(self) -> None:
        self.socket.close()
