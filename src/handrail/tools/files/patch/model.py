"""What a patch asks for, whichever format it came in."""

from dataclasses import dataclass, field
from typing import Literal

from handrail.core.errors import Invalid
from handrail.core.wording import clipped


@dataclass
class Chunk:
    anchors: list[str] = field(default_factory=list)
    """Lines that come before it, outermost first."""
    lines: list[tuple[str, str]] = field(default_factory=list)
    """Each has its mark: a space, `-` or `+`."""
    at_end: bool = False
    line_number: int | None = None
    """How many lines a unified diff says come before it."""
    final_newline: bool | None = None
    """Whether the file is to end in a newline, where a unified diff says."""

    @property
    def old(self) -> list[str]:
        return [text for mark, text in self.lines if mark != "+"]

    @property
    def new(self) -> list[str]:
        return [text for mark, text in self.lines if mark != "-"]


@dataclass
class Operation:
    action: Literal["add", "delete", "update"]
    path: str
    move_to: str | None = None
    chunks: list[Chunk] = field(default_factory=list)
    mode: int | None = None


def bad_line(index: int, line: str, expected: str) -> Invalid:
    return Invalid(
        f"Not applied: line {index + 1} of the patch is {clipped(line, 80)!r}.\nExpected {expected}."
    )
