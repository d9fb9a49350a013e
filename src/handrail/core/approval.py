"""What a person, or the classifier of the `auto` mode, is asked."""

from collections.abc import Awaitable, Callable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

from handrail.core.effects import Effect


class Choice(StrEnum):
    ONCE = "once"
    SESSION = "session"
    ALWAYS = "always"
    DENY = "deny"
    NEVER = "never"

    @property
    def approves(self) -> bool:
        return self in (Choice.ONCE, Choice.SESSION, Choice.ALWAYS)


class Answer(NamedTuple):
    choice: Choice | str
    message: str = ""
    """Passed on to the model with a no."""


class ApprovalRequest(NamedTuple):
    tool: str
    title: str
    diff: str
    """A unified diff, or empty for a call that changes no text."""
    effects: tuple[Effect, ...]
    arguments: Mapping[str, Any]
    reasons: tuple[str, ...]
    """Why the policy asks."""
    grants: tuple[str, ...]
    """The rules that `session` and `always` would add. If there are none, both mean `once`."""
    call_id: str
    agent: str = ""
    """The label of the sub-agent that asks, if one does."""


Approver = Callable[[ApprovalRequest], Awaitable[Answer | str] | Answer | str]
"""Answers `once`, `session`, `always`, `deny` or `never`. A plain function runs in a thread."""


class Classifier(Protocol):
    async def __call__(self, request: ApprovalRequest, user_request: str, /) -> bool | None:
        """True allows the call and False denies it. None is doubt, and goes to the approver."""
