"""Finds the files whose lines end in a lone CR. To ripgrep each is one line, so the matcher takes them."""

import re
from collections.abc import Awaitable

from handrail.core.encodings import decode
from handrail.core.offload import offload
from handrail.core.paths import join
from handrail.tools.search.engines import COLUMNS, Ripgrep, SearchQuery, Site, both
from handrail.tools.search.hits import Collector, Hits
from handrail.tools.search.matcher import SAMPLE
from handrail.tools.search.walking import Scope

_FIRST_LOOK = 4096
_QUICK_FILES = 8
_MOST_LOOKED_AT = 200
"""For more files than this, another run of ripgrep is quicker than to open each."""


async def beside_ripgrep(site: Site, query: SearchQuery, search: Awaitable[Hits]) -> tuple[Hits, list[str]]:
    """The hits of a search of a folder, and the files that it may have got wrong."""
    ripgrep, scope = Ripgrep.find(site), site.scope
    if ripgrep is None:
        return await search, []
    if _is_anchored(query):
        hits, suspects = await both(search, _with_inner_returns(site, ripgrep))
    else:
        hits = await search
        suspects = _found_in_one_line(hits)
        if len(suspects) > _MOST_LOOKED_AT:
            suspects = sorted({*suspects} & {*await _with_inner_returns(site, ripgrep)})

    def confirmed() -> list[str]:
        return [path for path in suspects if scope.seconds_left and has_lone_line_ends(scope, path)]

    return hits, await offload(confirmed, slow=len(suspects) > _QUICK_FILES)


def _is_anchored(query: SearchQuery) -> bool:
    """Any other pattern that fits a line fits the whole file too, which is then among the hits."""
    tokens = () if query.literal else re.findall(r"\[\^?\]?(?:\\.|[^\]\\])*\]|\\.|[$^]", query.pattern)
    return not {"^", "$", r"\A", r"\z", r"\Z"}.isdisjoint(tokens)


async def _with_inner_returns(site: Site, ripgrep: Ripgrep) -> list[str]:
    counts = await Collector(site, ripgrep).counts(SearchQuery(r"(?-u)\r.", most=2))
    return [path for path, lines in counts.items() if lines == 1]


def _found_in_one_line(hits: Hits) -> list[str]:
    def may_be_whole(path: str) -> bool:
        rows = hits.rows.get(path)
        return not rows or (rows[-1].number == 1 and (b"\r" in rows[0].text or len(rows[0].text) > COLUMNS))

    return [path for path, lines in hits.counts.items() if lines == 1 and may_be_whole(path)]


def has_lone_line_ends(scope: Scope, path: str) -> bool:
    for most in (_FIRST_LOOK, SAMPLE):
        head = decode(scope.view.peek(scope.top, join(scope.top.path, path), most), "latin-1")
        if "\n" in head:
            return False
    return "\r" in head
