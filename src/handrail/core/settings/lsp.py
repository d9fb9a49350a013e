from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple


class LspServerSettings(NamedTuple):
    command: tuple[str, ...] = ()
    extensions: tuple[str, ...] = ()
    """May be left out for a program that Handrail knows."""
    enabled: bool = True
    language: str | None = None
    """The protocol's name for the language. By default it follows from the extension."""
    env: Mapping[str, str] = MappingProxyType({})
    read: tuple[str, ...] = ()
    """Further paths that this server alone may read."""
    options: Mapping[str, Any] = MappingProxyType({})
    """Sent as `initializationOptions`."""
    settings: Mapping[str, Any] = MappingProxyType({})
    """What `workspace/configuration` is answered from."""


class DiagnosticsSettings(NamedTuple):
    wait: float = 5
    """The longest that a change waits for diagnostics. With 0, changes get none."""
    timeout: float = 20
    """The longest that a code tool waits for a server, and that a server may stay silent."""
