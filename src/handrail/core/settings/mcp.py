from typing import NamedTuple


class McpServerSettings(NamedTuple):
    command: tuple[str, ...] = ()
    url: str | None = None
    env: dict[str, str] | None = None
    headers: dict[str, str] | None = None
    cwd: str | None = None
    sandbox: bool = False
    read: tuple[str, ...] = ()
    """Further paths that this server alone may read in the sandbox."""
    start_timeout: float = 20
    timeout: float = 120
