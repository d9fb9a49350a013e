"""All that is stored for one workspace, kept within its limits."""

import time
from collections.abc import Callable

from handrail.core.paths import join
from handrail.core.settings import HistorySettings
from handrail.files.disk import look
from handrail.files.state import state_folder
from handrail.history import git
from handrail.history.database import HistoryDatabase
from handrail.history.index import Index, IndexRow
from handrail.history.log import Log
from handrail.history.names import PathKeys
from handrail.history.reader import NodeReader
from handrail.history.store import Store

DATABASE_NAME = "history.db"
MOST_LINKED_FILES = 256

_WORKSPACE_SHARE = 0.8
"""Of the limit, what the copy of the workspace may take. The rest is always there for steps."""
_PRUNE_TO = 0.9
_DAY = 86_400


class Archive:
    """The caller holds the workspace's lock."""

    def __init__(
        self,
        folder: str,
        names: PathKeys,
        session: str,
        settings: HistorySettings,
        check_open: Callable[[], None],
    ) -> None:
        self.names = names
        self.workspace = names.workspace
        self.own_state = state_folder()
        self.check_open = check_open
        self.settings = settings
        self.small_bytes = settings.max_ignored_file_bytes
        self.database = HistoryDatabase(f"{folder}/{DATABASE_NAME}")
        self.store = Store(self.database, f"{folder}/blobs", check_open)
        self.index = Index(self.database)
        self.log = Log(self.database, session)
        self.reader = NodeReader(self.store)
        self._linked: dict[str, IndexRow] = {}
        self._measure_after = 0

    @property
    def room(self) -> int:
        return int(self.settings.max_bytes * _WORKSPACE_SHARE) - self.index.kept_bytes

    def note_linked(self, key: str, row: IndexRow | None) -> None:
        """Keep an eye on a file with several hard links, since one may be where nothing is watched."""
        if row is None:
            self._linked.pop(key, None)
        elif (key in self._linked or len(self._linked) < MOST_LINKED_FILES) and not git.object_store_of(key):
            self._linked[key] = row

    def linked_and_changed(self) -> list[str]:
        return [key for key, row in self._linked.items() if not _is_as_noted(join(self.workspace, key), row)]

    def may_need_pruning(self, more_bytes: int = 0) -> bool:
        return self.store.added_bytes + more_bytes > self._measure_after

    def prune(self) -> None:
        """Drop the oldest steps until the store is within its limit. The newest always stays."""
        most = self.settings.max_bytes
        used = self.store.used_bytes()
        if used > most:
            self.store.drop_unused()
            while (used := self.store.used_bytes()) > most * _PRUNE_TO and self._drop_oldest_steps():
                self.store.drop_unused()
            self._give_space_back()
        self.store.added_bytes = 0
        # Other sessions add too, and rows take room as well, so measure well before the limit.
        self._measure_after = max(min(most - used, most // 16) // 2, most // 256)

    def expire(self) -> None:
        """Drop old steps, a day's worth at a time."""
        cutoff = time.time() - self.settings.keep_days * _DAY
        first, last = self.log.span()
        if first < last and self.log.last_older_than(cutoff - _DAY):
            with self.database:
                self.log.drop(first, min(self.log.last_older_than(cutoff), last - 1))
            self.store.drop_unused()
            self._give_space_back()

    def _drop_oldest_steps(self) -> bool:
        first, last = self.log.span()
        if first < last:
            with self.database:
                self.log.drop(first, first + (last - first) // 8)
        return first < last

    def _give_space_back(self) -> None:
        number = self.database.number
        if number("PRAGMA freelist_count") * number("PRAGMA page_size") > self.settings.max_bytes // 16:
            self.database.read("VACUUM")
        self.database.read("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def _is_as_noted(path: str, row: IndexRow) -> bool:
    return (status := look(path)) is not None and row.vouches_for(status)
