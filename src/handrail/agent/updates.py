"""What the loop tells a front end, beside the events of its calls."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from handrail.agent.model import Usage
from handrail.core.events import Event


class UpdateKind(StrEnum):
    TEXT = "text"
    """The next piece of the model's answer."""
    THINKING = "thinking"
    CALL = "call"
    """A call is complete, and about to run. `data` has `call_id`, `tool` and `arguments`."""
    USAGE = "usage"
    """A request has been answered. `data` has the fields of its `Usage`."""
    RETRY = "retry"
    """What has been streamed of this reply is void, and it is asked for again."""
    NOTICE = "notice"


class Update(NamedTuple):
    kind: UpdateKind
    text: str
    data: Mapping[str, Any]
    """For a sub-agent, it has the label as `agent`."""


Watcher = Callable[[Event | Update], object]
"""Called on the event loop. It must not block, and what it raises is logged and dropped."""


class Stop(StrEnum):
    DONE = "done"
    MAX_TURNS = "max_turns"
    MAX_CALLS = "max_calls"
    MAX_TOKENS = "max_tokens"
    MAX_SECONDS = "max_seconds"
    MAX_FAILURES = "max_failures"
    FAIL_FAST = "fail_fast"
    HALTED = "halted"
    LENGTH = "length"
    REFUSAL = "refusal"
    ERROR = "error"
    CANCELLED = "cancelled"


class Outcome(NamedTuple):
    stop: Stop
    text: str
    """The model's last words."""
    reason: str
    """One line on why it stopped, unless it is done."""
    usage: Usage
    """With that of its sub-agents and of the classifier."""
    thread: str

    @property
    def ok(self) -> bool:
        return self.stop is Stop.DONE


class Stopped(Exception):
    """Ends a run early. The loop makes an `Outcome` of it."""

    def __init__(self, stop: Stop, reason: str) -> None:
        super().__init__(" ".join(reason.split()))
        self.stop = stop
