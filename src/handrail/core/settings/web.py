from typing import NamedTuple


class NetworkSettings(NamedTuple):
    publish: tuple[int, ...] = ()
    """Ports of the sandbox that are offered on the host's loopback."""


class WebSettings(NamedTuple):
    timeout: float = 30


class WebSearchSettings(NamedTuple):
    searxng_url: str | None = None


class SourcegraphSettings(NamedTuple):
    url: str | None = None
