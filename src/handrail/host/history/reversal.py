"""An undo or a redo, from its approval to its result."""

import os
from collections.abc import Callable
from functools import cached_property

from handrail.core.context import Context
from handrail.core.effects import Write
from handrail.core.places import Places
from handrail.core.ports.history import MayRead, StepKind
from handrail.core.result import Result
from handrail.core.wording import listed
from handrail.host.committer.transaction import Transaction
from handrail.host.history import git
from handrail.host.history.committing import transact
from handrail.host.history.conflicts import Comparison
from handrail.host.history.diffs import describe
from handrail.host.history.log import Draft
from handrail.host.history.names import shown
from handrail.host.history.restoring import Restorer
from handrail.host.history.vault import Vault
from handrail.host.history.witness import Witness
from handrail.policy.protected import is_protected

_MOST_NAMES = 20


class PlannedReversal:
    """Implements `Reversal`. `check` raises if the steps have been reversed by someone else meanwhile."""

    def __init__(
        self, vault: Vault, draft: Draft, summary: str, comparison: Comparison, check: Callable[[], None]
    ) -> None:
        self._vault = vault
        self._draft = draft
        self._summary = summary
        self._comparison = comparison
        self._edits = comparison.edits
        self._check = check

    @property
    def title(self) -> str:
        return self._draft.title

    @cached_property
    def writes(self) -> tuple[Write, ...]:
        target = self._vault.names.target
        return tuple(
            Write(target(key), "create" if not current else "modify" if wanted else "delete")
            for key, (current, wanted) in sorted(self._edits.items())
            if not self._goes_with_its_repository(key)
        )

    def diff(self, may_read: MayRead) -> str:
        with self._vault:
            return describe(self._vault.archive, self._edits, may_read)

    def apply(self, context: Context) -> Result:
        for write in self.writes:
            context.ensure(write)
        self._draft.call_id = context.call_id
        step, changed, notes = transact(self._vault, self._draft, self._restore)
        what = f"Changed: {listed(changed, _MOST_NAMES)}." if changed else "No file had to change."
        result = Result(f"{self._summary}\n{what}", {"step": step, "changed": list(changed)})
        return result.extended(*self._remarks(step), *notes)

    def _restore(self, transaction: Transaction, witness: Witness) -> list[str]:
        self._check()
        if any(edit.after for edit in self._edits.values()):
            os.makedirs(self._vault.names.workspace, exist_ok=True)
        Restorer(self._vault.archive, transaction, witness, self._edits).run()
        return []

    def _remarks(self, step: int | None) -> list[str]:
        remarks = []
        if forced := sorted(map(shown, self._comparison.conflicts)):
            way_back = "redo" if self._draft.kind is StepKind.UNDO else f"undo with step {step}"
            remarks.append(
                f"Overwritten by force: {listed(forced, _MOST_NAMES)}. To get that back, {way_back}."
            )
        left = self._comparison.left
        if tops := sorted(f"{shown(key)}/" for key in left if key.rpartition("/")[0] not in left):
            remarks.append(f"Left in place, for holding what undo does not cover: {listed(tops)}.")
        return remarks

    def _goes_with_its_repository(self, key: str) -> bool:
        """A git folder that goes or returns whole is judged by its other files.

        Its hooks and config are protected against being changed. Here they only vanish, or come back as
        they were, and otherwise no `git init` or `git clone` could be undone.
        """
        names = self._vault.names
        if key == git.repository_of(key):
            parent = key.rpartition("/")[0]
            return not self._edits[key].before and (self._is_whole(f"{key}/HEAD") or self._is_whole(parent))
        if not (git.repository_of(key) and is_protected(Places(names.workspace, ""), names.real(key))):
            return False
        while git.repository_of(key := key.rpartition("/")[0]):
            if self._is_whole(key) and self._is_whole(f"{key}/HEAD"):
                return True
        return False

    def _is_whole(self, key: str) -> bool:
        """Whether the path is made or removed, rather than altered."""
        return key in self._edits and None in self._edits[key]
