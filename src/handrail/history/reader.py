"""Turns what is on disk into nodes, and puts the content in the store."""

import errno
import os
import stat
from functools import cached_property

from handrail.files import nofollow
from handrail.history.nodes import Node
from handrail.history.store import Store
from handrail.sandbox.supervisor.saved import contents
from handrail.sandbox.supervisor.saved.rebuildable import Rebuildables
from handrail.sandbox.supervisor.saved.records import State


class NodeReader:
    """For one step. It reads about `room` bytes, and takes further files by their size and time."""

    def __init__(self, store: Store, workspace: str, room: int) -> None:
        self._store = store
        self._workspace = workspace
        self.room = room

    @cached_property
    def rebuildables(self) -> Rebuildables:
        return Rebuildables(self._workspace)

    def node(self, path: str, keep: int | None = None) -> Node | None:
        """A file of over `keep` bytes gets its digest, but is not stored."""
        try:
            with nofollow.Parent(path) as (folder, name):
                status = nofollow.status_in(folder, name)
                return status and self.entry(path, folder, status, keep)
        except OSError as error:
            if error.errno in nofollow.ABSENT:
                return None
            error.filename = path
            raise

    def entry(self, path: str, folder: int, status: os.stat_result, keep: int | None = None) -> Node:
        name, state = path.rpartition("/")[2], State.of(status)
        state.rebuildable = self.rebuildables.depth(path, stat.S_ISDIR(state.mode))
        if stat.S_ISLNK(state.mode):
            return Node.of(state, os.fsencode(os.readlink(name, dir_fd=folder)))
        if not stat.S_ISREG(state.mode):
            state.attributes = contents.attributes_of(path)
            return Node.of(state)
        try:
            file, status = nofollow.open_regular(folder, name)
        except PermissionError:
            return Node.of(state)._replace(attributes=None)
        try:
            state.attributes = contents.attributes_of(file)
            return Node.of(state, self._content(file, status, keep))
        finally:
            os.close(file)

    def _content(self, file: int, status: os.stat_result, keep: int | None) -> bytes | None:
        if (cost := contents.used_bytes(status)) > self.room:
            return None
        self.room -= cost
        if keep is None or status.st_size <= keep:
            try:
                return self._store.add(file, status.st_size)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
        return self._store.digest(file, status.st_size)
