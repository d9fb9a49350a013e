"""Gets the hits of a search from an engine: in order, the first so many, and only from visible files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, TypeVar

from handrail.core.errors import Failed, Invalid
from handrail.core.offload import offload
from handrail.core.paths import tree_order
from handrail.core.ports.programs import Finished
from handrail.core.wording import clipped
from handrail.tools.search.engines import Engine, SearchQuery, Site

T = TypeVar("T")

_QUICK_OUTPUT = 4 * 1024
_ONE_PASS_BYTES = 512 * 1024
_MOST_BYTES = 32 * 1024 * 1024
_ROW = re.compile(rb"([^\0]+?)(?:\0(\d+)([:-])([^\n]*)|: WARNING: stopped searching binary file[^\n]*)\n")
_COUNT = re.compile(rb"([^\0]+)\0(\d+)\r?\n")
_UNREADABLE = re.compile(rb"^(?:rg: )?(.+?): [^:\n]*\(os error \d+\)$", re.MULTILINE)


class HitRow(NamedTuple):
    number: int
    is_match: bool
    text: bytes


@dataclass(frozen=True)
class Hits:
    counts: dict[str, int]
    """The matching lines of every file that has one."""
    rows: dict[str, list[HitRow]]
    """The lines themselves, for the first files at least."""


async def _parsed(parse: Callable[[bytes], T], finished: Finished) -> T:
    return await offload(lambda: parse(finished.stdout), slow=len(finished.stdout) > _QUICK_OUTPUT)


class Collector:
    def __init__(self, site: Site, engine: Engine, files: Sequence[str] | None = None) -> None:
        self._site = site
        self._engine = engine
        self._files = files
        self._wanted = cache(self._is_wanted)

    async def hits(self, query: SearchQuery, limit: int) -> Hits:
        """Few hits take one pass. Many are counted first, since an engine's order is not to be relied on."""
        if not query.counting:
            finished = await self._search(query, self._files, _ONE_PASS_BYTES)
            if not finished.truncated:
                rows = await _parsed(self._rows, finished)
                return Hits({path: sum(row.is_match for row in rows[path]) for path in rows}, rows)
        counts = await self.counts(query)
        first, covered = [], 0
        for path in () if query.counting else await offload(lambda: sorted(counts, key=tree_order)):
            if covered < limit:
                first.append(path)
                covered += counts[path]
        if not first:
            return Hits(counts, {})
        finished = await self._search(replace(query, most=limit), first, _MOST_BYTES)
        return Hits(counts, await _parsed(self._rows, finished))

    async def counts(self, query: SearchQuery) -> dict[str, int]:
        finished = await self._search(replace(query, counting=True, context=0), self._files, _MOST_BYTES)
        if finished.truncated:
            raise Failed("Too many files match to put them in order. Narrow the path or the pattern.")
        return await _parsed(self._counts, finished)

    def _counts(self, output: bytes) -> dict[str, int]:
        found = ((self._site.relative(row[1]), int(row[2])) for row in _COUNT.finditer(output))
        return {path: number for path, number in found if self._wanted(path)}

    def _rows(self, output: bytes) -> dict[str, list[HitRow]]:
        by_file: dict[bytes, dict[int, HitRow]] = {}  # Two runs of ripgrep may both have searched a file.
        position = 0
        while found := _ROW.match(output, position):
            position = found.end()
            if found[2]:
                row = HitRow(int(found[2]), found[3] == b":", found[4].removesuffix(b"\r"))
                by_file.setdefault(found[1], {})[row.number] = row
            else:
                by_file.pop(found[1], None)
        named = ((self._site.relative(path), list(rows.values())) for path, rows in by_file.items())
        return {path: rows for path, rows in named if self._wanted(path)}

    def _is_wanted(self, path: str) -> bool:
        # A hidden file that matches is dropped without a trace. To count it would tell that it matches.
        scope = self._site.scope
        return not path or (
            self._site.selects(path) and not scope.first_hidden(path) and not scope.is_ignored(path)
        )

    async def _search(self, query: SearchQuery, files: Sequence[str] | None, max_output: int) -> Finished:
        finished = await self._engine.search(query, files, max_output)
        unreadable = _UNREADABLE.findall(finished.stderr)
        for path in map(self._site.relative, unreadable):
            if not (path and self._site.scope.withhold(path)):
                self._site.scope.unreadable.add(path)
        stopped = finished.timed_out or finished.truncated
        if finished.code in (0, 1) and not finished.stderr.startswith(b"Traceback"):
            return finished
        if stopped or (finished.code == 2 and (unreadable or b"No files were searched" in finished.stderr)):
            return finished
        problem = clipped(finished.stderr.decode(errors="replace").strip(), 500)
        if finished.code == 2:
            raise Invalid(
                f"The pattern cannot be used: {problem}\nMend it, or set literal to search for it as text."
            )
        last_line = problem.rpartition("\n")[2]
        raise Failed(
            f"The search program ended with code {finished.code}: {last_line}\nTry a narrower search."
        )
