"""Opens a workspace's state on first use, and admits one thread of one session to it at a time."""

import os
import sqlite3
import struct
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from handrail.core.errors import Failed, HandrailError, workspace_gone
from handrail.core.events import Notify
from handrail.core.ports.history import StepKind
from handrail.core.settings import HistorySettings
from handrail.files.committer.journal import Journal
from handrail.files.disk import look
from handrail.files.state import private_folder
from handrail.files.state_dir import closed_state
from handrail.files.watcher import WorkspaceWatcher
from handrail.history.archive import DATABASE_NAME, Archive
from handrail.history.following import Checkpoint
from handrail.history.lock import WorkspaceLock
from handrail.history.log import DraftStep
from handrail.history.names import PathKeys
from handrail.history.nodes import Deltas, Part, Parts, size_of, unmoved
from handrail.history.pending import drop_scans
from handrail.history.project import JOURNAL_NAME, LOCK_NAME, ProjectHistory, history_folder
from handrail.history.pruning import prune
from handrail.history.scan.noticed import Noticed, open_scans
from handrail.history.scan.scanner import Scanner
from handrail.history.tally import combined

FAULTS = (OSError, sqlite3.Error, HandrailError)
_SLICE_SECONDS = 0.1


class Closed(Failed):
    def __init__(self) -> None:
        super().__init__("The session is closing.")


def reason(error: BaseException) -> str:
    return f"{getattr(error, 'strerror', None) or error}".rstrip(".") + "."


class Storage:
    """`with storage:` takes the lock, and first settles any change that a dead process left half made.

    It opens anew if the history has moved, its database was moved away, or the workspace is another project
    now. `archive` and `journal` are then new objects.
    """

    journal: Journal
    _lock: WorkspaceLock
    _project: ProjectHistory
    _files: ExitStack
    _folder: str

    def __init__(
        self,
        workspace: str,
        settings: HistorySettings,
        watcher: WorkspaceWatcher,
        notify: Notify,
        state_dir: str | None = None,
    ) -> None:
        self._state_dir = state_dir
        self.settings = settings
        self.session = os.urandom(6).hex()
        self.names = PathKeys(workspace, self.session)
        self.logs = f"{history_folder(workspace, state_dir)}/pending"
        self._watcher = watcher
        self._notify = notify
        self._turn = threading.Lock()
        """Outlives `_lock`, which belongs to one folder."""
        self._is_open = False
        self._is_closing = False
        self._archive: Archive | None = None
        self._scanner: Scanner | None = None

    @property
    def archive(self) -> Archive:
        if not self._archive:
            if not os.path.exists(f"{self._folder}/{DATABASE_NAME}"):
                drop_scans(self.logs)  # Against an empty index, those calls would have made every file.
            closed = closed_state(self._state_dir, self.names.workspace)
            self._archive = Archive(
                self._folder, self.names, self.session, self.settings, self._check_open, closed
            )
        return self._archive

    @property
    def scanner(self) -> Scanner:
        if not self._scanner:
            self._scanner = Scanner(self.archive, self._watcher.subscribe(), self.logs)
        return self._scanner

    def is_ready(self) -> bool:
        """Whether a small step takes no more than a moment. The caller holds the lock."""
        return self._archive is not None and not self._archive.may_need_pruning() and self.journal.is_empty()

    def __enter__(self) -> None:
        with ExitStack() as held:
            held.enter_context(self._turn)
            self._open()
            while not self._lock_if_current():
                self._close_files()
                self._open()
            held.callback(self._lock.release)
            self._check_open()
            self._settle()
            held.pop_all()

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        archive = self._archive
        self.unlock()
        if archive and isinstance(error, zlib.error | struct.error):
            raise archive.database.connection.damaged(error) from error

    def try_lock(self) -> bool:
        if not self._turn.acquire(blocking=False):
            return False
        is_locked = False
        try:
            with suppress(OSError):
                is_locked = self._is_open and not self._is_closing and self._lock_if_current(wait=False)
        finally:
            if not is_locked:
                self._turn.release()
        return is_locked

    def unlock(self) -> None:
        self._lock.release()
        self._turn.release()

    def claim_workspace(self) -> None:
        """Say that what is at the workspace's path now, a new folder or none, is still this project.

        For when a command outside the sandbox has ended, before the lock is next taken, and for an undo that
        has made the folder. It takes no turn, so the caller may hold the lock or not.
        """
        if self._is_open:
            self._project.claim()

    def recover(self) -> None:
        with self._turn:
            self._open()
            if self.journal.is_empty():
                return
        with self:
            pass

    def prepare_logs(self) -> None:
        """Whoever has the turn has opened it, and may be waiting for the sandbox that needs the logs."""
        if self._turn.acquire(blocking=not self._is_open):
            try:
                self._open()
            finally:
                self._turn.release()

    def abandon(self) -> list[str]:
        """Take back this session's change, unless it has landed. Gives sentences on what had to be left."""
        return self.journal.settle(self._has_landed)[1]

    def require_workspace(self) -> None:
        if not os.path.isdir(self.names.workspace):
            raise workspace_gone(self.names.workspace)

    def provide_workspace(self) -> None:
        """For an undo that brings back what was in it."""
        os.makedirs(self.names.workspace, exist_ok=True)
        self.claim_workspace()

    def record(self, draft: DraftStep, parts: Parts, token: str = "", may_grow: bool = False) -> Parts:
        """As `Log.record`. What scanned commands did before to the same paths is recorded first.

        Gives the parts, with what was found of the draft's own call.
        """
        archive, own = self.archive, Deltas()
        for place, log in enumerate(open_scans(self.logs) if parts else ()):
            if log.name == token:
                continue
            earlier, heading = Noticed(archive.database, log).give_way(parts[0].deltas), log.heading
            if place:
                continue  # The oldest scan has seen all that the others have.
            if isinstance(draft, Checkpoint) and draft.scan and draft.scan.name == log.name:
                own = earlier
            else:
                kind = StepKind.JOB if heading.order else StepKind.CALL
                theirs = DraftStep(kind, heading.title, heading.call_id, order=heading.order, is_shared=True)
                archive.log.record(replace(theirs, session=heading.session), unmoved(earlier))
        parts = list(map(self._measured, combined(unmoved(own), parts)))
        archive.log.record(draft, parts, token, may_grow)
        return parts

    def prune(self) -> None:
        """What was recorded is safe already, so a failure here is only reported."""
        try:
            if self.archive.may_need_pruning() and (dropped := prune(self.archive, self.logs)):
                self._notify(dropped)
        except FAULTS as error:
            self._notify(f"Old steps could not be dropped from the history: {reason(error)}")

    def survey(self, progress: Callable[[int, int], None] | None) -> None:
        """Have the scan look at the whole workspace once, in slices, so that others get their turn."""
        is_long = False
        while True:
            with self:
                if self.scanner.is_surveyed:
                    return
                is_long |= self.scanner.is_new()
                done, total = self.scanner.survey(_SLICE_SECONDS)
                is_long |= not self.scanner.is_surveyed
            if progress and is_long and done:
                progress(done, total)
            time.sleep(0.001)  # The lock is not fair.

    def close(self) -> None:
        self._is_closing = True
        with self._turn:
            if self._is_open:
                self._close_files()

    def _measured(self, part: Part) -> Part:
        status = look(self.names.real(part.target)) if part.target else None
        return part._replace(size=size_of(status)) if status else part

    def _close_files(self) -> None:
        archive, self._archive, self._scanner, self._is_open = self._archive, None, None, False
        with self._files:
            if archive:
                archive.database.connection.close()

    def _open(self) -> None:
        if self._is_open:
            return
        self._check_open()
        with ExitStack() as files:
            self._project = ProjectHistory(self.names.workspace, self.settings.keep_days, self._state_dir)
            self._folder = self._project.folder
            private_folder(self.logs)
            self._lock = files.enter_context(closing(WorkspaceLock(f"{self._folder}/{LOCK_NAME}")))
            self.journal = files.enter_context(closing(Journal(f"{self._folder}/{JOURNAL_NAME}")))
            self._files, self._is_open = files.pop_all(), True

    def _lock_if_current(self, *, wait: bool = True) -> bool:
        if not self._lock.acquire(wait=wait):
            return False
        is_current = False
        try:
            has_moved = self._archive and self._archive.database.connection.has_moved()
            is_current = not has_moved and self._project.is_current()
        finally:
            if not is_current:
                self._lock.release()
        return is_current

    def _check_open(self) -> None:
        if self._is_closing:
            raise Closed

    def _settle(self) -> None:
        if not self.journal.is_empty():
            taken_back, remarks = self.journal.settle(self._has_landed)
            if taken_back:
                self._notify("A change to the files was cut short earlier, and has been taken back.")
            for remark in remarks:
                self._notify(remark)

    def _has_landed(self, token: str) -> bool:
        return os.path.exists(f"{self._folder}/{DATABASE_NAME}") and self.archive.log.has_landed(token)
