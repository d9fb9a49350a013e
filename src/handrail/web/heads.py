"""Mends the head of a response as the proxy does, before httpx2 parses it with an h11 of its own."""

import re
from typing import Any

from handrail.network.mending import MOST_HEAD_BYTES, ResponseBuffer

_INTERIM = re.compile(rb"\S+ 1")


class HeadMender:
    """For one GET. `trace` is its extension of that name, the only place where httpx2 shows its stream."""

    _stream: Any

    def __init__(self) -> None:
        self._held = ResponseBuffer()

    async def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            self._stream = info["return_value"]
        elif event == "http11.receive_response_headers.started" and info["request"].method == b"GET":
            self._read, self._stream.read = self._stream.read, self._read_head

    async def _read_head(self, max_bytes: int, timeout: float | None = None) -> bytes:
        """What is no head goes on as it came, for httpx2 to refuse."""
        while (lines := self._held.maybe_extract_lines()) is None and len(self._held) <= MOST_HEAD_BYTES:
            if not (piece := await self._read(max_bytes, timeout)):
                break
            self._held.add(piece)
        head = b"" if lines is None else b"\r\n".join([*lines, b"", b""])
        if _INTERIM.match(head):
            return head
        self._stream.read = self._read
        return head + bytes(self._held)
