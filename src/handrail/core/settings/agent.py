from typing import NamedTuple


class AgentSettings(NamedTuple):
    """The limits hold for one request of the user's, together with its sub-agents."""

    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    """The variable that holds the key. Without it, `base_url` is sent none."""
    classifier_model: str | None = None
    """For the `auto` mode. By default, `model`."""
    context_tokens: int | None = None
    """The model's window, where its provider does not tell."""
    max_turns: int = 200
    max_calls: int | None = None
    max_tokens: int | None = None
    max_seconds: float | None = None
    max_failures: int = 5
    """Turns in a row in which no call succeeded."""
    fail_fast: bool = False
    retries: int = 5
    retry_seconds: float = 0.5
    """The first wait before a retry. Each later one is twice as long."""
    max_depth: int = 1
    max_parallel: int = 8
    keep_days: float = 30
    """How long a saved thread is kept after its last message."""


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
