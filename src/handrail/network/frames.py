"""Swaps secrets out of what a WebSocket server sends (RFC 6455, section 5), with no extension in use."""

from handrail.secrets.replacing import Replacer, ReplacingStream, Watch

_LAST, _CONTROL, _MASKED = 0x80, 0x08, 0x80
FIRST_BYTES = frozenset(b"\x00\x01\x02\x80\x81\x82\x88\x89\x8a")
"""Those that can start a frame. A value that is taken for a frame's head would be passed on."""
_LENGTH_BYTES = {126: 2, 127: 8}
_LONGEST_CONTROL = 125
_LARGEST_WHOLE = 1024 * 1024
"""A longer frame is passed on in fragments, as it arrives."""


class Frames:
    """Only the end of a message tells that its last bytes do not start a secret."""

    def __init__(self, back: Replacer, watch: Watch = None) -> None:
        self._back = back
        self._message = ReplacingStream(back, watch)
        self._unread = bytearray()
        self._first = self._missing = 0
        """The first byte of the long frame that is under way, and how much of it is yet to come."""
        self._is_framed = True

    def feed(self, piece: bytes) -> bytes:
        """An empty piece is the end."""
        self._unread += piece
        frames = []
        while self._is_framed and (frame := self._next()):
            frames.append(frame)
        if not self._is_framed:
            frames.append(self._message.feed(self._take(len(self._unread)), final=not piece))
        return b"".join(frames)

    def _next(self) -> bytes | None:
        if not self._missing and not self._read_head():
            return None
        payload = self._take(min(self._missing, len(self._unread)))
        if self._missing and not payload:
            return None
        self._missing -= len(payload)
        first = self._first & ~_LAST if self._missing else self._first
        self._first &= _LAST
        if first & _CONTROL:
            return _frame(first, ReplacingStream(self._back).feed(payload, final=True)[:_LONGEST_CONTROL])
        return _frame(first, self._message.feed(payload, final=bool(first & _LAST)))

    def _read_head(self) -> bool:
        unread = self._unread
        if len(unread) < 2:
            return False
        first, length = unread[0], unread[1] & ~_MASKED
        if (
            first not in FIRST_BYTES
            or unread[1] & _MASKED
            or (first & _CONTROL and length > _LONGEST_CONTROL)
        ):
            self._is_framed = False  # Some servers speak another protocol after the handshake.
            return False
        start = 2 + _LENGTH_BYTES.get(length, 0)
        length = int.from_bytes(unread[2:start]) if start > 2 else length
        if len(unread) < start + (length if length <= _LARGEST_WHOLE else 0):
            return False
        self._take(start)
        self._first, self._missing = first, length
        return True

    def _take(self, length: int) -> bytes:
        taken = bytes(self._unread[:length])
        del self._unread[:length]
        return taken


def _frame(first: int, payload: bytes) -> bytes:
    length = len(payload)
    if length <= _LONGEST_CONTROL:
        return bytes([first, length]) + payload
    mark = 126 if length < 1 << 16 else 127
    return bytes([first, mark]) + length.to_bytes(_LENGTH_BYTES[mark]) + payload
