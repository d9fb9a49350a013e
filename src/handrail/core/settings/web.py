from typing import Literal, NamedTuple

from handrail.core.settings.limits import MIB


class NetworkSettings(NamedTuple):
    publish: tuple[int, ...] = ()
    """Ports of the sandbox that are offered on the host's loopback."""
    max_connections: int = 256
    """How many connections are served at once. Further ones wait."""


class WebSettings(NamedTuple):
    timeout: float = 30
    """One deadline over a fetch or search: redirects, download and conversion. Prompts do not count."""
    max_bytes: int = 10 * MIB
    """How much of a page is read, after decompression."""
    max_redirects: int = 10
    download_timeout: float = 600
    download_bytes: int = 1024 * MIB


class WebSearchSettings(NamedTuple):
    provider: Literal["searxng", "brave"] | None = None
    """Unset: SearXNG if it has a URL, else Brave if it has a key."""
    searxng_url: str | None = None
    brave_key: str | None = None
    """Unset: BRAVE_API_KEY in the environment."""
    brave_url: str = "https://api.search.brave.com"


class SourcegraphSettings(NamedTuple):
    url: str | None = None
    """Unset: SRC_ENDPOINT in the environment, or sourcegraph.com if there is a token."""
    token: str | None = None
    """Unset: SRC_ACCESS_TOKEN in the environment."""
