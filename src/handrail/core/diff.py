"""Unified diffs for people and models to read, in bounded time and size."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from handrail.core.cutting import start_of
from handrail.core.encodings import Encoding
from handrail.core.errors import Failed
from handrail.core.text import Document, split_lines
from handrail.core.wording import clipped, count, encodable, size

_CONTEXT = 3
_LONGEST_LINE = 2000
_MOST_LINES_ALIGNED = 200_000
_SMALL_GAP = 2500
"""Old lines times new lines. difflib is cubic at worst, so it gets only small stretches."""
_MOST_PAIRS_COMPARED = 500_000
_MOST_CHARACTERS_SPLIT = 8 * 1024 * 1024


class Difference(NamedTuple):
    """A range of old lines, and the range of new lines that takes its place."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def unified_diff(
    name: str,
    before: bytes | None,
    after: bytes | None,
    most: int = 200_000,
    encoding: Encoding | None = None,
) -> str:
    """None stands for no file. A diff of more than `most` characters is cut short, and says so."""
    if before == after:
        return ""
    old_name = "/dev/null" if before is None else f"a/{name.lstrip('/')}"
    new_name = "/dev/null" if after is None else f"b/{name.lstrip('/')}"
    try:
        old, new = Document(before or b"", name, encoding), Document(after or b"", name, encoding)
        if old.encoding.guessed and new.encoding.guessed and old.encoding.unit == new.encoding.unit == 1:
            # Two guesses may differ, which would show a change in lines that have none.
            new = Document(new.raw, name, old.encoding)
    except Failed:
        sizes = f"{size(len(before or b''))} before, {size(len(after or b''))} after"
        return encodable(f"Binary files {old_name} and {new_name} differ ({sizes})\n")
    shown = [f"--- {old_name}\n+++ {new_name}\n"]
    if before and after and old.text == new.text:
        shown.append(f"\\ Only the encoding differs: {old.encoding} before, {new.encoding} after\n")
    for line in _hunks(old.text, new.text):
        if (most := most - len(line)) < 0:
            shown.append("\\ The diff is cut short here: there are more changes\n")
            break
        shown.append(line)
    return encodable("".join(shown))


def differences(old: Sequence[str], new: Sequence[str]) -> list[Difference]:
    """Where the lines differ. Always right, though not always the shortest way to say it."""
    whole = _trimmed(old, new, Difference(0, len(old), 0, len(new)))
    budget = _MOST_PAIRS_COMPARED
    found: list[Difference] = []
    for gap in _between_unique_lines(old, new, whole):
        gap = _trimmed(old, new, gap)
        pairs = (gap.old_end - gap.old_start) * (gap.new_end - gap.new_start)
        if 1 < pairs <= min(_SMALL_GAP, budget):
            budget -= pairs
            found += _closely(old, new, gap)
        elif gap.old_start < gap.old_end or gap.new_start < gap.new_end:
            found.append(gap)
    return found


def _trimmed(old: Sequence[str], new: Sequence[str], gap: Difference) -> Difference:
    old_start, old_end, new_start, new_end = gap
    while old_start < old_end and new_start < new_end and old[old_start] == new[new_start]:
        old_start, new_start = old_start + 1, new_start + 1
    while old_start < old_end and new_start < new_end and old[old_end - 1] == new[new_end - 1]:
        old_end, new_end = old_end - 1, new_end - 1
    return Difference(old_start, old_end, new_start, new_end)


def _between_unique_lines(old: Sequence[str], new: Sequence[str], whole: Difference) -> Iterator[Difference]:
    """Patience diff: lines that occur once on each side, and in the same order, stay."""
    old_start, old_end, new_start, new_end = whole
    if 1 < old_end - old_start <= _MOST_LINES_ALIGNED and 1 < new_end - new_start <= _MOST_LINES_ALIGNED:
        in_old, in_new = Counter(old[old_start:old_end]), Counter(new[new_start:new_end])
        places = {new[j]: j for j in range(new_start, new_end) if in_new[new[j]] == 1 == in_old[new[j]]}
        for i, j in _rising([(i, places[old[i]]) for i in range(old_start, old_end) if old[i] in places]):
            if i > old_start or j > new_start:
                yield Difference(old_start, i, new_start, j)
            old_start, new_start = i + 1, j + 1
    yield Difference(old_start, old_end, new_start, new_end)


def _rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The longest run of pairs whose second members rise."""
    tops: list[int] = []
    depths = []
    for _, value in pairs:
        depth = bisect_left(tops, value)
        tops[depth : depth + 1] = [value]
        depths.append(depth)
    run: list[tuple[int, int]] = []
    for pair, depth in zip(reversed(pairs), reversed(depths), strict=True):
        if depth == len(tops) - len(run) - 1:
            run.append(pair)
    return run[::-1]


def _closely(old: Sequence[str], new: Sequence[str], gap: Difference) -> Iterator[Difference]:
    i, old_end, j, new_end = gap
    for tag, a, b, c, d in SequenceMatcher(None, old[i:old_end], new[j:new_end], False).get_opcodes():
        if tag != "equal":
            yield Difference(i + a, i + b, j + c, j + d)


def _hunks(old_text: str, new_text: str) -> Iterator[str]:
    skipped, old_text, new_text = _without_common_ends(old_text, new_text)
    old, new = (split_lines(start_of(text, _MOST_CHARACTERS_SPLIT)) for text in (old_text, new_text))
    for group in _grouped(differences(old, new)):
        lead = min(_CONTEXT, group[0].old_start)
        trail = min(_CONTEXT, len(old) - group[-1].old_end)
        old_range = _range(skipped + group[0].old_start - lead, skipped + group[-1].old_end + trail)
        new_range = _range(skipped + group[0].new_start - lead, skipped + group[-1].new_end + trail)
        yield f"@@ -{old_range} +{new_range} @@\n"
        position = group[0].old_start - lead
        for old_start, old_end, new_start, new_end in group:
            yield from _marked(" ", old[position:old_start])
            yield from _marked("-", old[old_start:old_end])
            yield from _marked("+", new[new_start:new_end])
            position = old_end
        yield from _marked(" ", old[position : position + trail])
    if (unseen := max(len(old_text), len(new_text)) - _MOST_CHARACTERS_SPLIT) > 0:
        yield f"\\ {count(unseen, 'more character')} were not compared\n"


def _without_common_ends(old: str, new: str) -> tuple[int, str, str]:
    """Drop the bulk of what long texts share at both ends, and say how many lines went from the front."""
    shorter, block = min(len(old), len(new)), 1 << 16
    start = tail = 0
    while start + block <= shorter and old[start : start + block] == new[start : start + block]:
        start += block
    while (
        start + tail + block <= shorter
        and old[-tail - block : -tail or None] == new[-tail - block : -tail or None]
    ):
        tail += block
    start = old.rfind("\n", 0, max(start - block, 0)) + 1
    feed = old.find("\n", len(old) - max(tail - block, 0))
    tail = len(old) - feed - 1 if feed >= 0 else 0
    return old.count("\n", 0, start), old[start : len(old) - tail], new[start : len(new) - tail]


def _grouped(found: list[Difference]) -> list[list[Difference]]:
    groups: list[list[Difference]] = []
    for difference in found:
        if groups and difference.old_start - groups[-1][-1].old_end <= 2 * _CONTEXT:
            groups[-1].append(difference)
        else:
            groups.append([difference])
    return groups


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + clipped(line.rstrip("\r\n"), _LONGEST_LINE) + "\n"
        if not line.endswith(("\n", "\r")):
            yield "\\ No newline at end of file\n"
