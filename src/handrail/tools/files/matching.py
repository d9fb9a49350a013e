"""Finds a model's text in a file, in steps that forgive more and more but never guess."""

import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, count

from handrail.core.errors import Failed
from handrail.core.text import split_lines, with_line_feeds
from handrail.core.typography import is_plain, plain
from handrail.tools.files.blocks import block_edges, occurrences, sure_part
from handrail.tools.files.indentation import BLANKS, Reindent, fit, indent_of

IGNORING_TYPOGRAPHY = "ignoring special spaces and typographic quotes"

_JOINER = "\u200d"
_MOST_LINES_FITTED = 1_000_000


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    reindent: Reindent | None = None
    from_margin: bool = True
    """The span takes in its first line's indentation, so the new text's first line needs one."""
    lacks_newline: bool = False
    """The old text ends in a newline, where the file just ends."""


def steps(text: str, old: str, line_ends_first: bool = False) -> Iterator[tuple[str, Iterator[Match]]]:
    """Each step's name, which completes "matched ...", and its matches in order, overlapping ones too.

    Lazily, since nearly every edit stops at the first.
    """
    if not line_ends_first:
        yield "exactly", _whole(text, _exactly(text, old))
    old = with_line_feeds(old)
    yield "ignoring line ends", _whole(text, _by_blocks(_across_line_ends, text, old))
    if not old.strip():
        return
    yield "ignoring trailing blanks", _whole(text, _by_blocks(_across_blanks, text, old))
    yield "with other indentation", _whole(text, _by_blocks(_across_indents, text, old))
    if not (is_plain(text) and is_plain(old)):
        yield IGNORING_TYPOGRAPHY, _whole(text, _across_typography(text, plain(old)))


class _Window:
    """Some whole lines of the text."""

    def __init__(self, text: str, tries: Iterator[int]) -> None:
        self.text = text
        self.tries = tries
        """Counts the places that were fitted, in all windows together."""

    @cached_property
    def bodies(self) -> list[str]:
        return with_line_feeds(self.text).split("\n")

    @cached_property
    def starts(self) -> list[int]:
        return [0, *accumulate(map(len, split_lines(self.text)))]

    def search(self, tidy: Callable[[str], str], needle: str) -> Iterator[tuple[int, int]]:
        """The line and column of each occurrence in the tidied lines."""
        tidied = list(map(tidy, self.bodies))
        starts: list[int] = []
        for position in occurrences("\n".join(tidied), needle):
            starts = starts or [0, *accumulate(len(line) + 1 for line in tidied)]
            line = bisect_right(starts, position) - 1
            yield line, position - starts[line]


def _by_blocks(
    find: Callable[[_Window, str], Iterator[Match]], text: str, old: str, tidy: Callable[[str], str] = str
) -> Iterator[Match]:
    """A block has more lines than the old text, so a match that starts in one ends by the next."""
    edges, sure, tries = block_edges(text, old.count("\n") + 2), sure_part(old, tidy), count()
    for start, edge, end in zip(edges, edges[1:], [*edges[2:], len(text)], strict=False):
        if text.find(sure, start, end) >= 0:
            for match in find(_Window(tidy(text[start:end]), tries), old):
                if start + match.start < edge or edge == len(text):
                    yield replace(match, start=start + match.start, end=start + match.end)


def _exactly(text: str, old: str) -> Iterator[Match]:
    for start in occurrences(text, old):
        # A leading newline stands for the whole line end.
        half = start > 0 and text.startswith("\r\n", start - 1)
        yield Match(start - half, start + len(old))


def _across_line_ends(lines: _Window, old: str) -> Iterator[Match]:
    text = lines.text
    wanted = old.split("\n")
    if len(wanted) == 1 or "\r" not in text:
        yield from _exactly(text, old)
    else:
        for line, column in lines.search(str, old):
            yield Match(lines.starts[line] + column, lines.starts[line + len(wanted) - 1] + len(wanted[-1]))
    # `read` shows no difference between a last line with a newline and one without.
    if len(wanted) > 1 and not wanted[-1] and wanted[-2] and lines.bodies[1 - len(wanted) :] == wanted[:-1]:
        yield Match(lines.starts[len(lines.bodies) + 1 - len(wanted)], len(text), lacks_newline=True)


def _across_blanks(lines: _Window, old: str) -> Iterator[Match]:
    *leading, last = old.split("\n")
    tail = last.rstrip(BLANKS)
    needle = "\n".join([*(line.rstrip(BLANKS) for line in leading), tail])
    for line, column in lines.search(lambda body: body.rstrip(BLANKS), needle):
        if leading and not leading[0]:
            column = len(lines.bodies[line])
        final = line + len(leading)
        end = _end_in(lines.bodies[final], len(tail) + (0 if leading else column), last[len(tail) :])
        if end is not None and not _splits_word(lines.bodies[line], column):
            yield Match(lines.starts[line] + column, lines.starts[final] + end)


def _end_in(body: str, column: int, blanks: str) -> int | None:
    """Where a match ends whose last word ends at `column`, if the old text goes on with `blanks`."""
    if not blanks:
        return None if _splits_word(body, column) else column
    if not body[column:].strip(BLANKS):
        return len(body)
    return column + len(blanks) if body.startswith(blanks, column) else None


def _across_indents(lines: _Window, old: str) -> Iterator[Match]:
    wanted = old.split("\n")
    needle = "\n".join(line.strip(BLANKS) for line in wanted)
    for line, column in lines.search(lambda body: body.strip(BLANKS), needle):
        if next(lines.tries) * len(wanted) > _MOST_LINES_FITTED:
            raise Failed("Not edited: old_string resembles too many places. Copy it exactly from the file.")
        if match := _indented_match(lines, wanted, line, column):
            yield match


def _indented_match(lines: _Window, wanted: list[str], line: int, column: int) -> Match | None:
    actual = lines.bodies[line : line + len(wanted)]
    first, last = wanted[0].strip(BLANKS), wanted[-1].strip(BLANKS)
    reindent = None if column else fit(wanted, actual)
    from_margin = reindent is not None and bool(wanted[0])
    if not from_margin:
        # The text starts inside its first line, which then says nothing of a shift.
        reindent = fit(wanted[1:], actual[1:])
        if reindent is None or indent_of(wanted[0]) or (first and not reindent.width):
            return None
    start = 0 if from_margin else len(indent_of(actual[0])) + column if first else len(actual[0])
    if last:
        blanks = wanted[-1][len(wanted[-1].rstrip(BLANKS)) :]
        end = _end_in(actual[-1], len(indent_of(actual[-1])) + len(last), blanks)
    else:
        end = None if wanted[-1] else 0
    if end is None or _splits_word(actual[0], start):
        return None
    return Match(
        lines.starts[line] + start, lines.starts[line + len(wanted) - 1] + end, reindent, from_margin
    )


def _across_typography(text: str, old: str) -> Iterator[Match]:
    for find in (_across_line_ends, _across_blanks, _across_indents):
        matches = _by_blocks(find, text, old, plain)
        if first := next(matches, None):
            yield first
            yield from matches
            return


def _splits_word(line: str, column: int) -> bool:
    return 0 < column < len(line) and line[column - 1 : column + 1].replace("_", "a").isalnum()


def _whole(text: str, matches: Iterator[Match]) -> Iterator[Match]:
    return (match for match in matches if _is_boundary(text, match.start) and _is_boundary(text, match.end))


def _is_boundary(text: str, position: int) -> bool:
    """False inside CRLF, between a letter and its accents, and inside an emoji sequence."""
    if not 0 < position < len(text):
        return True
    before, after = text[position - 1], text[position]
    if after.isascii() or before in "\r\n":
        return before + after != "\r\n"
    skin_tone = "\U0001f3fb" <= after <= "\U0001f3ff"
    return not (unicodedata.category(after)[0] == "M" or _JOINER in (before, after) or skin_tone)
