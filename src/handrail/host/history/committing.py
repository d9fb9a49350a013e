"""Changes files and records the step as one act: the database's commit decides whether both happened."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress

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
from handrail.host.history.nodes import Deltas, extend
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
    return None, (), tuple(_all_or_nothing(vault, lambda: _unrecorded(vault, work)))


def transact(
    vault: Vault, draft: Draft, work: Callable[[Transaction, Witness], list[str]], jobs_running: bool = False
) -> Outcome:
    deltas: Deltas = {}

    def recorded() -> list[str]:
        archive, tracker = vault.archive, vault.tracker
        is_owed = jobs_running or tracker.is_busy()
        if is_owed:
            tracker.catch_up(jobs_running)
        checkpoint = tracker.checkpoint if draft.kind is StepKind.CALL else None
        witness = Witness(archive)
        transaction = Transaction(vault.journal, witness)
        with archive.database:
            notes = work(transaction, witness)
            deltas.update(witness.deltas())
            step = archive.log.record(checkpoint or draft, deltas, transaction.token)
        draft.id = step
        if checkpoint:
            checkpoint.id = step
            extend(checkpoint.deltas, deltas.items())
        return notes + [uncovered_note(witness.uncovered)] * bool(witness.uncovered)

    notes = _all_or_nothing(
        vault, recorded, lambda: _follow(vault, deltas, jobs_running or draft.kind is not StepKind.CALL)
    )
    return draft.id, changed_names(deltas), tuple(notes)


def _unrecorded(vault: Vault, work: Callable[[Transaction, None], list[str]]) -> list[str]:
    remarks = work(Transaction(vault.journal, Onlooker()), None)
    vault.journal.note(Record("landed"))
    return remarks


def _follow(vault: Vault, deltas: Deltas, may_be_taken: bool) -> None:
    """Put the change in the index now, if the next look would take it for a command's or a person's."""
    edits_rules = any(folder_ruled_by(key) is not None for key in deltas)
    # If this fails, the watcher's news of the same paths is still there.
    with suppress(*FAULTS), vault.archive.database:
        if vault.tracker.is_busy() or (vault.is_surveyed and (may_be_taken or edits_rules)):
            vault.tracker.absorb(deltas)
    vault.prune()


def _all_or_nothing(
    vault: Vault, work: Callable[[], list[str]], afterwards: Callable[[], None] = lambda: None
) -> list[str]:
    try:
        with vault:
            try:
                remarks = work()
            except BaseException as error:
                # Not a plain rollback: an interrupt may have come just after the change landed.
                if left := vault.abandon():
                    raise Failed(f"The change failed: {reason(error)} {' '.join(left)}") from error
                raise
            vault.journal.conclude()
            afterwards()
            return remarks
    except (OSError, sqlite3.Error) as error:
        if isinstance(error, OSError) and isinstance(error.filename, str) and error.filename.startswith("/"):
            raise cannot_change(shown_from(vault.names.workspace, error.filename), error) from error
        raise Failed(
            f"Nothing was changed, because the change could not be recorded: {reason(error)} "
            "Check the space and the permissions in Handrail's state folder, then repeat the call."
        ) from error
