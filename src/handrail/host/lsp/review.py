"""Adds diagnostics to the result of a change."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from handrail.core.changes import ChangeSet, Copy, Link, MakeFolder, Move, Put, PutFrom, effects_of
from handrail.core.effects import Write
from handrail.core.paths import is_within
from handrail.core.ports.files import WorkspaceView
from handrail.host.lsp.pool import Pool

if TYPE_CHECKING:
    from handrail.host.lsp.checking import Findings
    from handrail.host.lsp.slot import Slot

_SHARE_BEFORE = 0.5
"""The part of the wait that may go to learning what was wrong already."""
_MARGIN = 0.97
"""The rest of the wait is for writing the report."""


class ChangeReviewer:
    """Implements `Reviewer` for one agent. Changes run alone, so it has one in hand at a time."""

    def __init__(self, pool: Pool, view: WorkspaceView) -> None:
        self._pool = pool
        self._view = view
        self._paths: dict[Slot, list[str]] = {}
        self._before: dict[str, Findings] = {}
        self._left = 0.0

    async def before_change(self, changes: ChangeSet) -> None:
        self._paths, self._before = {}, {}
        began, wait = time.monotonic(), self._pool.settings.wait
        for path in dict.fromkeys(_written(changes) if wait else ()):
            if is_within(path, self._view.root) and (slots := self._pool.serving(path)):
                for slot in slots if self._view.may_read(path) else ():
                    self._paths.setdefault(slot, []).append(path)
        if not self._paths:
            return
        for found in await self._check(wait * _SHARE_BEFORE, last_chance=False):
            _carry_over(found, changes)
            self._before[found.server] = found
        self._left = wait * _MARGIN - (time.monotonic() - began)

    async def after_change(self, changes: ChangeSet) -> str:
        if not self._paths:
            return ""
        from handrail.host.lsp.report import AFTER_A_CHANGE, Report

        findings = await self._check(self._left, last_chance=True)
        files: dict[str, list[str]] = {}
        for slot, paths in self._paths.items():
            for path in filter(os.path.lexists, paths):
                files.setdefault(path, []).append(slot.name)
        return Report(self._pool.project, findings, self._before).on_files(files, AFTER_A_CHANGE).text

    async def _check(self, seconds: float, *, last_chance: bool) -> list[Findings]:
        from handrail.host.lsp.checking import Check

        checks = (Check(slot, self._view, paths) for slot, paths in self._paths.items())
        return await asyncio.gather(*(check.run(seconds, last_chance=last_chance) for check in checks))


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
