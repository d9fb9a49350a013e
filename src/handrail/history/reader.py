"""Turns what is on disk into nodes, and puts the content in the store."""

import os
import stat
import time

from handrail.files import nofollow
from handrail.history import git
from handrail.history.index import Cover, IndexRow
from handrail.history.nodes import Node
from handrail.history.store import Store

LARGEST_COPIED_PACK = 256 * 1024 * 1024


class NodeReader:
    def __init__(self, store: Store) -> None:
        self._store = store

    def row(
        self,
        key: str,
        folder: int,
        status: os.stat_result,
        old: IndexRow | None,
        room: int,
        pack: bool = False,
    ) -> IndexRow:
        """For anything but a folder. A file of more than `room` bytes is not copied."""
        name = key.rpartition("/")[2]
        if stat.S_ISLNK(status.st_mode):
            points_to = os.fsencode(os.readlink(name, dir_fd=folder))
            return IndexRow.of(status, Node.of(status, points_to), Cover.KEPT)
        if not stat.S_ISREG(status.st_mode):
            cover = Cover.KEPT if stat.S_ISFIFO(status.st_mode) else Cover.SPECIAL
            return IndexRow.of(status, Node.of(status), cover)
        read_at = time.time_ns()
        try:
            file, status = nofollow.open_regular(folder, name)
        except PermissionError:
            if old and old.cover == Cover.KEPT and old.seems_like(status):
                return IndexRow.of(status, Node.of(status, old.node.content), Cover.KEPT)
            return IndexRow.of(status, Node.unread(status), Cover.UNREADABLE)
        try:
            size = status.st_size
            is_large_pack = size > min(room, LARGEST_COPIED_PACK) and _is_pack(key)
            if is_large_pack and (digest := self._store.add_link(folder, name, file, size)):
                status = os.fstat(file)
                row = IndexRow.of(status, Node.of(status, digest), Cover.LINKED)
                # The link itself has just set the change time, and git never rewrites a pack.
                return row._replace(changed=status.st_ctime_ns)
            if size > room:
                return IndexRow.of(status, Node.unread(status), Cover.TOO_LARGE)
            digest = self._store.add(file, size, pack=pack)
            return IndexRow.of(status, Node.of(status, digest), Cover.KEPT, read_at)
        finally:
            os.close(file)


def _is_pack(key: str) -> bool:
    return key.endswith(".pack") and git.object_store_of(key) is not None
