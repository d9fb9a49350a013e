"""One replacement in a file: find the old text, fit the new text to the place, and splice it in."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from handrail.core.diff import differences
from handrail.core.errors import Failed
from handrail.core.text import Document, Splice
from handrail.core.view import SpanCheck
from handrail.core.wording import count
from handrail.tools.files.hints import MOST_PLACES, places, why_missed
from handrail.tools.files.matching import IGNORING_TYPOGRAPHY, Match, steps
from handrail.tools.files.spaces import with_spaces_kept

_MOST_REPLACEMENTS = 100_000


@dataclass(frozen=True)
class Replaced:
    times: int
    line: int
    """Where the first replacement is."""
    step: str

    def __str__(self) -> str:
        where = (
            f"line {self.line}" if self.times == 1 else f"{count(self.times, 'place')} from line {self.line}"
        )
        return f"{where}, matched {self.step}"


def replace(
    document: Document, old: str, new: str, everywhere: bool = False, check: SpanCheck | None = None
) -> tuple[bytes, Replaced]:
    if not old:
        raise Failed(
            f"Not edited: old_string is empty, which only creates a file, and {document.name} exists.\n"
            "Give the text to replace, or use write."
        )
    step, matches = _find(document, old, everywhere)
    splices = [Splice(match.start, match.end, _fitted(document, match, old, new)) for match in matches]
    if check:
        check(document.text, splices)
    content = document.spliced(splices)
    if content == document.raw:
        raise Failed(
            f"Not edited: {document.name} would stay the same. new_string must differ from old_string "
            "in more than line ends."
        )
    first = matches[0]
    if first.reindent and any(first.reindent):
        step = f"{step} and {first.reindent}" if step == IGNORING_TYPOGRAPHY else str(first.reindent)
    return content, Replaced(len(matches), _line_of(document, first), step)


def with_line_ends(new: str, old: str, local: str | None, lone_cr_ends_line: bool = False) -> str:
    """`new` with the line ends of the text that it replaces: each line's own, else the local one."""
    if local is None:
        return new
    new = new.replace("\r\n", "\n")
    parts = re.split(r"(\r\n?|\n)" if lone_cr_ends_line else r"(\r?\n)", old) if "\r" in old else [old]
    ends = parts[1::2] or ["\n" if "\n" in old else local]
    if len(set(ends)) == 1 and ends[0] != "\r":
        return new.replace("\n", ends[0])
    ends.append(local)
    *lines, last = new.split("\n")
    origins = _origins(parts[::2], [*lines, last])
    return "".join(line + ends[at] for line, at in zip(lines, origins, strict=False)) + last


def _origins(old: list[str], new: list[str]) -> Iterator[int]:
    """For each new line, the old line that it stands for, or else the one that it follows."""
    position = 0
    for old_start, old_end, new_start, new_end in differences(old, new):
        yield from range(position, old_start)
        yield from (max(min(old_start + n, old_end - 1), 0) for n in range(new_end - new_start))
        position = old_end
    yield from range(position, len(old))


def _find(document: Document, old: str, everywhere: bool) -> tuple[str, list[Match]]:
    text = document.text
    # A model cannot see line ends, so "every place" must not depend on them.
    for name, found in steps(text, old, line_ends_first=everywhere and "\n" in old and "\r" in text):
        matches = _all_apart(found) if everywhere else list(islice(found, MOST_PLACES + 1))
        if len(matches) > 1 and not everywhere:
            where = places(document.name, [_line_of(document, match) for match in matches])
            how = "" if name == "exactly" else f", {name}"
            raise Failed(
                f"Not edited: old_string matches {where}{how}.\n"
                "Add a neighbouring line to pick one, or set replace_all."
            )
        if matches:
            return name, matches
    raise Failed(
        f"Not edited: old_string is not in {document.name}. Copy it from what read shows."
        + why_missed(text, old)
    )


def _all_apart(found: Iterator[Match]) -> list[Match]:
    matches: list[Match] = []
    for seen, match in enumerate(found):
        if seen == _MOST_REPLACEMENTS:
            raise Failed(
                f"Not edited: old_string matches more than {seen:,} places. Use a command such as sed."
            )
        if not matches or match.start >= matches[-1].end:
            matches.append(match)
    return matches


def _fitted(document: Document, match: Match, old: str, new: str) -> str:
    if match.lacks_newline:
        new = new.replace("\r\n", "\n").removesuffix("\n")
    if match.reindent and any(match.reindent):
        lines = new.replace("\r\n", "\n").split("\n")
        kept = 0 if match.from_margin else 1
        moved = [match.reindent.line(line) for line in lines[kept:]]
        if None in moved:
            raise Failed(
                f"Not edited: old_string is indented further than {document.name} is, and new_string "
                "cannot be moved left as far. Use the file's own indentation."
            )
        new = "\n".join(lines[:kept] + [line or "" for line in moved])
    replaced = document.text[match.start : match.end]
    new = with_spaces_kept(new, old, replaced)
    if "\n" not in new:
        return new
    # A CR that the model spelled out is a character to it, and no line end.
    spells_cr = "\r" in (old + new).replace("\r\n", "")
    return with_line_ends(new, replaced, document.line_end_at(match.start), lone_cr_ends_line=not spells_cr)


def _line_of(document: Document, match: Match) -> int:
    text = document.text
    return text.count("\n" if "\n" in text else "\r", 0, match.start) + 1
