"""What the session tools know about the session."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol

from handrail.core.tool import Tool


class ToolIndex(Protocol):
    def usable(self) -> list[Tool]:
        """The tools that this agent may call, deferred or not."""

    def load(self, tools: Iterable[Tool]) -> None: ...


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    folder: str
    in_workspace: bool
    """Otherwise it is among the user's settings, which file tools and commands cannot reach."""


class Skills(Protocol):
    def all(self) -> dict[str, Skill]: ...

    def files(self, skill: Skill) -> list[str]:
        """What else is in its folder, by relative path."""

    def read(self, skill: Skill, file: str) -> str:
        """The text of one of those files."""


class Introspection(Protocol):
    def describe(self) -> dict[str, Any]:
        """The mode, the rules, the sandbox and the servers, with no secret."""

    def recent_log(self) -> list[str]: ...
