"""Adds diagnostics to the result of a change, if a server covers one of its files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, cached_property

from handrail.core.changes import ChangeSet, Copy, Link, MakeFolder, Move, Remove, effects_of
from handrail.core.effects import Write
from handrail.core.offload import offload
from handrail.core.paths import is_within
from handrail.core.view import WorkspaceView
from handrail.lsp.comparing import DiagnosticsComparison
from handrail.lsp.known import extension_of
from handrail.lsp.lifecycle import ServerLifecycle
from handrail.lsp.pool import Pool


class ChangeReviewer:
    """Implements `Reviewer` for one agent."""

    def __init__(self, pool: Pool, view: WorkspaceView) -> None:
        self._pool = pool
        self._view = view
        self._begun: ChangeSet | None = None

    @cached_property
    def _comparison(self) -> DiagnosticsComparison:
        return DiagnosticsComparison(self._pool.project, self._view, self._pool.settings.wait)

    async def before_change(self, changes: ChangeSet) -> None:
        of_trees = any(isinstance(change, Remove | Move | Copy) and change.contents for change in changes)
        paths: dict[ServerLifecycle, list[str]] = {}
        serving = cache(self._pool.serving)
        for path in await offload(lambda: self._code_in(changes), slow=of_trees):
            for lifecycle in serving(extension_of(path)):
                paths.setdefault(lifecycle, []).append(path)
        if paths:
            await self._comparison.begin(paths, changes)
            self._begun = changes

    async def after_change(self, changes: ChangeSet) -> str:
        if changes is not self._begun:
            return ""
        self._begun = None
        return await self._comparison.finish()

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
