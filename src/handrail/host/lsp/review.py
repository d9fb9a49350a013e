"""Adds diagnostics to the result of a change, if a server covers one of its files."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from handrail.core.changes import ChangeSet, Link, MakeFolder, effects_of
from handrail.core.effects import Write
from handrail.core.paths import is_within
from handrail.core.ports.files import WorkspaceView
from handrail.host.lsp.pool import Pool

if TYPE_CHECKING:
    from handrail.host.lsp.comparing import Comparison
    from handrail.host.lsp.slot import Slot


class ChangeReviewer:
    """Implements `Reviewer` for one agent."""

    def __init__(self, pool: Pool, view: WorkspaceView) -> None:
        self._pool = pool
        self._view = view
        self._begun: ChangeSet | None = None

    @cached_property
    def _comparison(self) -> Comparison:
        from handrail.host.lsp.comparing import Comparison

        return Comparison(self._pool.project, self._view, self._pool.settings.wait)

    async def before_change(self, changes: ChangeSet) -> None:
        paths: dict[Slot, list[str]] = {}
        for path in dict.fromkeys(_written(changes) if self._pool.settings.wait else ()):
            slots = self._pool.serving(path)
            if slots and is_within(path, self._view.root) and self._view.may_read(path):
                for slot in slots:
                    paths.setdefault(slot, []).append(path)
        if paths:
            await self._comparison.begin(paths, changes)
            self._begun = changes

    async def after_change(self, changes: ChangeSet) -> str:
        if changes is not self._begun:
            return ""
        self._begun = None
        return await self._comparison.finish()


def _written(changes: ChangeSet) -> Iterator[str]:
    for change in changes:
        if not isinstance(change, MakeFolder | Link):
            yield from (effect.target.path for effect in effects_of(change) if isinstance(effect, Write))
