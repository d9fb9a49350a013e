"""What the session tools know about the session."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

from handrail.core.tool import Tool


class ToolIndex(Protocol):
    def deferred(self) -> list[Tool]:
        """The tools that this agent may call, and that are listed only once loaded."""

    def load(self, tools: Iterable[Tool]) -> None: ...


class Skill(NamedTuple):
    name: str
    description: str
    body: str
    folder: str


class Skills(Protocol):
    def all(self) -> dict[str, Skill]: ...


class Introspection(Protocol):
    def describe(self) -> dict[str, Any]:
        """The mode, the rules, the sandbox and the servers, with no secret."""

    def recent_log(self) -> list[str]: ...
