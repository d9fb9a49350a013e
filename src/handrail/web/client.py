"""The web, for tools."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING, Any

from handrail.core.context import Context
from handrail.core.effects import Connect
from handrail.core.errors import TimedOut
from handrail.core.ports.network import HostJudge
from handrail.core.ports.web import Download, WebAddress, WebPage
from handrail.core.settings import Settings
from handrail.network.own_servers import OwnServers, means_this_machine
from handrail.network.routing import Router
from handrail.secrets.masking import Masker
from handrail.web.bodies import read_text, save
from handrail.web.content_types import is_html
from handrail.web.conversion import convert
from handrail.web.urls import Url, parse_url, secrets_in

if TYPE_CHECKING:
    from handrail.web.transport import Transport

_RECENT_PAGES = 4
_FOR_READING = {"Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5"}


class WebClient:
    """Implements `Web`. It keeps no cookies, and no connection between requests."""

    def __init__(
        self, settings: Settings, judge: HostJudge, scratch: str, environ: Mapping[str, str]
    ) -> None:
        self.own_servers = OwnServers()
        self._settings = settings.web
        self._router = Router(judge, environ)
        self._scratch = scratch
        self._loaded: Transport | None = None
        self._recent: dict[tuple[Url, bool], tuple[WebPage, tuple[Connect, ...]]] = {}

    def locate(self, url: str) -> WebAddress:
        parsed = parse_url(url)
        return WebAddress(str(parsed), parsed.destination)

    async def find(self, url: str) -> WebAddress:
        parsed = parse_url(url)
        if means_this_machine(parsed.destination.host):
            parsed = parsed.placed(await asyncio.to_thread(self.own_servers.serves, parsed.destination))
        return WebAddress(str(parsed), parsed.effect)

    async def read(
        self, context: Context, url: str, *, raw: bool = False, recent: bool = False, inside: bool = False
    ) -> WebPage:
        key = (parse_url(url).placed(inside), raw)
        if recent and key in self._recent:
            page, (first, *redirects) = self._recent[key]
            context.ensure(first)
            for destination in redirects:
                await context.request(destination)
            return page
        page, visited = await self._read(context, *key)
        self._recent.pop(key, None)
        if page.status < 300:
            self._recent = dict([*self._recent.items(), (key, (page, visited))][-_RECENT_PAGES:])
        return page

    async def query(self, context: Context, url: str, headers: Mapping[str, str]) -> WebPage:
        parsed, transport = parse_url(url), await self._transport()
        public = {name: value for name, value in headers.items() if name == "Accept"}
        async with (
            _deadline(self._settings.timeout, parsed.origin, "web.timeout") as clock,
            transport.get(context, parsed, clock, public, headers) as arrival,
        ):
            return await read_text(arrival, self._settings.max_bytes)

    def masked(self, answer: Any, url: str, key: str) -> Any:
        return Masker([key, *secrets_in(url)]).hide_within(answer, structure=("type",))

    @asynccontextmanager
    async def download(self, context: Context, url: str, *, inside: bool = False) -> AsyncIterator[Download]:
        parsed, transport = parse_url(url).placed(inside), await self._transport()
        staged = os.path.join(self._scratch, f"download-{os.urandom(8).hex()}")
        try:
            async with (
                _deadline(self._settings.download_timeout, str(parsed), "web.download_timeout") as clock,
                transport.get(context, parsed, clock, {"Accept-Encoding": "identity"}, {}) as arrival,
            ):
                saved = await save(context, arrival, staged, self._settings.download_bytes)
            yield saved
        finally:
            with suppress(FileNotFoundError):
                os.unlink(staged)

    async def close(self) -> None:
        self._recent.clear()

    async def _read(self, context: Context, url: Url, raw: bool) -> tuple[WebPage, tuple[Connect, ...]]:
        transport = await self._transport()
        async with _deadline(self._settings.timeout, str(url), "web.timeout") as clock:
            async with transport.get(context, url, clock, {} if raw else _FOR_READING, {}) as arrival:
                page = await read_text(arrival, self._settings.max_bytes)
            if not raw and is_html(page.headers.get("content-type", ""), page.text):
                page = replace(page, text=await convert(page.text, page.url, self._settings.timeout))
        return page, arrival.visited

    async def _transport(self) -> Transport:
        if self._loaded is None:
            # Importing httpx2 takes long enough to stall the event loop.
            module = await asyncio.to_thread(import_module, "handrail.web.transport")
            self._loaded = module.Transport(self._router, self.own_servers, self._settings.max_redirects)
        return self._loaded


@asynccontextmanager
async def _deadline(seconds: float, subject: str, setting: str) -> AsyncIterator[asyncio.Timeout]:
    """One time limit over all the steps of a request."""
    try:
        async with asyncio.timeout(seconds) as clock:
            yield clock
    except TimeoutError:
        raise TimedOut(
            f"Gave up on {subject} after {seconds:g} s. Try again, or raise {setting} in the settings."
        ) from None
