from dataclasses import dataclass

from pydantic import StrictBool

from handrail.core.settings.values import Address, Count, Duration, Text


@dataclass(frozen=True)
class AgentSettings:
    """The limits hold for one request of the user's, together with its sub-agents."""

    model: Text | None = None
    base_url: Address | None = None
    api_key_env: Text | None = None
    """The variable that holds the key. Without it, `base_url` is sent none."""
    classifier_model: Text | None = None
    """For the `auto` mode. By default, `model`."""
    context_tokens: Count | None = None
    """The model's window, where its provider does not tell."""
    max_turns: Count = 200
    max_calls: Count | None = None
    max_tokens: Count | None = None
    max_seconds: Duration | None = None
    max_failures: Count = 5
    """Turns in a row in which no call succeeded."""
    fail_fast: StrictBool = False
    retries: Count = 5
    retry_seconds: Duration = 0.5
    """The first wait before a retry. Each later one is twice as long."""
    max_depth: Count = 1
    max_parallel: Count = 8
    keep_days: Duration = 30
    """How long a saved thread is kept after its last message."""


@dataclass(frozen=True)
class ProfileSettings:
    """The most that an agent may do. A child never has more than its parent."""

    description: Text = ""
    prompt: Text = ""
    model: Text | None = None
    read_only: StrictBool = True
    prompts: StrictBool = False
    """Whether it may ask the approver. If not, every ask is a no."""
    tools: tuple[Text, ...] = ("*",)
    """Globs on the names of the built-in and custom tools that it may call."""
    mcp_servers: tuple[Text, ...] = ()
    """Globs on the names of the servers whose tools it may call."""
    code: StrictBool = False
    """Whether it has the language servers."""
    search: StrictBool = True
    """Whether it has `tool_search`."""
    deferred_tools: StrictBool = True
