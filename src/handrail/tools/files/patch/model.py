"""What a patch asks for, whichever format it came in."""

import re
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
    verbatim: list[tuple[str, str]] = field(default_factory=list)
    """The same lines as a unified diff spells them, with their ends."""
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

    @property
    def final_context(self) -> int:
        """How many lines follow its last change."""
        return next((at for at, (mark, _) in enumerate(reversed(self.lines)) if mark != " "), 0)

    def note_no_newline(self) -> None:
        """A line with a backslash says that the line before it ends the file, with no newline."""
        if self.verbatim:
            mark, text = self.verbatim[-1]
            self.verbatim[-1] = mark, text.removesuffix("\n")
        if self.lines:
            self.at_end = True
            self.final_newline = self.lines[-1][0] == "-" and self.final_newline is None


@dataclass
class Operation:
    action: Literal["add", "delete", "update"]
    path: str
    move_to: str | None = None
    chunks: list[Chunk] = field(default_factory=list)
    mode: int | None = None

    @property
    def fills_an_empty_file(self) -> bool:
        """`@@ -0,0`, which is how `diff -N` and many models make a new file."""
        return [(chunk.line_number, chunk.old) for chunk in self.chunks] == [(0, [])] and not self.move_to


def anchor_in(header: str) -> str:
    """The line that an `@@` header names, if any. `...` is none, nor are numbers and what follows them."""
    return re.sub(
        r"^ ?(-\d[\d,]* \+\d[\d,]* ?@@.*|\.\.\.( @@)?$)| ?@@$", "", header[2:].rstrip()
    ).removeprefix(" ")


def bad_line(index: int, line: str, expected: str) -> Invalid:
    return Invalid(
        f"Not applied: line {index + 1} of the patch is {clipped(line, 80)!r}.\nExpected {expected}."
    )
