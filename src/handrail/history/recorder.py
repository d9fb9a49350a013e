"""Records the paths that the committer touches, wherever they are."""

import errno
import os
import stat

from handrail.core.paths import is_within
from handrail.core.wording import size
from handrail.files import nofollow
from handrail.files.committer.transaction import ChangeObserver
from handrail.history.archive import Archive
from handrail.history.nodes import Delta, Node, Parts, same
from handrail.history.store import INLINE_BYTES
from handrail.history.tally import Tally, TallyEntry
from handrail.sandbox.supervisor.saved.records import State

_ALWAYS_KEPT_BYTES = 64 * 1024 * 1024


class Recorder(ChangeObserver):
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._reader = archive.reader(max(archive.settings.max_bytes, _ALWAYS_KEPT_BYTES))
        self._tally = Tally()
        self._before: dict[TallyEntry, Node | None] = {}
        self._after: dict[TallyEntry, Node | None] = {}
        self.node = self._reader.node

    def see(self, path: str) -> None:
        self._after.pop(entry := self._entry(path), None)
        if entry not in self._before:
            self._before[entry] = self.node(path)

    def left(self, path: str, status: os.stat_result, content: bytes) -> None:
        if len(content) <= INLINE_BYTES and not self._reader.rebuildables.depth(path, False):
            node = Node.of(State.of(status), self._archive.store.add_bytes(content))
            self._after[self._entry(path)] = node._replace(attributes=None)

    def takes_whole(self, path: str) -> bool:
        """A small file is recorded by its content, which makes the better diff."""
        status = nofollow.status_of(path)
        return status is not None and (stat.S_ISDIR(status.st_mode) or status.st_size > INLINE_BYTES)

    def moved(self, source: str, target: str) -> None:
        self._tally.move(self._archive.names.key(source), self._archive.names.key(target))

    def still_sees(self, path: str, node: Node | None) -> bool:
        self.see(path)
        seen = self._before[self._entry(path)]
        if node and seen and node.is_file and node.is_unread != seen.is_unread:
            return node.seems_like(seen)
        return same(seen, node)

    def look_last_under(self, folder: str) -> None:
        for entry in self._before.keys() - self._after.keys():
            if (path := self._path_of(entry)) and path != folder and is_within(path, folder):
                self._after[entry] = self.node(path)

    def parts(self) -> Parts:
        """From each path as it was first seen to what it is now."""
        self._reader.room = max(self._reader.room, self._archive.settings.max_bytes)
        for entry, before in self._before.items():
            if entry not in self._after:
                path = self._path_of(entry)
                self._after[entry] = self.node(path, keep=INLINE_BYTES * 32) if path else None
            self._tally.put(entry, Delta(before, self._after[entry]))
        return self._tally.parts()

    def refuse_loss(self, parts: Parts) -> None:
        """Raise if a file is being destroyed that could not be brought back."""
        for part in parts:
            for key, delta in part.deltas.items():
                if (lost := self._archive.loss_in(delta)) and lost.is_file and not lost.rebuildable:
                    limit = size(self._archive.settings.max_bytes)
                    reason = (
                        "undo cannot keep a copy (it must be readable, and fit on the disk and in "
                        f"history.max_bytes, {limit}). To do without, use bash with "
                        'escalate={"no_undo": true}'
                    )
                    raise OSError(errno.EFBIG, reason, self._archive.names.real(key))

    def _entry(self, path: str) -> TallyEntry:
        return self._tally.at(self._archive.names.key(path))

    def _path_of(self, entry: TallyEntry) -> str | None:
        return (key := entry.path()) and self._archive.names.real(key)
