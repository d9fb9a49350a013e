"""Questions about a symbol: where it is named, and what a server needs to have open to answer."""

import asyncio
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from handrail.core.errors import Failed
from handrail.core.offload import offload
from handrail.core.paths import shown_from
from handrail.core.ports.code import Location, Spot
from handrail.core.view import WorkspaceView
from handrail.core.wording import clipped, count, listed, visible
from handrail.lsp.checking import is_visible
from handrail.lsp.diagnostics import of_file
from handrail.lsp.documents import MOST_OPEN
from handrail.lsp.framing import Json
from handrail.lsp.positions import Source, path_of, uri_of
from handrail.lsp.project import ProjectFiles, nearest_first
from handrail.lsp.server import LanguageServer

_MOST_SEARCHED = 5000
_FIRST_WORD_SECONDS = 2


def ensure_line(source: Source, line: int) -> None:
    if line > max(len(source.lines), 1):
        raise Failed(f"{source.document.name} has only {count(len(source.lines), 'line')}. Read it again.")


def position_of(source: Source, spot: Spot) -> Json:
    ensure_line(source, spot.line)
    pattern = _as_a_word(spot.symbol)
    line = source.line(spot.line - 1)
    matches = list(pattern.finditer(line))
    if len(matches) >= spot.occurrence:
        # In `os.path.join`, the last name is the one that is meant.
        last_name = re.search(r"[\w$]+(?=\W*$)", spot.symbol)
        column = matches[spot.occurrence - 1].start() + (last_name.start() if last_name else 0)
        return source.position(spot.line - 1, column)
    where = f"line {spot.line} of {source.document.name}"
    if matches:
        raise Failed(f"`{spot.symbol}` is on {where} only {count(len(matches), 'time')}. Lower occurrence.")
    others = [number for number, text in enumerate(source.lines, 1) if pattern.search(text)]
    near = sorted(sorted(others, key=lambda number: abs(number - spot.line))[:5])
    lines = f"line{'s' * (len(near) > 1)} {listed(list(map(str, near)))}"
    advice = f"It is on {lines}." if near else "Look for it with grep."
    raise Failed(f"`{spot.symbol}` is not on {where}, which reads `{_quoted(line)}`. {advice}")


async def ask_about(server: LanguageServer, method: str, spot: Spot, params: Json) -> Any:
    path = spot.target.path
    position = position_of((await server.open_current(path)).source, spot)
    if not server.pulls:
        # By its first word on the file, a new server has shown whether it pulls or pushes.
        with suppress(TimeoutError):
            await asyncio.wait_for(of_file(server, path), _FIRST_WORD_SECONDS)
    if method != "textDocument/definition" or not server.pulls:
        await _open_users(server, spot)
        await server.open(path)
    about = {"textDocument": {"uri": uri_of(path)}, "position": position}
    return await server.connection.request(method, about | params)


def files_naming(
    project: ProjectFiles, extensions: Collection[str], spot: Spot
) -> Iterator[tuple[str, Source]]:
    """The files of these types that have the word, whatever it means there."""
    name = (re.findall(r"[\w$]+", spot.symbol) or [spot.symbol])[-1]
    paths = nearest_first(project.files(extensions), spot.target.path)[:_MOST_SEARCHED]
    word = _as_a_word(name)
    return ((path, source) for path, source in project.mentioning(paths, [name]) if word.search(source.text))


async def _open_users(server: LanguageServer, spot: Spot) -> None:
    """Open the files that name the symbol, where the server might miss or misread them on disk."""
    knows_all = server.checks_project

    def search() -> list[str]:
        naming = files_naming(server.project, server.spec.extensions, spot)
        needed = (path for path, source in naming if not (knows_all and source.is_plain))
        return list(islice(needed, MOST_OPEN - 1))

    paths = await offload(search)
    for path in paths:
        await server.open(path)
    if not server.pulls and server.versions_pushes:
        # Its report on a file is the only sign that it has indexed it.
        await asyncio.gather(*(of_file(server, path) for path in paths))


def locations(project: ProjectFiles, view: WorkspaceView, reply: Any) -> list[Location]:
    """From any of the forms of the reply. What the agent may not read is left out."""
    found: Sequence[Json] = [reply] if isinstance(reply, dict) else reply or ()
    source_of = cache(lambda path: project.source_or_none(path) if is_visible(view, path) else None)
    places = set()
    for each in found:
        path = path_of(each.get("targetUri") or each["uri"])
        start = (each.get("targetSelectionRange") or each["range"])["start"]
        if path and (source := source_of(path)):
            index = start["line"]
            column = source.column(index, start["character"])
            shown = visible(shown_from(view.root, path))
            places.add(Location(shown, index + 1, column + 1, _quoted(source.line(index))))
    return sorted(places)


def _as_a_word(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")


def _quoted(line: str) -> str:
    return visible(clipped(line.strip(), 200))
