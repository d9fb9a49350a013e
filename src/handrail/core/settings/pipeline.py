from typing import Literal, NamedTuple

from handrail.core.decision import Verdict
from handrail.core.settings.limits import MIB

HookEvent = Literal["pre_tool", "post_tool", "post_decision"]


class RuleText(NamedTuple):
    """A rule as written. A config file gives them as `[rules]` with `allow`, `ask` and `deny` lists."""

    verdict: Verdict
    text: str
    source: str
    """The file that it came from, or words such as `the command line`."""


class HookSettings(NamedTuple):
    event: HookEvent
    command: str
    match: str = "*"
    """Globs on the tool's name, separated by `|`."""
    timeout: float = 30
    sandbox: bool = True
    sub_agents: bool = True
    on_error: Literal["block", "continue"] = "block"
    dialect: Literal["handrail", "claude"] = "handrail"
    """With `claude`, tools and fields have Claude Code's names, `match` is its regular expression, and
    only exit code 2 blocks."""


class Features(NamedTuple):
    """Switches for whole families of tools."""

    shell: bool = True
    code: bool = True
    web: bool = True
    mcp: bool = True
    skills: bool = True
    todos: bool = True
    agents: bool = True
    threads: bool = False
    deferred_tools: bool = True
    """If off, every tool is listed from the start, and there is no `tool_search`."""


class AuditSettings(NamedTuple):
    max_bytes: int = 64 * MIB
