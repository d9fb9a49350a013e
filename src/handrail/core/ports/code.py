"""What language servers know about the code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from handrail.core.changes import ChangeSet
from handrail.core.paths import Target
from handrail.core.result import Result


@dataclass(frozen=True)
class Spot:
    """A symbol, as a model names it. Lines count from 1."""

    target: Target
    line: int
    symbol: str
    occurrence: int = 1


@dataclass(frozen=True)
class LineRange:
    target: Target
    first: int
    last: int


class Location(NamedTuple):
    """Lines and columns count from 1, and columns count characters."""

    path: str
    line: int
    column: int
    text: str


@dataclass(frozen=True)
class Action:
    title: str
    kind: str
    server: str


@dataclass(frozen=True)
class Proposal:
    """A server's edit. Nothing has been changed yet."""

    changes: ChangeSet
    done: list[str]
    """A phrase per file, such as `app.py (2 edits)`."""
    diff: Callable[[], str]
    remark: str = ""
    """What it may leave undone."""


class Code(Protocol):
    """One agent's access. No answer draws on a file that it may not read, and nothing here writes."""

    async def diagnostics(self, target: Target) -> Result:
        """For a file and the rest of the project, or for a folder."""

    async def definition(self, spot: Spot) -> list[Location]: ...

    async def references(self, spot: Spot) -> list[Location]: ...

    async def rename(self, spot: Spot, new_name: str) -> Proposal: ...

    async def naming(self, spot: Spot) -> list[Target]:
        """The files that have the symbol's name in them, whatever it means there. No server is started."""

    async def actions(self, lines: LineRange) -> list[Action]: ...

    async def action(self, lines: LineRange, title: str) -> Proposal: ...

    async def restart(self, name: str | None) -> Result: ...
