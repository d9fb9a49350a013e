"""Hooks: the user's own code, run before a call, after its decision, and after it has run."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

from handrail.core.decision import Decision, Verdict
from handrail.core.result import Result
from handrail.core.settings import HookEvent


class HookInput(NamedTuple):
    event: HookEvent
    tool: str
    arguments: Mapping[str, Any]
    workspace: str
    mode: str
    session_id: str
    call_id: str
    turn_id: str = ""
    depth: int = 0
    """0 for the main agent, 1 for its sub-agents, and so on."""
    decision: Decision | None = None
    """Set for `post_decision`."""
    result: Result | None = None
    """Set for `post_tool`."""
    mcp_tool: tuple[str, str] | None = None
    """The real names of the server and its tool, which `tool` may hold only cleaned and cut."""


class HookReply(NamedTuple):
    verdict: Verdict | str | None = None
    """For `pre_tool`. After the run, `deny` only passes `reason` on to the model."""
    reason: str = ""
    arguments: Mapping[str, Any] | None = None
    """For `pre_tool`: the input to use instead. It is validated and judged like any other."""
    context: str = ""
    """Text to add to the result."""
    halt: bool = False
    """End the agent's turn. Before the run, this denies the call too."""


HookFunction = Callable[[HookInput], Awaitable[HookReply | None] | HookReply | None]


class Hook(NamedTuple):
    event: HookEvent
    function: HookFunction
    """A plain function runs in a thread."""
    match: str = "*"
    """Globs on the tool's name, separated by `|`."""
    timeout: float = 30
    sub_agents: bool = True
    block_on_error: bool = True
    """Whether a `pre_tool` hook that raises or times out denies the call."""
    name: str = ""
