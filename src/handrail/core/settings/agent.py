from typing import NamedTuple


class AgentSettings(NamedTuple):
    model: str | None = None
    base_url: str | None = None
    max_depth: int = 1


class ProfileSettings(NamedTuple):
    """The most that an agent may do. A child never has more than its parent."""

    description: str = ""
    prompt: str = ""
    model: str | None = None
    read_only: bool = True
    prompts: bool = False
    """Whether it may ask the approver. If not, every ask is a no."""
    tools: tuple[str, ...] = ("*",)
    """Globs on the names of the built-in and custom tools that it may call."""
    mcp_servers: tuple[str, ...] = ()
    """Globs on the names of the servers whose tools it may call."""
    code: bool = False
    """Whether it has the language servers."""
    search: bool = True
    """Whether it has `tool_search`."""
    deferred_tools: bool = True
