"""A session's way into the history of its workspace, and to the committer."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from handrail.core.changes import ChangeSet
from handrail.core.errors import Failed
from handrail.core.events import Notify
from handrail.core.ports.history import MayRead, Reversal, StepKind, StepSummary
from handrail.core.settings import HistorySettings
from handrail.core.wording import listed
from handrail.files.disk import look
from handrail.files.watcher import WorkspaceWatcher
from handrail.history.committing import commit_changes
from handrail.history.log import DraftStep
from handrail.history.names import changed_names
from handrail.history.scan.coverage import too_large_note, uncovered_note
from handrail.history.storage import FAULTS, Storage, reason
from handrail.history.store import INLINE_BYTES
from handrail.history.tracker import Checkpoint
from handrail.history.undoing import Undoing

_SLICE_SECONDS = 0.1
_SHARED = "Another session ran a command at the same time, so this step may hold some of its changes."


@dataclass(frozen=True)
class Step:
    id: int | None
    """None if nothing was recorded."""
    changed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class History:
    """Safe from any thread. Implements `Undoer`."""

    def __init__(
        self,
        workspace: str,
        settings: HistorySettings,
        watcher: WorkspaceWatcher,
        notify: Notify,
        progress: Callable[[int, int], None] | None = None,
        is_guarded: Callable[[str], bool] = lambda path: False,
    ) -> None:
        """`is_guarded` tells the files that a rule or the floor keeps from being changed."""
        self._is_guarded = is_guarded
        self._workspace = workspace
        self._settings = settings
        self._notify = notify
        self._progress = progress
        self._storage = Storage(workspace, settings, watcher, notify)
        self._surveying = threading.Lock()
        self._surveyor: threading.Thread | None = None

    def recover(self) -> None:
        """Settle a change that a crash cut short, so that not even a read finds half of one."""
        try:
            self._storage.recover()
        except FAULTS as error:
            self._notify(f"The history cannot be opened: {reason(error)}")

    def start(self) -> None:
        """Recover, and begin the copy of the workspace in a thread."""
        self.recover()
        if self._settings.enabled and not self._surveyor:
            self._surveyor = threading.Thread(target=self._survey_early, name="handrail-history", daemon=True)
            self._surveyor.start()

    def close(self, jobs_running: bool = False) -> None:
        """Ends a copy that is under way; the next session takes it up."""
        if jobs_running and self._storage.is_surveyed:
            try:
                with self._storage:
                    self._storage.tracker.catch_up(jobs_running)
            except FAULTS as error:
                self._notify(f"What jobs changed last could not be recorded: {reason(error)}")
        self._storage.interrupt()
        if self._surveyor:
            self._surveyor.join()
        self._storage.close()

    def would_block(self) -> bool:
        """Whether `begin` or `finish` would be slow now."""
        storage = self._storage
        if (self._settings.enabled and not storage.is_surveyed) or not storage.try_lock():
            return True
        try:
            return self._settings.enabled and (
                storage.archive.may_need_pruning(min(INLINE_BYTES, self._settings.max_bytes // 512))
                or storage.tracker.is_behind()
            )
        except FAULTS:
            return True
        finally:
            storage.unlock()

    def commit_would_block(self, changes: ChangeSet, jobs_running: bool = False) -> bool:
        """Whether a `commit` that is small in itself would be slow now. It seldom needs to look around."""
        if any(_has_other_links(change.target.real) for change in changes) or not self._storage.try_lock():
            return True
        try:
            if not self._settings.enabled:
                return False
            if not self._storage.is_surveyed or self._storage.archive.may_need_pruning():
                return True
            return (jobs_running or self._storage.tracker.is_busy()) and self._storage.tracker.is_behind()
        except FAULTS:
            return True
        finally:
            self._storage.unlock()

    def begin(self, title: str, call_id: str, jobs_running: bool = False) -> Checkpoint:
        """Raises `Failed` rather than let a command run that could not be undone."""
        if not self._settings.enabled:
            return Checkpoint(title, call_id)
        try:
            self._storage.require_workspace()
            self._survey()
            with self._storage:
                return self._storage.tracker.begin(title, call_id, jobs_running)
        except (OSError, sqlite3.Error) as error:
            raise Failed(
                f"Not run: the checkpoint for undo failed: {reason(error)} Check the space and the "
                "permissions in Handrail's state folder, or set history.enabled = false to work without undo."
            ) from error

    def finish(self, checkpoint: Checkpoint) -> Step:
        """A failure is told in the notes, since the command has run."""
        if not self._settings.enabled:
            return Step(None)
        try:
            with self._storage:
                self._storage.tracker.finish(checkpoint)
                self._storage.prune()
        except FAULTS as error:
            self._storage.release(checkpoint)
            note = (
                f"What this command changed could not be recorded, so a plain undo skips it: {reason(error)}"
            )
            return Step(None, (), (note,))
        notes = [uncovered_note(checkpoint.uncovered)] if checkpoint.uncovered else []
        checkpoint.uncovered = {}
        if not checkpoint.deltas:
            return Step(None, (), tuple(notes))
        notes += [_SHARED] * checkpoint.met_others
        if len(checkpoint.parts) > 1:
            steps = listed([str(step) for step in sorted(checkpoint.parts)])
            notes.append(
                f"Its changes are in steps {steps}, for another session changed the same files meanwhile."
            )
        return Step(checkpoint.id, changed_names(checkpoint.deltas), tuple(notes))

    def commit(self, changes: ChangeSet, title: str, call_id: str, jobs_running: bool = False) -> Step:
        """Make all of the changes, or raise `Failed` with none made."""
        self._storage.require_workspace()
        draft = DraftStep(StepKind.CALL, title, call_id)
        return Step(*commit_changes(self._storage, changes, draft, jobs_running, self._is_guarded))

    def plan_undo(self, step: int | None = None, back_to: int | None = None, force: bool = False) -> Reversal:
        return self._undoing().plan_undo(step, back_to, force)

    def plan_redo(self, force: bool = False) -> Reversal:
        return self._undoing().plan_redo(force)

    def steps(self, limit: int) -> list[StepSummary]:
        return self._undoing().steps(limit)

    def step(self, step: int) -> StepSummary:
        return self._undoing().step(step)

    def diff(self, step: int, may_read: MayRead) -> str:
        return self._undoing().diff(step, may_read)

    def _undoing(self) -> Undoing:
        if not self._settings.enabled:
            raise Failed("History is off, so there are no steps. Set history.enabled = true to turn it on.")
        with self._storage:
            was_interrupted = self._storage.tracker.was_interrupted()
        if was_interrupted:
            self._survey()
            with self._storage:
                self._storage.tracker.catch_up(jobs_running=False)
        return Undoing(self._storage)

    def _survey_early(self) -> None:
        with suppress(*FAULTS):  # The first `begin` tries again, and reports the failure.
            self._survey()

    def _survey(self) -> None:
        """Look at the whole workspace once, in slices, so that file tools get their turn meanwhile."""
        storage = self._storage
        if storage.is_surveyed:
            return
        with self._surveying:
            if storage.is_surveyed or not os.path.isdir(self._workspace):
                return
            with storage:
                is_long = storage.archive.index.is_empty()
                scan = storage.tracker.survey()
            finished = False
            while not finished:
                with storage:
                    if finished := storage.tracker.run_slice(scan, _SLICE_SECONDS):
                        self._conclude_survey()
                is_long |= not finished
                if self._progress and is_long and scan.done:
                    self._progress(scan.done, scan.done + scan.waiting)
                if not finished:
                    time.sleep(0.001)  # The lock is not fair.

    def _conclude_survey(self) -> None:
        if largest := self._storage.archive.index.too_large():
            self._notify(too_large_note(largest, self._settings.max_bytes))
        self._storage.prune(expire=True)


def _has_other_links(path: str) -> bool:
    """Finding them takes a walk."""
    return (status := look(path)) is not None and status.st_nlink > 1
