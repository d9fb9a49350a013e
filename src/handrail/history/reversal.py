"""An undo or a redo, from its approval to its result."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from handrail.core.context import Context
from handrail.core.effects import Write
from handrail.core.ports.history import MayRead, StepKind
from handrail.core.result import Result
from handrail.core.wording import listed
from handrail.files.committer.transaction import Transaction
from handrail.history.committing import transact
from handrail.history.conflicts import ReversalComparison
from handrail.history.diffs import describe
from handrail.history.log import DraftStep
from handrail.history.names import shown
from handrail.history.recorder import Recorder
from handrail.history.restoring import Restorer
from handrail.history.storage import Storage

_MOST_NAMES = 20


@dataclass
class PlannedReversal:
    """Implements `Reversal`. `check` raises if the steps have been reversed by someone else meanwhile."""

    storage: Storage
    draft: DraftStep
    summary: str
    comparison: ReversalComparison
    check: Callable[[], None]

    @property
    def title(self) -> str:
        return self.draft.title

    @cached_property
    def writes(self) -> tuple[Write, ...]:
        target = self.storage.names.target
        return tuple(
            Write(target(key), "create" if not current else "modify" if wanted else "delete")
            for key, (current, wanted) in sorted(self.comparison.edits.items())
        )

    def diff(self, may_read: MayRead) -> str:
        with self.storage:
            return describe(self.storage.archive, self.comparison.edits, may_read)

    def apply(self, context: Context) -> Result:
        for write in self.writes:
            context.ensure(write)
        self.draft.call_id = context.call_id
        step, changed, notes = transact(self.storage, self.draft, self._restore)
        what = f"Changed: {listed(changed, _MOST_NAMES)}." if changed else "No file had to change."
        result = Result(f"{self.summary}\n{what}", {"step": step, "changed": list(changed)})
        return result.extended(*self._remarks(step), *notes)

    def _restore(self, transaction: Transaction, recorder: Recorder) -> list[str]:
        self.check()
        if any(edit.after for edit in self.comparison.edits.values()):
            os.makedirs(self.storage.names.workspace, exist_ok=True)
        Restorer(self.storage.archive, transaction, recorder, self.comparison.edits).run()
        return []

    def _remarks(self, step: int | None) -> list[str]:
        remarks = []
        if forced := listed(sorted(map(shown, self.comparison.conflicts)), _MOST_NAMES):
            way_back = "redo" if self.draft.kind is StepKind.UNDO else f"undo with step {step}"
            remarks.append(f"Overwritten by force: {forced}. To get that back, {way_back}.")
        left = self.comparison.left
        if tops := sorted(f"{shown(key)}/" for key in left if key.rpartition("/")[0] not in left):
            remarks.append(f"Left in place, for holding what undo does not cover: {listed(tops)}.")
        return remarks
