from typing import NamedTuple


class LspServerSettings(NamedTuple):
    command: tuple[str, ...]
    extensions: tuple[str, ...]


class DiagnosticsSettings(NamedTuple):
    wait: float = 5
    """The longest that a change waits for diagnostics."""
