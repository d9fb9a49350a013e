"""Finds the one place where each chunk of a patch belongs."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product, takewhile

from handrail.core.errors import Failed
from handrail.core.typography import plain
from handrail.core.wording import clipped
from handrail.tools.files.blocks import NumberedLines
from handrail.tools.files.hints import MOST_PLACES, places, why_missed
from handrail.tools.files.indentation import BLANKS, Reindent, fit, indent_of
from handrail.tools.files.matching import IGNORING_TYPOGRAPHY
from handrail.tools.files.patch.model import Chunk

_STEPS: dict[str, Callable[[str], str]] = {
    "exactly": str,
    "ignoring trailing blanks": lambda line: line.rstrip(BLANKS),
    "with other indentation": lambda line: line.strip(BLANKS),
    IGNORING_TYPOGRAPHY: lambda line: plain(line).strip(BLANKS),
}
_MOST_LINES_COMPARED = 10_000_000


@dataclass(frozen=True)
class Place:
    line: int
    step: str = "exactly"
    reindent: Reindent = Reindent()


class Locator:
    """Chunks come in the order of the file, so each is looked for after the one before."""

    def __init__(self, lines: NumberedLines, name: str) -> None:
        self._lines = lines
        self._name = name
        self._cursor = 0
        self._changed_to = 0
        """The cursor, less the context with which the last chunk ended."""
        self._budget = _MOST_LINES_COMPARED

    def locate(self, chunk: Chunk, number: int) -> Place:
        subject = f"chunk {number}"
        anchor = self._anchor(chunk.anchors, subject) if chunk.anchors else None
        place = self._matching(chunk, anchor, subject) if chunk.old else self._adding(chunk, anchor, subject)
        if chunk.old or place.line < len(self._lines):
            end = place.line + len(chunk.old)
            self._cursor = min(end, len(self._lines))
            self._changed_to = max(end - chunk.final_context, place.line + bool(chunk.old))
        return place

    def _adding(self, chunk: Chunk, anchor: int | None, subject: str) -> Place:
        index = chunk.line_number if anchor is None else anchor + 1
        if chunk.at_end or index is None:
            return Place(len(self._lines))
        if not self._changed_to <= index <= len(self._lines):
            raise Failed(
                f"Not applied: {subject} adds lines at line {index + 1} of {self._name}, which is past "
                "its end or before the chunk above. Give it context lines."
            )
        return Place(index)

    def _matching(self, chunk: Chunk, anchor: int | None, subject: str) -> Place:
        old = chunk.old
        strict = max(self._cursor, anchor or 0)
        # Its context may reach back into that of the chunk before, or over its own anchor.
        loose = max(self._changed_to, (anchor or 0) - len(old) + 1)
        tail = len(self._lines) - len(old) if chunk.at_end else 0
        numbered = chunk.line_number
        if (
            numbered is not None
            and numbered >= max(loose, tail)
            and self._lines.between(numbered, numbered + len(old)) == old
        ):
            return Place(numbered)
        # A blank line after a chunk is as likely to part it from what follows as to be context.
        blanks = len(list(takewhile(lambda line: line == (" ", ""), reversed(chunk.lines))))
        for lines in (old, old[:-blanks]) if 0 < blanks < len(old) else (old,):
            for step, start in product(_STEPS, dict.fromkeys((max(strict, tail), max(loose, tail)))):
                if place := self._only_place(lines, step, start, anchor, subject):
                    return place
        if max(loose, tail) and next(self._places(old, "exactly", 0), None):
            raise Failed(
                f"Not applied: the lines of {subject} are in {self._name}, but not after its anchor and the "
                "chunk before it, or not at the end as marked. Put the chunks in the order of the file."
            )
        hint = why_missed(self._lines.text, "\n".join(old), unit="line")
        raise Failed(f"Not applied: the context and `-` lines of {subject} are not in {self._name}.{hint}")

    def _only_place(
        self, old: list[str], step: str, start: int, anchor: int | None, subject: str
    ) -> Place | None:
        found = list(islice(self._places(old, step, start), MOST_PLACES + 1))
        if len(found) > 1 and anchor is not None:
            end = self._block_end(anchor)
            found = [place for place in found if place.line < end] or found
        if len(found) > 1:
            where = places(self._name, [place.line + 1 for place in found])
            raise Failed(
                f"Not applied: {subject} matches {where}.\n"
                "Add context lines, or an `@@ LINE` anchor that names the function or class it is in."
            )
        return found[0] if found else None

    def _places(self, old: list[str], step: str, start: int) -> Iterator[Place]:
        tidy = _STEPS[step]
        wanted = list(map(tidy, old))
        key = max(range(len(wanted)), key=lambda at: len(wanted[at]))
        for index in self._charged(self._lines.find(wanted[key], tidy, start + key), len(wanted)):
            actual = self._lines.between(index - key, index - key + len(wanted))
            if list(map(tidy, actual)) != wanted:
                continue
            if (reindent := fit(list(map(plain, old)), list(map(plain, actual)))) is not None:
                yield Place(index - key, step, reindent)

    def _charged(self, indexes: Iterator[int], cost: int = 1) -> Iterator[int]:
        for index in indexes:
            self._budget -= cost + 20
            if self._budget < 0:
                raise Failed(
                    f"Not applied: {self._name} is too repetitive to place these chunks. Use a command."
                )
            yield index

    def _anchor(self, anchors: list[str], subject: str) -> int:
        """The line of the innermost anchor. Each must name one line, within the block of the one before."""
        line = -1
        for anchor in anchors:
            found = self._named_by(anchor, line + 1)
            if len(found) > 1 and line >= 0:
                end = self._block_end(line)
                found = [index for index in found if index < end] or found
            if len(found) > 1:
                # A block that ended before the last chunk cannot hold this one.
                found = self._not_passed(found) or found
            if len(found) != 1:
                where = (
                    f"matches {places(self._name, [n + 1 for n in found])}"
                    if found
                    else f"is not in {self._name}"
                )
                raise Failed(
                    f"Not applied: the anchor {clipped(anchor, 80)!r} of {subject} {where}.\n"
                    "Copy a line of the file. To narrow it, put an `@@` line for its class above it."
                )
            line = found[0]
        return line

    def _not_passed(self, openers: list[int]) -> list[int]:
        passed = bisect_left(openers, self._cursor)
        still_open = passed and self._block_end(openers[passed - 1]) > self._cursor
        return openers[passed - bool(still_open) :]

    def _named_by(self, anchor: str, start: int) -> list[int]:
        """Lines that equal the anchor, or else start with it, as `def run(self):` does with `def run`."""
        tidy = _STEPS[IGNORING_TYPOGRAPHY]
        wanted = tidy(anchor)
        whole = list(self._charged(self._lines.find(wanted, tidy, start)))
        if whole:
            same_indent = [index for index in whole if indent_of(self._lines[index]) == indent_of(anchor)]
            return same_indent if same_indent and indent_of(anchor) else whole
        return [
            index
            for index in self._charged(self._lines.find(wanted, tidy, start, whole=False))
            if not tidy(self._lines[index])[len(wanted) :][:1].replace("_", "a").isalnum()
        ]

    def _block_end(self, opener: int) -> int:
        """The next line that is indented no further, but for the closing lines of a long signature."""
        depth = len(indent_of(self._lines[opener]))
        for index in range(opener + 1, len(self._lines)):
            line = self._lines[index]
            if line.strip()[:1] not in ")]{" and len(indent_of(line)) <= depth:
                return index
        return len(self._lines)
