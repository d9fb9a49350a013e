"""Finds the files whose lines end in a lone CR. To ripgrep each is one line, so they are searched apart."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from handrail.core.encodings import decode
from handrail.core.errors import Invalid
from handrail.core.offload import offload
from handrail.core.paths import join
from handrail.tools.search.engines import KEPT_COLUMNS, Ripgrep, SearchQuery, Site, both
from handrail.tools.search.hits import Collector, HitRow, Hits
from handrail.tools.search.matcher import SAMPLE
from handrail.tools.search.walking import Scope

_TOKEN = re.compile(r"\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]|\\[pP]\{[^}]*\}|\\.|[$^]")
_FIRST_LOOK = 4096
_QUICK_FILES = 8
_MOST_LOOKED_AT = 200
"""For more files than this, another run of ripgrep is quicker than to open each."""


async def beside_ripgrep(
    site: Site, query: SearchQuery, limit: int, search: Callable[[], Awaitable[Hits]]
) -> tuple[Hits, list[str]]:
    """The hits of a search of a folder, and the files that it may have got wrong."""
    ripgrep, scope = site.ripgrep, site.scope
    if ripgrep is None:
        return await search(), []
    if _anchors(query):
        if hits := await _in_one_run(site, ripgrep, query, limit):
            return hits, []
        hits, suspects = await both(search(), _with_inner_returns(site, ripgrep))
    else:
        hits = await search()
        suspects = await offload(lambda: _found_in_one_line(hits), slow=len(hits.counts) > _MOST_LOOKED_AT)
        if len(suspects) > _MOST_LOOKED_AT:
            suspects = await _with_inner_returns(site, ripgrep)

    def confirmed() -> list[str]:
        return [path for path in suspects if scope.seconds_left and has_lone_line_ends(scope, path)]

    return hits, await offload(confirmed, slow=len(suspects) > _QUICK_FILES)


async def _in_one_run(site: Site, ripgrep: Ripgrep, query: SearchQuery, limit: int) -> Hits | None:
    """Lets `^` fit after a CR too. If no line that is found has one, these are the pattern's own hits."""
    if query.counting or _anchors(query) != {"^"}:
        return None
    pattern = _TOKEN.sub(lambda token: r"(?:^|\r)" if token[0] == "^" else token[0], query.pattern)
    try:
        hits = await Collector(site, ripgrep).hits(replace(query, pattern=pattern), limit)
    except Invalid:
        return None

    def shows_none() -> bool:
        rows = [row for rows in hits.rows.values() for row in rows if row.is_match]
        return len(rows) == sum(hits.counts.values()) and not any(map(_may_hold_return, rows))

    is_sure = await offload(shows_none, slow=sum(hits.counts.values()) > _MOST_LOOKED_AT)
    return hits if is_sure or not await _with_inner_returns(site, ripgrep) else None


def _may_hold_return(row: HitRow) -> bool:
    return b"\r" in row.text or len(row.text) > KEPT_COLUMNS


def _anchors(query: SearchQuery) -> set[str]:
    """Without any, a pattern that fits a line fits the whole file too, which is then among the hits."""
    return (
        set()
        if query.literal
        else {"^", "$", r"\A", r"\z", r"\Z"}.intersection(_TOKEN.findall(query.pattern))
    )


async def _with_inner_returns(site: Site, ripgrep: Ripgrep) -> list[str]:
    return list(await Collector(site, ripgrep).counts(SearchQuery(r"(?-u)\r.", most=1)))


def _found_in_one_line(hits: Hits) -> list[str]:
    def may_be_whole(path: str) -> bool:
        rows = hits.rows.get(path)
        return not rows or (rows[-1].number == 1 and _may_hold_return(rows[0]))

    return [path for path, lines in hits.counts.items() if lines == 1 and may_be_whole(path)]


def has_lone_line_ends(scope: Scope, path: str) -> bool:
    for most in (_FIRST_LOOK, SAMPLE):
        head = decode(scope.view.peek(scope.top, join(scope.top.path, path), most), "latin-1")
        if "\n" in head:
            return False
    return "\r" in head
