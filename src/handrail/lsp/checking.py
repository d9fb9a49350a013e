"""One round of diagnostics from one server, within a deadline."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import islice

from handrail.core.errors import Failed, HandrailError
from handrail.core.offload import offload
from handrail.core.paths import is_within
from handrail.core.view import WorkspaceView
from handrail.lsp.connection import understanding
from handrail.lsp.diagnostics import Diagnostic, of_file, of_project, parsed
from handrail.lsp.lifecycle import ServerLifecycle
from handrail.lsp.project import nearest_first
from handrail.lsp.server import LanguageServer

MOST_FILES = 20
"""How many changed files are opened for one check, and how many others."""
BRIEF_SECONDS = 0.2
"""The wait for a server that missed its last deadline."""

_MOST_SEARCHED = 300


class Occasion(Enum):
    BEFORE_A_CHANGE = auto()
    AFTER_A_CHANGE = auto()
    ON_REQUEST = auto()


@dataclass
class Findings:
    server: str
    files: dict[str, list[Diagnostic]] = field(default_factory=dict)
    """Only files that were checked, and that the agent may read."""
    whole: bool = False
    """Every other file was checked too, and is clean."""
    skipped: int = 0
    problem: str = ""
    """Why it is unfinished."""

    def of(self, path: str) -> list[Diagnostic] | None:
        return self.files.get(path, [] if self.whole else None)


def is_visible(view: WorkspaceView, path: str) -> bool:
    try:
        return view.may_read(path) and view.may_read(view.resolve(path).path)
    except (HandrailError, OSError):
        return False


class Check:
    """`paths` come first; one that does not exist only says where to look. `folder` bounds the rest."""

    _server: LanguageServer

    def __init__(
        self, lifecycle: ServerLifecycle, view: WorkspaceView, paths: Sequence[str], folder: str = ""
    ) -> None:
        self._lifecycle = lifecycle
        self._view = view
        self._paths = paths
        self._folder = folder or view.root
        self._findings = Findings(lifecycle.name)

    async def run(self, seconds: float, occasion: Occasion) -> Findings:
        lifecycle, deadline = self._lifecycle, time.monotonic() + seconds
        # A check before a change has less time and less to do, so it says nothing about the server's pace.
        telling = occasion is not Occasion.BEFORE_A_CHANGE
        for kind, work in (("files", self._check_files), ("rest", self._check_rest)):
            allowed = deadline - time.monotonic()
            if kind in lifecycle.lagging and occasion is not Occasion.ON_REQUEST:
                allowed = min(allowed, BRIEF_SECONDS if telling and not lifecycle.unresponsive else 0)
            if leftover := lifecycle.leftovers.pop(kind, None):
                leftover.cancel()
            task = lifecycle.spawn(self._timed(kind, work, telling))
            try:
                await asyncio.wait([task], timeout=max(allowed, 0))
            finally:
                if not task.done():
                    lifecycle.leftovers[kind] = task
            if not task.done() and telling:
                lifecycle.lagging.add(kind)
                lifecycle.doubt()
            if problem := self._problem(task):
                return replace(self._findings, files=dict(self._findings.files), problem=problem)
        return self._findings

    def _problem(self, task: asyncio.Task[None]) -> str:
        if not task.done() or task.cancelled():
            return f"{self._lifecycle.name} did not answer in time. Call diagnostics later, or lsp_restart."
        error = task.exception()
        return "" if error is None else str(error) or repr(error)

    async def _timed(self, kind: str, work: Callable[[], Awaitable[None]], telling: bool) -> None:
        """It goes on after the deadline, to learn whether the server is worth waiting for again."""
        began = time.monotonic()
        with understanding(self._lifecycle.name):
            await work()
        if telling and time.monotonic() - began < self._lifecycle.settings.wait:
            self._lifecycle.lagging.discard(kind)

    async def _check_files(self) -> None:
        server = self._server = await self._lifecycle.server()
        view = server.project.view
        existing = (path for path in self._paths if view.stat(view.resolve(path)))
        paths = list(islice(existing, MOST_FILES))
        for path in paths:
            await server.open_current(path)
        if paths:
            await self._check_each(paths)
        elif not server.pulls:
            # Whether a new server pulls shows only once it has a file.
            await self._check_each(self._others(server)[:1], optional=True)

    async def _check_rest(self) -> None:
        server, findings = self._server, self._findings
        if server.checks_project:
            for path, items in (await of_project(server)).items():
                if path not in findings.files and self._is_wanted(path):
                    file = server.documents.open.get(path)
                    findings.files[path] = parsed(items, file.source if file else None)
            findings.whole = True
            return
        others = await offload(lambda: self._others(server))
        chosen = others
        if len(others) > MOST_FILES:
            recent = list(reversed(server.documents.open))
            chosen = await offload(lambda: self._likeliest(server, others, recent))
        await self._check_each(chosen, optional=True)
        findings.skipped = sum(path not in findings.files for path in others)

    async def _check_each(self, paths: Sequence[str], *, optional: bool = False) -> None:
        server = self._server

        async def check(path: str) -> None:
            try:
                if is_visible(self._view, path):
                    self._findings.files[path] = parsed(*await of_file(server, path))
            except Failed:
                if not optional or server.connection.ended:
                    raise

        for outcome in await asyncio.gather(*map(check, paths), return_exceptions=True):
            if outcome:
                raise outcome

    def _is_wanted(self, path: str) -> bool:
        return is_within(path, self._folder) and is_visible(self._view, path)

    def _others(self, server: LanguageServer) -> list[str]:
        paths = [
            path
            for path in server.project.files(server.spec.extensions)
            if path not in self._findings.files
            and is_within(path, self._folder)
            and self._view.may_read(path)
        ]
        return nearest_first(paths, self._paths[0] if self._paths else self._folder)

    def _likeliest(self, server: LanguageServer, others: list[str], recent: list[str]) -> list[str]:
        """Those that seem to import what has changed, then those that were looked at lately."""
        words = [_import_name(path) for path in self._paths[:MOST_FILES]]
        searched = others[:_MOST_SEARCHED] if words and server.follows_imports else []
        importers = islice(server.project.mentioning(searched, words), MOST_FILES)
        ranked = [path for path, _ in importers] + list(filter(set(others).__contains__, recent))
        return list(dict.fromkeys(ranked if words else ranked + others))[:MOST_FILES]


def _import_name(path: str) -> str:
    """The word by which other files are likely to refer to this one."""
    folder, name = os.path.split(path)
    stem = name.partition(".")[0] or name
    return os.path.basename(folder) if stem in ("__init__", "index", "mod") else stem
