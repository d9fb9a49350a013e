"""Moves bytes between two sockets."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from selectors import EVENT_READ, EVENT_WRITE, PollSelector

CHUNK = 64 * 1024
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)

Rewrite = Callable[[bytes], bytes]
"""Is given each piece, and at the end an empty one."""


class _Flow:
    """One direction. It holds one chunk at most, so a slow reader slows the writer."""

    def __init__(
        self, source: socket.socket, sink: socket.socket, rewrite: Rewrite, early: bytes = b""
    ) -> None:
        self.source = source
        self.sink = sink
        self.waiting = memoryview(early)
        self.ended = self._is_drained = False
        self._rewrite = rewrite

    def advance(self) -> None:
        try:
            if not self.waiting:
                piece = self.source.recv(CHUNK)
                self.waiting, self._is_drained = memoryview(self._rewrite(piece)), not piece
            if self.waiting:
                self.waiting = self.waiting[self.sink.send(self.waiting) :]
            if self._is_drained and not self.waiting:
                self._end()
        except _NOT_YET:
            return
        except OSError:
            # What the other direction still holds, such as the answer to an upload, is delivered first.
            self._end()

    def _end(self) -> None:
        self.ended = True
        # TLS would be switched off by its own `shutdown`, with the other direction still in use.
        with suppress(OSError):
            socket.socket.shutdown(self.sink, socket.SHUT_WR)


def relay(
    client: socket.socket,
    server: socket.socket,
    early: bytes = b"",
    *,
    onward: Rewrite = bytes,
    back: Rewrite = bytes,
) -> None:
    """Until both have finished. `early` is what the client has sent already. A half-close is passed on."""
    for end in (client, server):
        end.setblocking(False)
        with suppress(OSError):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            end.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    flows = [_Flow(client, server, onward, early), _Flow(server, client, back)]
    while flows := [flow for flow in flows if not flow.ended]:
        _wait(flows)
        for flow in flows:
            flow.advance()


def _wait(flows: list[_Flow]) -> None:
    wanted: dict[socket.socket, int] = {}
    for flow in flows:
        end, event = (flow.sink, EVENT_WRITE) if flow.waiting else (flow.source, EVENT_READ)
        wanted[end] = wanted.get(end, 0) | event
    with PollSelector() as selector:
        for end, events in wanted.items():
            selector.register(end, events)
        selector.select()


def read_exactly(source: socket.socket, length: int) -> bytes:
    received = b""
    while len(received) < length:
        piece = source.recv(length - len(received))
        if not piece:
            raise ConnectionAbortedError("the connection ended early")
        received += piece
    return received


def finish(client: socket.socket) -> None:
    """Let a last answer arrive: closing with input unread would reset the connection and drop it."""
    with suppress(OSError):
        client.shutdown(socket.SHUT_WR)
        client.settimeout(1)
        for _ in range(64):
            if not client.recv(CHUNK):
                return
