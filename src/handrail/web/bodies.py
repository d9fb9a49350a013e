"""Reads a response's body, never more of it than a limit allows."""

from __future__ import annotations

import asyncio
import hashlib
import time
from typing import TYPE_CHECKING

from handrail.core.context import Context
from handrail.core.encodings import decode
from handrail.core.errors import Failed
from handrail.core.events import EventKind
from handrail.core.offload import QUICK_BYTES, offload
from handrail.core.ports.web import Download, WebPage
from handrail.core.wording import clipped, size
from handrail.web.content_types import declared_charset, is_binary, media_type

if TYPE_CHECKING:
    from handrail.web.transport import Arrival

_PROGRESS_SECONDS = 0.2
_WRITE_BYTES = 1024 * 1024


async def read_text(arrival: Arrival, most: int) -> WebPage:
    """httpx2 decompresses in small pieces, so the limit holds for what a body expands to."""
    response = arrival.response
    content_type = response.headers.get("content-type", "")
    body = bytearray()
    async for piece in response.aiter_bytes(64 * 1024):
        if not body and is_binary(content_type, piece):
            if not response.is_success:
                break
            kind = clipped(media_type(content_type), 60) or "of no stated type"
            raise Failed(
                f"The content at {arrival.url.origin} is not text ({kind}). Save it with `download`."
            )
        body += piece
        if len(body) > most:
            break
        await asyncio.sleep(0)
    kept = bytes(body[:most])
    text = await offload(
        lambda: decode(kept, declared_charset(content_type, kept)), slow=len(body) > QUICK_BYTES
    )
    return WebPage(str(arrival.url), response.status_code, dict(response.headers), text, len(body) <= most)


async def save(context: Context, arrival: Arrival, staged: str, most: int) -> Download:
    response, url = arrival.response, str(arrival.url)
    if not response.is_success or response.status_code == 206:
        raise Failed(f"Not downloaded: {url} answered with status {response.status_code}.")
    # Some servers call an archive's own compression its encoding.
    as_sent = url.partition("?")[0].endswith((".gz", ".tgz")) or "content-encoding" not in response.headers
    length = response.headers.get("content-length", "")
    total = int(length) if as_sent and length.isdigit() else None
    too_large = Failed(f"Not downloaded: {url} is larger than {size(most)} (web.download_bytes).")
    if total and total > most:
        raise too_large
    digest, progress, pending = hashlib.sha256(), _Progress(context, total), bytearray()
    with open(staged, "xb") as file:

        def flush() -> None:
            file.write(pending)
            digest.update(pending)
            pending.clear()

        async for piece in response.aiter_raw() if as_sent else response.aiter_bytes():
            progress.advance(len(piece))
            if progress.done > most:
                raise too_large
            pending.extend(piece)
            if len(pending) >= _WRITE_BYTES:
                await offload(flush)
        await offload(flush)
    progress.report()
    return Download(url, staged, progress.done, digest.hexdigest())


class _Progress:
    def __init__(self, context: Context, total: int | None) -> None:
        self._context = context
        self._total = total
        self.done = 0
        self.report()

    def advance(self, length: int) -> None:
        self.done += length
        if time.monotonic() >= self._next:
            self.report()

    def report(self) -> None:
        self._next = time.monotonic() + _PROGRESS_SECONDS
        text = size(self.done) + (f" of {size(self._total)}" if self._total else "")
        self._context.emit(EventKind.PROGRESS, text, done=self.done, total=self._total)
