"""Brings the index up to date with the disk, and says what differed."""

import errno
import os
import stat
import time
from bisect import insort
from collections.abc import Iterable

from handrail.core.paths import within_any
from handrail.files import nofollow
from handrail.files.walk import list_folder
from handrail.history import git
from handrail.history.archive import Archive
from handrail.history.nodes import Delta, Node
from handrail.history.scan.index import Cover, Index, IndexRow
from handrail.history.store import INLINE_BYTES
from handrail.sandbox.supervisor.saved.contents import attributes_of

UNLISTED = b"unlisted"
"""The content of a rebuildable folder, which the scan does not enter."""
LARGEST_COPIED_PACK = 256 * 1024 * 1024
_WORKSPACE_SHARE = 0.8
"""Of the limit, what the copy of the workspace may take. The rest is always there for steps."""
_MANY_FILES = 50
_GONE = (*nofollow.ABSENT, errno.EINVAL)


class Scan:
    """One pass, which can be run in slices. Between slices it holds only paths, so others may go on."""

    def __init__(self, archive: Archive, index: Index) -> None:
        self._archive = archive
        self._index = index
        self._real = archive.names.real
        self._reader = archive.reader(0)
        self._folders: list[str] = []
        self._entries: list[str] = []
        self._large: list[tuple[int, str]] = []
        self._named: set[str] = set()
        self._newly_listed: list[str] = []
        """What is found under these may have been there all along, so it is no change."""
        self.done = 0
        self._start_slice()

    @property
    def waiting(self) -> int:
        return len(self._entries) + len(self._large)

    def add(self, keys: Iterable[str] | None) -> None:
        """These paths, or the whole workspace. A small file that is named is read whatever `stat` says."""
        if keys is None:
            self._folders.append("")
        else:
            self._named.update(keys)
            self._entries += sorted(self._named, reverse=True)

    def add_outside(self, paths: Iterable[str]) -> None:
        self._entries += paths

    def run(self, seconds: float | None = None) -> bool:
        """Fill `befores` and the rest for one slice. True when nothing is left to do."""
        self._start_slice()
        deadline = seconds and time.monotonic() + seconds
        try:
            while self._advance():
                self._archive.check_open()
                if deadline and time.monotonic() > deadline:
                    return False
            return True
        finally:
            self._archive.store.packs = False

    def _start_slice(self) -> None:
        self.befores: dict[str, Node | None] = {}
        """Each path that has changed or has another file, as it was."""
        self.touched: set[str] = set()
        """The rebuildable folders in which the watcher saw a change."""
        self.passed_over: list[str] = []
        """Those with no word on whether anything in them changed."""
        self.saw_names_change = False
        """Whether a name came, went or got another file, if only for a moment."""
        self._seen: set[str] = set()
        self._covers: dict[str, int] = {"": Cover.KEPT}

    def _advance(self) -> bool:
        """Large files come last, the smallest first, so that a full store leaves out as few as it can."""
        if self._folders:
            self._list(self._folders.pop())
        elif self._entries:
            if (key := self._entries.pop()) not in self._seen and self._is_in_reach(key):
                self._look(key)
        elif self._large:
            if self._is_in_reach(key := self._large.pop()[1]):
                self._look(key, defer=False)
        else:
            return False
        return True

    def _is_in_reach(self, key: str) -> bool:
        """Whether every folder above `key` is in the index and covered. An unknown one is looked at."""
        if key.startswith("/") or self._covers.get(key.rpartition("/")[0]) == Cover.KEPT:
            return True
        end = 0
        while (end := key.find("/", end + 1)) > 0:
            folder = key[:end]
            cover = self._cover_of_folder(folder)
            if cover is None and folder not in self._seen:
                self._look(folder)
                cover = self._cover_of_folder(folder)
            if cover != Cover.KEPT:
                self.touched.update([] if cover is None else [folder])
                return False
        return True

    def _cover_of_folder(self, key: str) -> int | None:
        if key not in self._covers and (row := self._index.get(key)) and row.node.is_folder:
            self._covers[key] = row.cover
        return self._covers.get(key)

    def _list(self, key: str) -> None:
        try:
            with list_folder(self._real(key) if key else self._archive.workspace) as listing:
                found = listing.statuses()
        except PermissionError:
            if row := self._index.get(key):
                self._index.put(key, row._replace(changed=0), row)
            return
        except OSError as error:
            if error.errno not in nofollow.ABSENT:
                raise
            found = {}
        rows = self._index.children(key)
        prefix = key and f"{key}/"
        for name, status in found.items():
            row, child = rows.pop(name, None), prefix + name
            if stat.S_ISDIR(status.st_mode):
                self._settle(child, status, row)
            elif not row or row.cover == Cover.TOO_LARGE or not row.vouches_for(status):
                self._entries.append(child)
            elif status.st_nlink > 1:
                self._index.note_linked(child, row)
        for name, row in rows.items():
            self._settle(prefix + name, None, row)

    def _look(self, key: str, *, defer: bool = True) -> None:
        self._seen.add(key)
        row = self._index.get(key)
        try:
            with nofollow.Parent(self._real(key)) as (folder, name):
                status = nofollow.status_in(folder, name)
                if not status or stat.S_ISDIR(status.st_mode):
                    self._settle(key, status, row)
                elif defer and status.st_size > INLINE_BYTES:
                    insort(self._large, (-status.st_size, key))
                else:
                    self._read(key, folder, status, row)
        except PermissionError:
            return
        except OSError as error:
            if error.errno not in _GONE:
                raise
            self._settle(key, None, row)

    def _settle(self, key: str, status: os.stat_result | None, old: IndexRow | None) -> None:
        """For a path where a folder is, or nothing."""
        self._seen.add(key)
        if status is None:
            self.saw_names_change |= not git.repository_of(key)
            self._replace(key, old, None)
        elif (path := self._real(key)) not in self._archive.closed:
            node = Node.unread(status)._replace(inode=0, modified=0, attributes=attributes_of(path))
            if old and old.node.is_folder:
                # A command cannot put a folder out of undo's reach by planting a marker in it.
                is_rebuildable = old.cover == Cover.REBUILDABLE
                self._newly_listed += [] if old.changed else [key]
            else:
                is_rebuildable = self._reader.rebuildables.depth(path, True) == 1
            cover = self._covers[key] = Cover.REBUILDABLE if is_rebuildable else Cover.KEPT
            node = node._replace(content=UNLISTED, rebuildable=1) if is_rebuildable else node
            self._replace(key, old, IndexRow.of_folder(node, cover))
            (self.passed_over if is_rebuildable else self._folders).append(key)

    def _read(self, key: str, folder: int, status: os.stat_result, old: IndexRow | None) -> None:
        self.done += 1
        is_suspect = key in self._named and status.st_size <= INLINE_BYTES
        is_known = old and old.cover != Cover.TOO_LARGE and not is_suspect and old.vouches_for(status)
        if git.is_lock(key) or is_known:
            return
        self._archive.store.packs = self.done + self.waiting > _MANY_FILES
        share = int(self._archive.settings.max_bytes * _WORKSPACE_SHARE)
        self._reader.room = room = share - self._index.kept_bytes + (old.cost if old else 0)
        is_large_pack = status.st_size > min(room, LARGEST_COPIED_PACK) and git.is_pack(key)
        row = self._link(key, folder) if is_large_pack else None
        self._replace(key, old, row or self._copy(key, folder, status, old))

    def _copy(self, key: str, folder: int, status: os.stat_result, old: IndexRow | None) -> IndexRow:
        read_at = time.time_ns()
        node = self._reader.entry(self._real(key), folder, status)._replace(rebuildable=0)
        if not node.is_file or self._archive.store.holds(node):
            return IndexRow.of(status, node, Cover.KEPT, read_at)
        if node.attributes is None and old and old.cover == Cover.KEPT and old.seems_like(status):
            return IndexRow.of(status, node._replace(content=old.node.content), Cover.KEPT)
        cover = Cover.UNREADABLE if node.attributes is None else Cover.TOO_LARGE
        return IndexRow.of(status, Node.unread(status), cover)

    def _link(self, key: str, folder: int) -> IndexRow | None:
        """Git never rewrites a pack."""
        file, _ = nofollow.open_regular(folder, name := key.rpartition("/")[2])
        try:
            digest = self._archive.store.add_link(folder, name, file, 0)
            status = os.fstat(file)
        finally:
            os.close(file)
        if not digest:
            return None
        row = IndexRow.of(status, Node.unread(status)._replace(content=digest), Cover.LINKED)
        return row._replace(changed=status.st_ctime_ns)  # The link itself has just set it.

    def _replace(self, key: str, old: IndexRow | None, new: IndexRow | None) -> None:
        if old == new:
            return
        if not (old and new and old.inode == new.inode):
            self.saw_names_change |= not git.repository_of(key)
        before, after = old and old.node, new and new.node
        if before and before.is_folder and not (after and after.is_folder):
            self._covers = {"": Cover.KEPT}
            for inner, row in self._index.drop_under(key):
                self.befores.setdefault(inner, row.node)
        if new:
            self._index.put(key, new, old)
        elif old:
            self._index.drop(key, old)
        is_only_kept_now = old and new and old.cover == Cover.TOO_LARGE and old[:3] == new[:3]
        is_only_seen_now = not old and within_any(key, self._newly_listed)
        # Of a file that gave way to its like, it matters that it was here: it may turn up under a new name.
        is_news = Delta(before, after).is_change or (old and new and old.inode != new.inode)
        if is_news and not (is_only_kept_now or is_only_seen_now):
            self.befores.setdefault(key, before)
        # A write through one hard link raises no event for the others.
        for inode in {node.inode for node in (before, after) if node and node.is_shared}:
            self._entries += (name for name in self._index.names_of(inode) if name not in self._seen)
        self._index.note_linked(key, new if after and after.is_shared else None)
