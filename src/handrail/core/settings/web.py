from dataclasses import dataclass, field
from typing import Literal

from handrail.core.settings.limits import MIB
from handrail.core.settings.values import (
    Address,
    Count,
    Limit,
    Port,
    Text,
    Timeout,
)


@dataclass(frozen=True)
class NetworkSettings:
    publish: tuple[Port, ...] = ()
    """Ports of the sandbox that are offered on the host's loopback."""
    max_connections: Count = 256
    """How many connections are served at once. Further ones wait."""


@dataclass(frozen=True)
class WebSettings:
    timeout: Timeout = 30
    """One deadline over a fetch or search: redirects, download and conversion. Prompts do not count."""
    max_bytes: Limit = 10 * MIB
    """How much of a page is read, after decompression."""
    max_redirects: Count = 10
    download_timeout: Timeout = 600
    download_bytes: Limit = 1024 * MIB


@dataclass(frozen=True)
class WebSearchSettings:
    provider: Literal["searxng", "brave"] | None = None
    """Unset: SearXNG if it has a URL, else Brave if it has a key."""
    searxng_url: Address | None = None
    brave_key: Text | None = field(default=None, repr=False)
    """Unset: BRAVE_API_KEY in the environment."""
    brave_url: Address = "https://api.search.brave.com"


@dataclass(frozen=True)
class SourcegraphSettings:
    url: Address | None = None
    """Unset: SRC_ENDPOINT in the environment, or sourcegraph.com if there is a token."""
    token: Text | None = field(default=None, repr=False)
    """Unset: SRC_ACCESS_TOKEN in the environment."""
