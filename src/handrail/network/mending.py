"""Mends the slips in a message that peers forgive each other, and h11 does not. Nothing here does I/O.

h11 alone says where a head or a trailer starts and ends, and it checks each line after the mend. So no body
is touched, no line is added or joined, and what is passed on is written anew from what h11 understood.
"""

import re
from urllib.parse import quote_from_bytes

import h11
from h11._receivebuffer import ReceiveBuffer  # h11 has no public hook between finding lines and parsing them.

MOST_HEAD_BYTES = 64 * 1024

_TOKEN = rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+"
_BLANKS_BEFORE_COLON = re.compile(rb"\A(%b)[ \t]+:" % _TOKEN)
_REQUEST_LINE = re.compile(_TOKEN + b" ")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")


def escaped(text: bytes) -> bytes:
    """Percent-encoded where it is not ASCII, which keeps the bytes whatever their encoding."""
    return _NOT_ASCII.sub(lambda found: quote_from_bytes(found[0]).encode(), text)


class RequestBuffer(ReceiveBuffer):
    """curl sends a query as it was typed. A blank before a colon stays an error here (RFC 9112, 5.1)."""

    def maybe_extract_lines(self) -> list[bytearray] | None:
        lines = super().maybe_extract_lines()
        if lines and _REQUEST_LINE.match(lines[0]):
            lines[0] = bytearray(escaped(bytes(lines[0])))
        return lines


class ResponseBuffer(ReceiveBuffer):
    """A proxy has to take out the blanks between a field's name and its colon (RFC 9112, 5.1)."""

    def add(self, piece: bytes) -> None:
        self.__iadd__(piece)

    def maybe_extract_lines(self) -> list[bytearray] | None:
        lines = super().maybe_extract_lines()
        return lines and [bytearray(_BLANKS_BEFORE_COLON.sub(rb"\1:", line)) for line in lines]


class MendingConnection(h11.Connection):
    def __init__(self, our_role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        super().__init__(our_role, max_incomplete_event_size=MOST_HEAD_BYTES)
        self._receive_buffer = RequestBuffer() if our_role is h11.SERVER else ResponseBuffer()
