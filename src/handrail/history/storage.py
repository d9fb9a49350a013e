"""Opens a workspace's state on first use, and admits one thread of one session to it at a time."""

import os
import sqlite3
import threading

from handrail.core.errors import Failed, HandrailError, workspace_gone
from handrail.core.events import Notify
from handrail.core.settings import HistorySettings
from handrail.files.committer.journal import Journal
from handrail.files.state import private_folder, workspace_state
from handrail.files.watcher import WorkspaceWatcher
from handrail.history.archive import DATABASE_NAME, Archive
from handrail.history.names import PathKeys
from handrail.history.presence import Presence, WorkspaceLock
from handrail.history.tracker import Checkpoint, Tracker

FAULTS = (OSError, sqlite3.Error, HandrailError)


class Closed(Failed):
    def __init__(self) -> None:
        super().__init__("The session is closing.")


def reason(error: BaseException) -> str:
    return f"{getattr(error, 'strerror', None) or error}".rstrip(".") + "."


class Storage:
    """`with storage:` takes the lock, and first settles any change that a dead process left half made."""

    journal: Journal
    _lock: WorkspaceLock
    _presence: Presence
    _folder: str

    def __init__(
        self, workspace: str, settings: HistorySettings, watcher: WorkspaceWatcher, notify: Notify
    ) -> None:
        self.settings = settings
        self._session = os.urandom(6).hex()
        self.names = PathKeys(workspace, self._session)
        self._watcher = watcher
        self._notify = notify
        self._opening = threading.Lock()
        self._is_open = False
        self._is_closing = False
        self._archive: Archive | None = None
        self._tracker: Tracker | None = None

    @property
    def archive(self) -> Archive:
        if not self._archive:
            self._archive = Archive(self._folder, self.names, self._session, self.settings, self._check_open)
        return self._archive

    @property
    def tracker(self) -> Tracker:
        if not self._tracker:
            self._tracker = Tracker(self.archive, self._watcher.subscribe(), self._presence, self._notify)
        return self._tracker

    @property
    def is_surveyed(self) -> bool:
        return self._tracker is not None and self._tracker.is_surveyed

    def __enter__(self) -> None:
        self._open()
        self._lock.acquire()
        try:
            self._check_open()
            self._settle()
        except BaseException:
            self._lock.release()
            raise

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def try_lock(self) -> bool:
        return self._is_open and not self._is_closing and self._lock.acquire(wait=False)

    def unlock(self) -> None:
        self._lock.release()

    def recover(self) -> None:
        self._open()
        if not self.journal.is_empty():
            with self:
                pass

    def abandon(self) -> list[str]:
        """Take back this session's change, unless it has landed. Gives sentences on what had to be left."""
        return self.journal.settle(self._has_landed)[1]

    def require_workspace(self) -> None:
        if not os.path.isdir(self.names.workspace):
            raise workspace_gone(self.names.workspace)

    def prune(self, *, expire: bool = False) -> None:
        """What was recorded is safe already, so a failure here is only reported."""
        try:
            if expire:
                self.archive.expire()
            if expire or self.archive.may_need_pruning():
                self.archive.prune()
        except FAULTS as error:
            self._notify(f"Old steps could not be dropped from the history: {reason(error)}")

    def release(self, checkpoint: Checkpoint) -> None:
        """End a checkpoint that could not be finished. It needs no journal and no database."""
        if self._tracker and not self._is_closing:
            self._lock.acquire()
            try:
                self._tracker.release(checkpoint)
            finally:
                self._lock.release()

    def interrupt(self) -> None:
        self._is_closing = True

    def close(self) -> None:
        with self._opening:
            if not self._is_open:
                return
            self._is_open = False
            self._lock.close(after=self._close_files)

    def _close_files(self) -> None:
        if self._archive:
            self._archive.database.connection.close()
        self.journal.close()
        self._presence.close()

    def _open(self) -> None:
        if self._is_open:
            return
        with self._opening:
            self._check_open()
            if not self._is_open:
                self._folder = private_folder(workspace_state(self.names.workspace), "history")
                self._lock = WorkspaceLock(f"{self._folder}/lock")
                self._presence = Presence(f"{self._folder}/commands")
                self.journal = Journal(f"{self._folder}/journal")
                self._is_open = True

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
