"""How many hits a search shows, and in what words."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from handrail.core.errors import Invalid
from handrail.core.paths import tree_order
from handrail.core.result import Result
from handrail.core.settings import Limits
from handrail.core.wording import clipped
from handrail.tools.search.encodings import encoding_of
from handrail.tools.search.engines import COLUMNS
from handrail.tools.search.hits import HitRow, Hits
from handrail.tools.search.walking import Scope


class Part(NamedTuple):
    """Which matches or files to show, and how many lines around a match."""

    offset: int
    limit: int
    before: int
    after: int

    @property
    def end(self) -> int:
        return self.offset + self.limit


def hit_limit(asked: int | None, limits: Limits) -> int:
    if asked and asked > limits.search_hits_most:
        raise Invalid(
            f"limit is {asked:,}, and can be {limits.search_hits_most:,} at most (limits.search_hits_most). "
            "Lower it, and narrow the search."
        )
    return asked or limits.search_hits


def cut_short(shown: int, total: int, limit: int, noun: str, offset: int = 0) -> list[str]:
    """The note for a list that is not whole, if it is not."""
    advice = (
        "No more fit in a result (limits.result_characters). Narrow the search."
        if shown < limit
        else "Narrow the search, or raise limit."
    )
    if offset and total:
        counted = f"{shown:,} of {total:,} {noun}, after the first {min(offset, total):,}."
        return [f"{counted} {advice}" if offset + shown < total else counted]
    return [f"The first {shown:,} of {total:,} {noun}. {advice}"] * (shown < total)


def files_result(scope: Scope, hits: Hits, part: Part, notes: list[str], with_counts: bool) -> Result:
    paths = sorted(hits.counts, key=tree_order)[part.offset : part.end]
    shown = scope.fitting(scope.shown(path) + f":{hits.counts[path]}" * with_counts for path in paths)
    notes += cut_short(len(shown), len(hits.counts), part.limit, "files", part.offset)
    return _result(scope, hits, shown, notes)


def lines_result(scope: Scope, hits: Hits, part: Part, notes: list[str]) -> Result:
    lines = list(_lines(scope, hits, part))
    shown = scope.fitting(line for line, _ in lines)
    matches = sum(is_match for _, is_match in lines[: len(shown)])
    notes += cut_short(matches, sum(hits.counts.values()), part.limit, "matching lines", part.offset)
    return _result(scope, hits, shown, notes)


def _result(scope: Scope, hits: Hits, shown: list[str], notes: list[str]) -> Result:
    text = "\n".join(shown) or ("No more matches." if hits.counts else "No matches.")
    return scope.result(text, notes, matches=sum(hits.counts.values()), files=len(hits.counts))


def _lines(scope: Scope, hits: Hits, part: Part) -> Iterator[tuple[str, bool]]:
    """Each line of the result, and whether it is a match."""
    previous: tuple[str, int] | None = None
    offset, limit, context = part.offset, part.limit, part.before or part.after
    for path in sorted(hits.counts, key=tree_order):
        if not limit:
            return
        rows = _chosen_rows(hits.rows.get(path, []), part._replace(offset=offset, limit=limit))
        offset = max(offset - hits.counts[path], 0)
        limit -= sum(row.is_match for row in rows)
        name = scope.shown(path)
        for (number, is_match, _), text in zip(rows, _decoded(scope, path, rows), strict=True):
            if context and previous not in (None, (path, number - 1)):
                yield "--", False
            mark = ":" if is_match else "-"
            yield f"{name}{mark}{number}{mark}{clipped(text, COLUMNS)}", is_match
            previous = path, number


def _chosen_rows(rows: list[HitRow], part: Part) -> list[HitRow]:
    """The matches to show, with the lines around them. Any other match among those is mere context."""
    matches = [row.number for row in rows if row.is_match][part.offset : part.end]

    def is_near(number: int) -> bool:
        nearest = bisect_left(matches, number - part.after)
        return nearest < len(matches) and matches[nearest] <= number + part.before

    near = (row for row in rows if is_near(row.number))
    return [row if matches[0] <= row.number <= matches[-1] else row._replace(is_match=False) for row in near]


def _decoded(scope: Scope, path: str, rows: list[HitRow]) -> list[str]:
    try:
        return [row.text.decode() for row in rows]
    except UnicodeDecodeError:
        encoding = encoding_of(scope, path)
        return [row.text.decode(encoding.name, "replace") for row in rows]
