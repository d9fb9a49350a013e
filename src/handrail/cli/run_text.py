"""How the parts of a run look. Whatever a model or a tool wrote passes through `visible`."""

import re
from collections import deque
from dataclasses import dataclass, field

from rich.text import Text

from handrail.agent.model import Usage
from handrail.cli.prompt import coloured_diff
from handrail.core.wording import clipped, count, one_line, visible

HEAD_LINES = 10
TAIL_LINES = 5
DIFF_LINES = 60
LONGEST_LINE = 300


@dataclass(eq=False)
class ShownCall:
    """A call that has no result yet."""

    title: str
    agent: str
    diff: str = ""
    drafting: bool = True
    headed: bool = False
    asked: bool = False
    lines: int = 0
    tail: deque[str] = field(default_factory=lambda: deque(maxlen=TAIL_LINES))
    """The latest lines of output beyond those that were printed."""
    open_line: str = ""

    def heading(self, mark: str, style: str) -> Text:
        who = (f"[{one_line(self.agent)}] ", "magenta") if self.agent else ""
        return Text.assemble(
            "  " * bool(self.agent), (f"{mark} ", style), who, (one_line(self.title), "bold")
        )

    def detail(self, line: str | Text, style: str = "dim") -> Text:
        body = Text(visible(clipped(line, LONGEST_LINE)), style) if isinstance(line, str) else line
        return Text.assemble("  " * bool(self.agent), ("  │ ", "dim"), body)

    def take_output(self, text: str) -> list[Text]:
        """Gives the lines to print now: the first few. Of the rest, only the last are kept."""
        *lines, open_line = (self.open_line + text).split("\n")
        self.open_line = open_line[: LONGEST_LINE + 1]
        room = max(HEAD_LINES - self.lines, 0)
        self.lines += len(lines)
        self.tail += lines[room:]
        return [self.detail(line) for line in lines[:room]]

    def rest_of_output(self) -> list[Text]:
        last = self.take_output("\n") if self.open_line else []
        return [*last, *self._tail()]

    def excerpt(self, text: str, most: int, style: str = "dim") -> list[Text]:
        lines = text.strip("\n").split("\n")
        return [*(self.detail(line, style) for line in lines[:most]), *self._gap(len(lines) - most)]

    def diff_lines(self) -> list[Text]:
        lines = self._diff().split("\n", DIFF_LINES)
        hidden = lines.pop().count("\n") + 1 if len(lines) > DIFF_LINES else 0
        return [*map(self._diff_line, lines), *self._gap(hidden)]

    def preview(self) -> list[Text]:
        """The end of the output or of the diff, while either grows."""
        if self.lines or self.open_line:
            return [*self._tail(), *map(self.detail, filter(None, [self.open_line]))]
        if self.diff and not self.asked:
            diff = self._diff().removesuffix("\n\\ No newline at end of file")
            return [self._diff_line(line) for line in diff.rsplit("\n", HEAD_LINES)[-HEAD_LINES:]]
        return []

    def _tail(self) -> list[Text]:
        return [*self._gap(self.lines - HEAD_LINES - len(self.tail)), *map(self.detail, self.tail)]

    def _gap(self, hidden: int) -> list[Text]:
        return [self.detail(f"… {count(hidden, 'more line')}")] if hidden > 0 else []

    def _diff(self) -> str:
        """The title names the file, so a diff of one file needs no header."""
        diff = self.diff.rstrip("\n")
        return re.sub(r"\A--- .*\n\+\+\+ .*\n", "", diff) if diff.count("\n+++ ") == 1 else diff

    def _diff_line(self, line: str) -> Text:
        return self.detail(coloured_diff(clipped(line.removesuffix("\r"), LONGEST_LINE)))


def readable(prose: str) -> str:
    """As `visible`, but for the spaces and joiners that typography, emoji and some scripts are made with."""
    pieces = re.split(r"([\xa0\u2002-\u200a\u200c\u200d\u202f\u3000])", prose)
    return "".join(piece if place % 2 else visible(piece) for place, piece in enumerate(pieces))


def spent(usage: Usage) -> str:
    if not usage.tokens:
        return "none reported"
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    cost = f", about ${usage.cost:.{2 if usage.cost >= 0.1 else 4}f}" if usage.cost else ""
    return f"{usage.input_tokens:,} in{cached}, {usage.output_tokens:,} out{cost}"
