"""Records the paths that the committer touches, wherever they are."""

import errno
import os
import stat

from handrail.core.wording import size
from handrail.files import nofollow
from handrail.files.committer.transaction import ChangeObserver
from handrail.history.archive import Archive
from handrail.history.index import Cover
from handrail.history.nodes import Delta, Deltas, Node, same
from handrail.history.store import INLINE_BYTES

_ALWAYS_KEPT_BYTES = 64 * 1024 * 1024


class Recorder(ChangeObserver):
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._room = max(archive.settings.max_bytes, _ALWAYS_KEPT_BYTES)
        self._before: dict[str, Node | None] = {}
        self._after: dict[str, Node | None] = {}
        self.uncovered: dict[str, int] = {}

    def see(self, path: str) -> None:
        self._after.pop(path, None)
        if path not in self._before:
            self._before[path] = self.node(path)

    def found(self, path: str, status: os.stat_result, content: bytes) -> None:
        if path not in self._before and len(content) <= INLINE_BYTES:
            self._before[path] = Node.of(status, self._archive.store.add_bytes(content))

    def left(self, path: str, status: os.stat_result, content: bytes) -> None:
        if len(content) <= INLINE_BYTES:
            self._after[path] = Node.of(status, self._archive.store.add_bytes(content))

    def still_sees(self, path: str, node: Node | None) -> bool:
        self.see(path)
        return same(self._before[path], node)

    def look_last_under(self, folder: str) -> None:
        """The folder is about to lose the permission to enter it."""
        for path in self._before.keys() - self._after.keys():
            if path.startswith(f"{folder}/"):
                self._after[path] = self.node(path)

    def node(self, path: str) -> Node | None:
        """What is at a path now. Its content is stored."""
        try:
            with nofollow.Parent(path) as (folder, name):
                status = nofollow.status_in(folder, name)
                if not status or stat.S_ISDIR(status.st_mode):
                    return status and Node.of(status)
                return self._entry(path, folder, status)
        except OSError as error:
            if error.errno in nofollow.ABSENT:
                return None
            raise

    def deltas(self) -> Deltas:
        """From each path as it was first seen to what it is now."""
        deltas = {}
        for path, before in self._before.items():
            key = self._archive.names.key(path)
            after = self._after[path] if path in self._after else self.node(path)
            if same(before, after):
                continue
            if unkept := next((node for node in (before, after) if node and not node.is_restorable), None):
                self.uncovered.setdefault(key, Cover.TOO_LARGE if unkept.is_file else Cover.SPECIAL)
            if before.is_restorable if before else after and after.is_restorable:
                deltas[key] = Delta(before, after)
        return deltas

    def refuse_loss(self, paths: list[str]) -> None:
        """Raise if one of these, which are being deleted, is too large to bring back."""
        for path in paths:
            node = self._before.get(path)
            if node and node.is_file and not node.is_restorable:
                limit = size(self._archive.settings.max_bytes)
                reason = (
                    f"history cannot keep a copy (it must be readable, and fit in history.max_bytes, {limit})"
                )
                raise OSError(errno.EFBIG, reason, path)

    def _entry(self, path: str, folder: int, status: os.stat_result) -> Node:
        key = self._archive.names.key(path)
        needs_index = status.st_size > INLINE_BYTES or not status.st_mode & stat.S_IRUSR
        old = self._archive.index.get(key) if needs_index else None
        if old and not old.is_uncovered and old.vouches_for(status):
            return old.node
        added = self._archive.store.added_bytes
        row = self._archive.reader.row(key, folder, status, old, self._room)
        self._room -= self._archive.store.added_bytes - added
        if row.cover == Cover.UNREADABLE:
            self.uncovered[key] = row.cover
        return row.node
