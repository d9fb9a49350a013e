"""Adds diagnostics to the result of a change. A check before it tells what it broke from the rest."""

import asyncio
import os
import time
from collections.abc import Iterator

from handrail.core.changes import ChangeSet, Copy, Link, MakeFolder, Move, Put, PutFrom, Remove, effects_of
from handrail.core.effects import Write
from handrail.core.offload import offload
from handrail.core.paths import is_within
from handrail.core.view import WorkspaceView
from handrail.lsp.checking import Check, Findings, Occasion
from handrail.lsp.known import extension_of
from handrail.lsp.lifecycle import ServerLifecycle
from handrail.lsp.pool import Pool
from handrail.lsp.project import Inbox
from handrail.lsp.report import AFTER_A_CHANGE, DiagnosticsReport

_SHARE_BEFORE = 0.35
"""The part of the wait that may go to finding servers, and again to learning what was wrong already."""
_SHARE_OF_CHECKS = 0.97
"""The rest of the wait is for writing the report."""


class ChangeReviewer:
    """Implements `Reviewer` for one agent. Changes run alone, so it has one in hand at a time."""

    def __init__(self, pool: Pool, view: WorkspaceView) -> None:
        self._pool = pool
        self._view = view
        self._begun: ChangeSet | None = None
        self._left = 0.0
        self._paths: dict[ServerLifecycle, list[str]] = {}
        self._findings: list[Findings] = []
        self._since: Inbox | None = None
        """What has happened since the findings, if they are complete."""

    async def before_change(self, changes: ChangeSet) -> None:
        of_trees = any(isinstance(change, Remove | Move | Copy) and change.contents for change in changes)
        paths: dict[ServerLifecycle, list[str]] = {}
        code = await offload(lambda: self._code_in(changes), slow=of_trees)
        began = time.monotonic()
        settled = await self._pool.look_for(map(extension_of, code), self._pool.settings.wait * _SHARE_BEFORE)
        serving = {extension: self._pool.serving(extension) for extension in settled}
        for path in code:
            for lifecycle in serving.get(extension_of(path), ()):
                paths.setdefault(lifecycle, []).append(path)
        if paths:
            await self._begin(paths, changes, self._pool.settings.wait - (time.monotonic() - began))
            self._begun = changes

    async def after_change(self, changes: ChangeSet) -> str:
        if changes is not self._begun:
            return ""
        self._begun = None
        project, before = self._pool.project, {found.server: found for found in self._findings}
        await self._check(self._left, Occasion.AFTER_A_CHANGE)
        if not any(found.problem for found in self._findings):
            self._since = project.listen()
        files: dict[str, list[str]] = {}
        for lifecycle, paths in self._paths.items():
            for path in filter(os.path.lexists, paths):
                files.setdefault(path, []).append(lifecycle.name)
        return DiagnosticsReport(project, self._findings, before).on_files(files, AFTER_A_CHANGE).text

    async def _begin(self, paths: dict[ServerLifecycle, list[str]], changes: ChangeSet, wait: float) -> None:
        began = time.monotonic()
        since, self._since = self._since, None
        if since:
            await self._pool.project.refresh()
        if not since or since.take() or paths != self._paths:
            self._paths = paths
            await self._check(wait * _SHARE_BEFORE, Occasion.BEFORE_A_CHANGE)
        for found in self._findings:
            _carry_over(found, changes)
        self._left = wait * _SHARE_OF_CHECKS - (time.monotonic() - began)

    async def _check(self, seconds: float, occasion: Occasion) -> None:
        checks = (Check(lifecycle, self._view, paths) for lifecycle, paths in self._paths.items())
        self._findings = await asyncio.gather(*(check.run(seconds, occasion) for check in checks))

    def _code_in(self, changes: ChangeSet) -> list[str]:
        extensions, view = self._pool.choices.extensions, self._view
        return [
            path
            for path in dict.fromkeys(_written(changes) if self._pool.settings.wait else ())
            if extension_of(path) in extensions and is_within(path, view.root) and view.may_read(path)
        ]


def _written(changes: ChangeSet) -> Iterator[str]:
    for change in changes:
        if not isinstance(change, MakeFolder | Link):
            yield from (effect.target.path for effect in effects_of(change) if isinstance(effect, Write))


def _carry_over(before: Findings, changes: ChangeSet) -> None:
    """A file that moves takes its old problems along, and a new file has none."""
    for change in changes:
        if isinstance(change, Move):
            source, target = change.source.path, change.target.path
            for path in [path for path in before.files if is_within(path, source)]:
                before.files[target + path[len(source) :]] = before.files.pop(path)
        elif isinstance(change, Put | PutFrom | Copy) and not os.path.lexists(change.target.real):
            before.files.setdefault(change.target.path, [])
