"""Checks before and after one agent's changes, so that what they broke can be told from the rest."""

import asyncio
import os
import time
from collections.abc import Mapping

from handrail.core.changes import ChangeSet, Copy, Move, Put, PutFrom
from handrail.core.paths import is_within
from handrail.core.view import WorkspaceView
from handrail.lsp.checking import Check, Findings, Occasion
from handrail.lsp.lifecycle import ServerLifecycle
from handrail.lsp.project import Inbox, ProjectFiles
from handrail.lsp.report import AFTER_A_CHANGE, DiagnosticsReport

_SHARE_BEFORE = 0.35
"""The part of the wait that may go to learning what was wrong already."""
_SHARE_OF_CHECKS = 0.97
"""The rest of the wait is for writing the report."""


class DiagnosticsComparison:
    """Changes run alone, so it has one in hand at a time."""

    def __init__(self, project: ProjectFiles, view: WorkspaceView, wait: float) -> None:
        self._project = project
        self._view = view
        self._wait = wait
        self._left = wait
        self._paths: Mapping[ServerLifecycle, list[str]] = {}
        self._findings: list[Findings] = []
        self._since: Inbox | None = None
        """What has happened since the findings, if they are complete."""

    async def begin(self, paths: Mapping[ServerLifecycle, list[str]], changes: ChangeSet) -> None:
        began = time.monotonic()
        since, self._since = self._since, None
        if since:
            await self._project.refresh()
        if not since or since.take() or paths != self._paths:
            self._paths = paths
            await self._check(self._wait * _SHARE_BEFORE, Occasion.BEFORE_A_CHANGE)
        for found in self._findings:
            _carry_over(found, changes)
        self._left = self._wait * _SHARE_OF_CHECKS - (time.monotonic() - began)

    async def finish(self) -> str:
        before = {found.server: found for found in self._findings}
        await self._check(self._left, Occasion.AFTER_A_CHANGE)
        if not any(found.problem for found in self._findings):
            self._since = self._project.listen()
        files: dict[str, list[str]] = {}
        for lifecycle, paths in self._paths.items():
            for path in filter(os.path.lexists, paths):
                files.setdefault(path, []).append(lifecycle.name)
        return DiagnosticsReport(self._project, self._findings, before).on_files(files, AFTER_A_CHANGE).text

    async def _check(self, seconds: float, occasion: Occasion) -> None:
        checks = (Check(lifecycle, self._view, paths) for lifecycle, paths in self._paths.items())
        self._findings = await asyncio.gather(*(check.run(seconds, occasion) for check in checks))


def _carry_over(before: Findings, changes: ChangeSet) -> None:
    """A file that moves takes its old problems along, and a new file has none."""
    for change in changes:
        if isinstance(change, Move):
            source, target = change.source.path, change.target.path
            for path in [path for path in before.files if is_within(path, source)]:
                before.files[target + path[len(source) :]] = before.files.pop(path)
        elif isinstance(change, Put | PutFrom | Copy) and not os.path.lexists(change.target.real):
            before.files.setdefault(change.target.path, [])
