"""Changes files and records the step as one act: the database's commit decides whether both happened."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from handrail.core.changes import ChangeSet, Copy, Move, Remove
from handrail.core.errors import Failed
from handrail.core.paths import shown_from
from handrail.core.ports.history import StepKind
from handrail.host.committer.apply import apply_changes, cannot_change
from handrail.host.committer.journal import Record
from handrail.host.committer.transaction import Onlooker, Transaction
from handrail.host.history.coverage import uncovered_note
from handrail.host.history.ignoring import folder_ruled_by
from handrail.host.history.log import Draft
from handrail.host.history.names import changed_names
from handrail.host.history.vault import FAULTS, Vault, reason
from handrail.host.history.witness import Witness

Outcome = tuple[int | None, tuple[str, ...], tuple[str, ...]]
"""The step, the names that changed, and notes."""


def commit_changes(
    vault: Vault, changes: ChangeSet, draft: Draft, jobs_running: bool, is_guarded: Callable[[str], bool]
) -> Outcome:
    for change in changes:
        vault.names.learn(change.source if isinstance(change, Move | Copy) else change.target)
        vault.names.learn(change.target)

    def work(transaction: Transaction, witness: Witness | None) -> list[str]:
        remarks = apply_changes(transaction, changes, vault.names.workspace, is_guarded)
        for change in changes:
            if witness and isinstance(change, Remove):
                witness.refuse_loss(
                    [change.target.real, *(change.target.child(at).real for at in change.contents)]
                )
        return remarks

    if vault.settings.enabled:
        return transact(vault, draft, work, jobs_running)
    with _admitted(vault), _all_or_nothing(vault, Onlooker()) as transaction:
        remarks = work(transaction, None)
        vault.journal.note(Record("landed"))
    return None, (), tuple(remarks)


def transact(
    vault: Vault, draft: Draft, work: Callable[[Transaction, Witness], list[str]], jobs_running: bool = False
) -> Outcome:
    with _admitted(vault):
        archive, tracker = vault.archive, vault.tracker
        is_owed = jobs_running or tracker.is_busy()
        if is_owed:
            tracker.catch_up(jobs_running)
        checkpoint = tracker.checkpoint if draft.kind is StepKind.CALL else None
        witness = Witness(archive)
        with _all_or_nothing(vault, witness) as transaction, archive.database:
            notes = work(transaction, witness)
            deltas = witness.deltas()
            step = archive.log.record(checkpoint or draft, deltas, transaction.token)
        if checkpoint:
            checkpoint.grow(step, deltas)
        edits_rules = any(folder_ruled_by(key) is not None for key in deltas)
        # The next look would take the change for a command's, a job's or a person's.
        if is_owed or (vault.is_surveyed and (edits_rules or draft.kind is not StepKind.CALL)):
            # If this fails, the watcher's news of the same paths is still there.
            with suppress(*FAULTS), archive.database:
                tracker.absorb(deltas)
        vault.prune()
    notes += [uncovered_note(witness.uncovered)] if witness.uncovered else []
    return step, changed_names(deltas), tuple(notes)


@contextmanager
def _all_or_nothing(vault: Vault, onlooker: Onlooker) -> Iterator[Transaction]:
    try:
        yield Transaction(vault.journal, onlooker)
    except BaseException as error:
        # Not a plain rollback: an interrupt may have come just after the change landed.
        if left := vault.abandon():
            raise Failed(f"The change failed: {reason(error)} {' '.join(left)}") from error
        raise
    vault.journal.conclude()


@contextmanager
def _admitted(vault: Vault) -> Iterator[None]:
    """Holds the workspace's lock, and puts a failure into words."""
    try:
        with vault:
            yield
    except (OSError, sqlite3.Error) as error:
        if isinstance(error, OSError) and isinstance(error.filename, str) and error.filename.startswith("/"):
            raise cannot_change(shown_from(vault.names.workspace, error.filename), error) from error
        raise Failed(
            f"Nothing was changed, because the change could not be recorded: {reason(error)} "
            "Check the space and the permissions in Handrail's state folder, then repeat the call."
        ) from error
