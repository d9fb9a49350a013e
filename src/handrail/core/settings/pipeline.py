import re
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import StrictBool, model_validator

from handrail.core.decision import Verdict
from handrail.core.settings.limits import MIB
from handrail.core.settings.values import (
    Limit,
    Text,
    Timeout,
)

HookEvent = Literal["pre_tool", "post_tool", "post_decision"]


@dataclass(frozen=True)
class RuleText:
    """A rule as written. A config file gives them as `[rules]` with `allow`, `ask` and `deny` lists."""

    verdict: Verdict
    text: str
    source: str
    """The file that it came from, or words such as `the command line`."""


@dataclass(frozen=True)
class HookSettings:
    event: HookEvent
    command: Text
    match: Text = "*"
    """Globs on the tool's name, separated by `|`."""
    timeout: Timeout = 30
    sandbox: StrictBool = True
    sub_agents: StrictBool = True
    on_error: Literal["block", "continue"] = "block"
    dialect: Literal["handrail", "claude"] = "handrail"
    """With `claude`, tools and fields have Claude Code's names, `match` is its regular expression, and
    only exit code 2 blocks."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.command.strip():
            raise ValueError("needs a `command` that is not empty.")
        if self.dialect == "claude" and self.match != "*":
            try:
                re.compile(self.match)
            except re.error as error:
                raise ValueError(f"has a `match` that is not a regular expression: {error}.") from None
        return self


@dataclass(frozen=True)
class Features:
    """Switches for whole families of tools."""

    shell: StrictBool = True
    code: StrictBool = True
    web: StrictBool = True
    mcp: StrictBool = True
    skills: StrictBool = True
    todos: StrictBool = True
    agents: StrictBool = True
    threads: StrictBool = False
    deferred_tools: StrictBool = True
    """If off, every tool is listed from the start, and there is no `tool_search`."""


@dataclass(frozen=True)
class AuditSettings:
    max_bytes: Limit = 64 * MIB
