"""HTTP for tools. Each method needs the `Connect` of its URL approved, and has every redirect judged."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from handrail.core.context import Context
from handrail.core.effects import Connect, ConnectInside


@dataclass(frozen=True)
class WebAddress:
    url: str
    """Fit to show: it has no login."""
    destination: Connect

    @property
    def inside(self) -> bool:
        """It is a server of the sandbox's own. Pass this on with the URL."""
        return isinstance(self.destination, ConnectInside)


@dataclass(frozen=True)
class WebPage:
    url: str
    """Where the redirects ended."""
    status: int
    headers: Mapping[str, str]
    """By lower-case name."""
    text: str
    complete: bool
    """False if the body went on past `web.max_bytes`."""


@dataclass(frozen=True)
class Download:
    url: str
    staged: str
    size: int
    sha256: str


class Web(Protocol):
    def locate(self, url: str) -> WebAddress:
        """Where a URL leads, without any look-up. Raises `Invalid`."""

    async def find(self, url: str) -> WebAddress:
        """As `locate`, but a port of this machine that a command serves is the sandbox's."""

    async def read(
        self, context: Context, url: str, *, raw: bool = False, recent: bool = False, inside: bool = False
    ) -> WebPage:
        """A page as text, HTML as Markdown unless `raw`. With `recent`, the copy last read will do."""

    async def query(self, context: Context, url: str, headers: Mapping[str, str]) -> WebPage:
        """An API's answer as it came. `headers` go to the URL's own origin only."""

    def masked(self, answer: Any, url: str, key: str) -> Any:
        """Text or parsed JSON, without the key or the URL's password wherever an API has repeated them."""

    def download(
        self, context: Context, url: str, *, inside: bool = False
    ) -> AbstractAsyncContextManager[Download]:
        """The whole body in a file of the session, which is gone after the block."""
