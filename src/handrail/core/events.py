"""What a front end can show while a call is under way."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple


class EventKind(StrEnum):
    TITLE = "title"
    """One line on what the call does. A later title replaces an earlier one."""
    DIFF = "diff"
    """The whole unified diff as it stands."""
    DECISION = "decision"
    OUTPUT = "output"
    """The next piece of a command's output."""
    PROGRESS = "progress"
    """`data` may hold `done` and `total`."""
    RESULT = "result"
    """The last event of every call."""


class Event(NamedTuple):
    kind: EventKind
    call_id: str
    tool: str
    text: str
    data: Mapping[str, Any]
    time: float = 0
    """When it happened, in seconds since 1970. 0 for one that is replayed from a stored thread."""


Listener = Callable[[Event], object]
"""Called on the event loop. It must not block, and what it raises is logged and dropped."""

Notify = Callable[[str], None]
"""Queues a sentence for the next result, such as that a job has ended. Safe from any thread."""
