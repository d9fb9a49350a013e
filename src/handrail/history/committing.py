"""Changes files and records the step as one act: the database's commit decides whether both happened."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from handrail.core.changes import ChangeSet, Copy, Move, Remove
from handrail.core.errors import Failed
from handrail.core.paths import shown_from
from handrail.core.ports.history import StepKind
from handrail.files.committer.apply import apply_changes, cannot_change
from handrail.files.committer.journal import Record
from handrail.files.committer.transaction import ChangeObserver, Transaction
from handrail.history.log import DraftStep
from handrail.history.names import changed_names
from handrail.history.recorder import Recorder
from handrail.history.scan.coverage import uncovered_note
from handrail.history.scan.ignoring import folder_ruled_by
from handrail.history.storage import FAULTS, Storage, reason

Outcome = tuple[int | None, tuple[str, ...], tuple[str, ...]]
"""The step, the names that changed, and notes."""


def commit_changes(
    storage: Storage,
    changes: ChangeSet,
    draft: DraftStep,
    jobs_running: bool,
    is_guarded: Callable[[str], bool],
) -> Outcome:
    for change in changes:
        storage.names.learn(change.source if isinstance(change, Move | Copy) else change.target)
        storage.names.learn(change.target)

    def work(transaction: Transaction, recorder: Recorder | None) -> list[str]:
        remarks = apply_changes(transaction, changes, storage.names.workspace, is_guarded)
        for change in changes:
            if recorder and isinstance(change, Remove):
                recorder.refuse_loss(
                    [change.target.real, *(change.target.child(at).real for at in change.contents)]
                )
        return remarks

    if storage.settings.enabled:
        return transact(storage, draft, work, jobs_running)
    with _admitted(storage), _all_or_nothing(storage, ChangeObserver()) as transaction:
        remarks = work(transaction, None)
        storage.journal.note(Record("landed"))
    return None, (), tuple(remarks)


def transact(
    storage: Storage,
    draft: DraftStep,
    work: Callable[[Transaction, Recorder], list[str]],
    jobs_running: bool = False,
) -> Outcome:
    with _admitted(storage):
        archive, tracker = storage.archive, storage.tracker
        is_owed = jobs_running or tracker.is_busy()
        if is_owed:
            tracker.catch_up(jobs_running)
        checkpoint = tracker.checkpoint if draft.kind is StepKind.CALL else None
        recorder = Recorder(archive)
        with _all_or_nothing(storage, recorder) as transaction, archive.database:
            notes = work(transaction, recorder)
            deltas = recorder.deltas()
            step = archive.log.record(checkpoint or draft, deltas, transaction.token)
        if checkpoint:
            checkpoint.grow(step, deltas)
        edits_rules = any(folder_ruled_by(key) is not None for key in deltas)
        # The next look would take the change for a command's, a job's or a person's.
        if is_owed or (storage.is_surveyed and (edits_rules or draft.kind is not StepKind.CALL)):
            # If this fails, the watcher's news of the same paths is still there.
            with suppress(*FAULTS), archive.database:
                tracker.absorb(deltas)
        storage.prune()
    notes += [uncovered_note(recorder.uncovered)] if recorder.uncovered else []
    return step, changed_names(deltas), tuple(notes)


@contextmanager
def _all_or_nothing(storage: Storage, observer: ChangeObserver) -> Iterator[Transaction]:
    try:
        yield Transaction(storage.journal, observer)
    except BaseException as error:
        # Not a plain rollback: an interrupt may have come just after the change landed.
        if left := storage.abandon():
            raise Failed(f"The change failed: {reason(error)} {' '.join(left)}") from error
        raise
    storage.journal.conclude()


@contextmanager
def _admitted(storage: Storage) -> Iterator[None]:
    """Holds the workspace's lock, and puts a failure into words."""
    try:
        with storage:
            yield
    except (OSError, sqlite3.Error) as error:
        if isinstance(error, OSError) and isinstance(error.filename, str) and error.filename.startswith("/"):
            raise cannot_change(shown_from(storage.names.workspace, error.filename), error) from error
        raise Failed(
            f"Nothing was changed, because the change could not be recorded: {reason(error)} "
            "Check the space and the permissions in Handrail's state folder, then repeat the call."
        ) from error
