"""Brings the index up to date with the disk, and says what differed."""

import errno
import os
import stat
import time
from bisect import insort
from collections.abc import Iterable

from handrail.core.paths import is_within, join
from handrail.files import nofollow
from handrail.files.walk import list_folder
from handrail.history import git
from handrail.history.archive import Archive
from handrail.history.index import Cover, IndexRow
from handrail.history.nodes import Delta, Deltas, Node, extend, same
from handrail.history.scan.ignoring import MOST_RULE_BYTES, IgnoreRules, folder_ruled_by, read_rules
from handrail.history.store import INLINE_BYTES

_MANY_FILES = 50
_GONE = (*nofollow.ABSENT, errno.EINVAL)


class Scan:
    """One pass, which can be run in slices. Between slices it holds only paths, so others may go on.

    With `by_agent`, the ignore rules are those from before the changes, and an edit of them never ends
    the coverage of a folder. So a command cannot put what it does out of undo's reach.
    """

    def __init__(self, archive: "Archive", *, by_agent: bool) -> None:
        self._archive = archive
        self._index = archive.index
        self._by_agent = by_agent
        self._folders: list[str] = []
        self._entries: list[str] = []
        self._large: list[tuple[int, str]] = []
        self._named: set[str] = set()
        self._newly_covered: list[str] = []
        """What is found under these may have been there all along, so it is no change."""
        self._parent: tuple[str, int] | None = None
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

    def run(self, seconds: float | None = None) -> bool:
        """Fill `deltas` and `uncovered` for one slice. True when nothing is left to do."""
        self._start_slice()
        deadline = seconds and time.monotonic() + seconds
        try:
            while self._advance():
                self._archive.check_open()
                if deadline and time.monotonic() > deadline:
                    self._follow_rules()
                    return False
            return True
        finally:
            self._close_parent()

    def _start_slice(self) -> None:
        self.deltas: Deltas = {}
        self.uncovered: dict[str, int] = {}
        self.ignored_folders: list[str] = []
        """Those that were passed over, with no word on whether anything in them changed."""
        self.saw_names_change = False
        """Whether a name came, went or got another file, if only for a moment."""
        self.known_inodes: set[int] = set()
        """Those of the covered files that have changed or gone."""
        self._seen: set[str] = set()
        self._covers: dict[str, int] = {"": Cover.KEPT}
        self._new_folders: set[str] = set()
        self._rules: IgnoreRules | None = None
        self._ruled: set[str] = set()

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
        elif self._ruled:
            self._follow_rules()
        else:
            return False
        return True

    def _is_in_reach(self, key: str) -> bool:
        """Whether every folder above `key` is in the index and covered. An unknown one is looked at."""
        if self._covers.get(key.rpartition("/")[0]) == Cover.KEPT:
            return True
        end = 0
        while (end := key.find("/", end + 1)) > 0:
            folder = key[:end]
            cover = self._cover_of_folder(folder)
            if cover is None and folder not in self._seen:
                self._look(folder)
                cover = self._cover_of_folder(folder)
            if cover != Cover.KEPT:
                if cover is not None:
                    self.uncovered[f"{folder}/"] = cover
                return False
        return True

    def _cover_of_folder(self, key: str) -> int | None:
        if key not in self._covers and (row := self._index.get(key)) and row.node.is_folder:
            self._covers[key] = row.cover
        return self._covers.get(key)

    def _list(self, key: str) -> None:
        try:
            found = self._statuses(key)
        except PermissionError:
            self._mark_unlisted(key)
            return
        rows = self._index.children(key)
        prefix = key and f"{key}/"
        for name, status in found.items():
            row, child = rows.pop(name, None), prefix + name
            if stat.S_ISDIR(status.st_mode):
                self._settle(child, status, row)
            elif not row or row.cover == Cover.TOO_LARGE or not row.vouches_for(status):
                self._entries.append(child)
            elif status.st_nlink > 1:
                self._archive.note_linked(child, row)
        for name, row in rows.items():
            self._settle(prefix + name, None, row)

    def _mark_unlisted(self, key: str) -> None:
        if key in self.deltas or key in self._named:
            self.uncovered[f"{key}/"] = Cover.UNREADABLE
        if row := self._index.get(key):
            self._index.put(key, row._replace(changed=0), row)

    def _statuses(self, key: str) -> dict[str, os.stat_result]:
        try:
            with list_folder(self._archive.workspace, key and f"{key}/") as listing:
                return listing.statuses()
        except OSError as error:
            if error.errno in nofollow.ABSENT:
                return {}
            raise

    def _look(self, key: str, *, defer: bool = True) -> None:
        self._seen.add(key)
        parent, _, name = key.rpartition("/")
        row = self._index.get(key)
        try:
            status = nofollow.status_in(folder := self._open(parent), name)
            if not status or stat.S_ISDIR(status.st_mode):
                self._settle(key, status, row)
            elif defer and status.st_size > INLINE_BYTES:
                insort(self._large, (-status.st_size, key))
            else:
                self._read(key, folder, status, row)
        except PermissionError:
            self.uncovered[key] = Cover.UNREADABLE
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
        elif join(self._archive.workspace, key) != self._archive.own_state:
            was_folder = old is not None and old.node.is_folder
            cover = old.cover if old and was_folder else Cover.IGNORED * self._ignores(key, True)
            self._replace(key, old, IndexRow.of_folder(status, Cover(cover)))
            self._covers[key] = cover
            if not was_folder:
                self._new_folders.add(key)
            elif old and not old.changed:
                self._newly_covered.append(key)
            (self._folders if cover == Cover.KEPT else self.ignored_folders).append(key)

    def _read(self, key: str, folder: int, status: os.stat_result, old: IndexRow | None) -> None:
        self.done += 1
        size = status.st_size
        is_suspect = key in self._named and size <= INLINE_BYTES
        if git.is_lock(key) or (
            old and old.cover != Cover.TOO_LARGE and not is_suspect and old.vouches_for(status)
        ):
            return
        was_kept = old is not None and old.cover == Cover.KEPT and old.size > self._archive.small_bytes
        if size > self._archive.small_bytes and not was_kept and self._ignores(key, False):
            row = IndexRow.of(status, Node.unread(status), Cover.IGNORED)
        else:
            room = self._archive.room + (old.cost if old else 0)
            row = self._archive.reader.row(
                key, folder, status, old, room, pack=self.done + self.waiting > _MANY_FILES
            )
        self._replace(key, old, row)

    def _replace(self, key: str, old: IndexRow | None, new: IndexRow | None) -> None:
        if old == new:
            return
        if not (old and new and old.inode == new.inode):
            self.saw_names_change |= not git.repository_of(key)
        before, after = old and old.node, new and new.node
        if before and before.is_folder and not (after and after.is_folder):
            self._covers = {"": Cover.KEPT}
            for inner, row in self._index.drop_under(key):
                self._report(inner, row, None)
        if new:
            self._index.put(key, new, old)
        elif old:
            self._index.drop(key, old)
        self._report(key, old, new)
        # A write through one hard link raises no event for the others.
        for inode in {node.shared_inode for node in (before, after) if node and node.shared_inode}:
            self._entries += (name for name in self._index.names_of(inode) if name not in self._seen)
        self._archive.note_linked(key, new if after and after.shared_inode else None)

    def _report(self, key: str, old: IndexRow | None, new: IndexRow | None) -> None:
        before, after = old and old.node, new and new.node
        if old and not old.is_uncovered:
            self.known_inodes.add(old.inode)
        if same(before, after):
            return
        if (folder := folder_ruled_by(key)) is not None:
            self._ruled.add(folder)
        if not old and self._newly_covered and any(is_within(key, top) for top in self._newly_covered):
            return
        if old and new and old.cover == Cover.TOO_LARGE and old[:3] == new[:3]:
            return
        if old and old.is_uncovered:
            self.uncovered[key + "/" * old.node.is_folder] = old.cover
        if new and new.is_uncovered:
            self.uncovered[key + "/" * new.node.is_folder] = new.cover
        extend(self.deltas, [(key, _reversible_part(old, new))])

    def _follow_rules(self) -> None:
        """Judge afresh what lies under ignore rules that have changed. That is no change to the files."""
        rules = self._rules = IgnoreRules(self._archive.workspace)
        while self._ruled:
            for key, row in self._index.subject_to_ignoring(self._ruled.pop()):
                is_folder = row.node.is_folder
                is_ignored = rules.ignores(key, is_folder)
                if row.cover == Cover.IGNORED and not is_ignored and self._index.get(key):
                    self._index.drop(key, row)
                    self._newly_covered.append(key)
                    self._entries.append(key)
                    self._seen.discard(key)
                elif is_ignored and row.cover == Cover.KEPT and not self._by_agent and self._index.get(key):
                    self._index.drop_under(key)
                    self._index.put(key, row._replace(cover=Cover.IGNORED), row)
        self._covers = {"": Cover.KEPT}

    def _ignores(self, key: str, is_folder: bool) -> bool:
        if not self._rules:
            self._rules = IgnoreRules(
                self._archive.workspace, self._old_rules if self._by_agent else read_rules
            )
        return self._rules.ignores(key, is_folder)

    def _old_rules(self, path: str) -> bytes:
        key = self._archive.names.key(path)
        if key.startswith("/") or folder_ruled_by(key) in self._new_folders:
            return read_rules(path)
        row = self._index.get(key)
        node = self.deltas[key].before if key in self.deltas else row and row.node
        return (node and node.is_file and self._archive.store.read(node.content, MOST_RULE_BYTES)) or b""

    def _open(self, key: str) -> int:
        if not self._parent or self._parent[0] != key:
            self._close_parent()
            self._parent = (key, nofollow.open_folder(join(self._archive.workspace, key)))
        return self._parent[1]

    def _close_parent(self) -> None:
        if self._parent:
            os.close(self._parent[1])
            self._parent = None


def _reversible_part(old: IndexRow | None, new: IndexRow | None) -> Delta:
    """An ignored folder counts as nothing. A file that is not held can neither come back nor safely go."""
    if old and old.is_uncovered and not old.node.is_folder:
        return Delta(None, None)
    before = None if not old or old.is_uncovered else old.node
    if not new or (new.is_uncovered and (new.node.is_folder or not before)):
        return Delta(before, None)
    return Delta(before, new.node)
