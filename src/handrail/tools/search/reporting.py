"""How many hits a search shows, and in what words."""

from collections.abc import Iterator

from handrail.core.errors import Invalid
from handrail.core.paths import tree_order
from handrail.core.result import Result
from handrail.core.settings import Limits
from handrail.core.wording import clipped
from handrail.tools.search.encodings import encoding_of
from handrail.tools.search.engines import COLUMNS
from handrail.tools.search.hits import HitRow, Hits
from handrail.tools.search.walking import Scope


def hit_limit(asked: int | None, limits: Limits) -> int:
    if asked and asked > limits.search_hits_most:
        raise Invalid(
            f"limit is {asked:,}, and can be {limits.search_hits_most:,} at most (limits.search_hits_most). "
            "Lower it, and narrow the search."
        )
    return asked or limits.search_hits


def cut_short(shown: int, total: int, limit: int, noun: str) -> list[str]:
    """The note for a list that is not whole, if it is not."""
    advice = (
        "No more fit in a result (limits.result_characters). Narrow the search."
        if shown < limit
        else "Narrow the search, or raise limit."
    )
    return [f"The first {shown:,} of {total:,} {noun}. {advice}"] * (shown < total)


def files_result(scope: Scope, hits: Hits, limit: int, notes: list[str], with_counts: bool) -> Result:
    paths = sorted(hits.counts, key=tree_order)[:limit]
    shown = scope.fitting(scope.shown(path) + f":{hits.counts[path]}" * with_counts for path in paths)
    notes += cut_short(len(shown), len(hits.counts), limit, "files")
    return _result(scope, hits, shown, notes)


def lines_result(scope: Scope, hits: Hits, limit: int, notes: list[str], context: int) -> Result:
    lines = list(_lines(scope, hits, limit, context))
    shown = scope.fitting(line for line, _ in lines)
    matches = sum(is_match for _, is_match in lines[: len(shown)])
    notes += cut_short(matches, sum(hits.counts.values()), limit, "matching lines")
    return _result(scope, hits, shown, notes)


def _result(scope: Scope, hits: Hits, shown: list[str], notes: list[str]) -> Result:
    text = "\n".join(shown) or "No matches."
    return scope.result(text, notes, matches=sum(hits.counts.values()), files=len(hits.counts))


def _lines(scope: Scope, hits: Hits, limit: int, context: int) -> Iterator[tuple[str, bool]]:
    """Each line of the result, and whether it is a match."""
    previous: tuple[str, int] | None = None
    for path in sorted(hits.counts, key=tree_order):
        if not limit:
            return
        rows = _first_rows(hits.rows.get(path, []), limit, context)
        limit -= sum(row.is_match for row in rows)
        name = scope.shown(path)
        for (number, is_match, _), text in zip(rows, _decoded(scope, path, rows), strict=True):
            if context and previous not in (None, (path, number - 1)):
                yield "--", False
            mark = ":" if is_match else "-"
            yield f"{name}{mark}{number}{mark}{clipped(text, COLUMNS)}", is_match
            previous = path, number


def _first_rows(rows: list[HitRow], limit: int, context: int) -> list[HitRow]:
    """Up to the last match to show, with the lines after it as its context."""
    matches = [row.number for row in rows if row.is_match][:limit]
    last = matches[-1] if matches else 0
    kept = (row for row in rows if row.number <= last + context)
    return [row._replace(is_match=False) if row.number > last else row for row in kept]


def _decoded(scope: Scope, path: str, rows: list[HitRow]) -> list[str]:
    try:
        return [row.text.decode() for row in rows]
    except UnicodeDecodeError:
        encoding = encoding_of(scope, path)
        return [row.text.decode(encoding.name, "replace") for row in rows]
