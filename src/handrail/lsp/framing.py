"""The protocol's base layer: a header, an empty line, and that many bytes of JSON."""

import json
import re
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

LONGEST_HEADER = 64 * 1024
LARGEST_MESSAGE = 64 * 1024 * 1024

_HEADER_END = re.compile(rb"\r?\n\r?\n")
_LENGTH = re.compile(rb"content-length:[ \t]*(\d{1,12})[ \t]*\r?$", re.IGNORECASE | re.MULTILINE)


class FramingError(Exception):
    """The stream cannot be followed any further."""


def frame(message: Json) -> bytes:
    body = json.dumps(message, separators=(",", ":")).encode()
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


class Unframer:
    """Takes a stream in pieces of any size. Text between messages, such as a banner, is skipped."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._length: int | None = None

    def feed(self, data: bytes) -> Iterator[Json]:
        self._buffer += data
        while (body := self._next_body()) is not None:
            try:
                message = json.loads(body.decode(errors="replace"))
            except (ValueError, RecursionError):
                raise FramingError("a message that is not JSON") from None
            if not isinstance(message, dict):
                raise FramingError("a message that is not a JSON object")
            yield message

    def _next_body(self) -> bytearray | None:
        while self._length is None:
            end = _HEADER_END.search(self._buffer, 0, LONGEST_HEADER)
            if not end:
                if len(self._buffer) >= LONGEST_HEADER:
                    raise FramingError("output without a header")
                return None
            if length := _LENGTH.search(self._buffer, 0, end.start()):
                self._length = int(length[1])
            del self._buffer[: end.end()]
        if self._length > LARGEST_MESSAGE:
            raise FramingError(f"a message of {self._length:,} bytes")
        if len(self._buffer) < self._length:
            return None
        body = self._buffer[: self._length]
        del self._buffer[: self._length]
        self._length = None
        return body
