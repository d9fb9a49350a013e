"""Places outside the workspace that need masks. No watcher covers them, so they are polled."""

import os
import time
from collections.abc import Iterable

from handrail.core.paths import is_within, outermost, parent_of
from handrail.files.disk import Signature, signature
from handrail.protection.index import ProtectionIndex

MOST_FOLDERS = 20_000
_MOST_POLLED_EACH_TIME = 300
_SLOW_POLL_SECONDS = 2
_KERNEL_FOLDERS = ("/proc", "/sys", "/dev")


class OutsidePlaces:
    """A folder's signature changes when an entry is added, removed or replaced."""

    def __init__(self, index: ProtectionIndex, workspace: str) -> None:
        self._index = index
        self._workspace = workspace
        self.trees: tuple[str, ...] = ()
        self.cut_short: set[str] = set()
        """The trees that have too many folders to search to the end."""
        self._signatures: dict[str, Signature | None] = {}
        self._holders: list[str] = []
        self._holder_times: list[int] = []
        self._polled_at = 0.0
        self._room = 0

    def cover(self, trees: Iterable[str], single_paths: Iterable[str], afresh: bool) -> None:
        before, self.trees = () if afresh else self.trees, outermost(trees)
        if afresh:
            self._signatures, self.cut_short = {}, set()
        self._holders = list(set(map(parent_of, single_paths)))
        self._holder_times = _change_times(self._holders)
        self._look_at([tree for tree in self.trees if tree not in before])

    def is_slow(self) -> bool:
        """Whether the next poll has many folders to look at."""
        is_due = time.monotonic() - self._polled_at > _SLOW_POLL_SECONDS
        return is_due and len(self._signatures) > _MOST_POLLED_EACH_TIME

    def make_due(self) -> None:
        """Have the next poll look at every folder, however many there are."""
        self._polled_at = float("-inf")

    def poll(self, thorough: bool) -> None:
        if (times := _change_times(self._holders)) != self._holder_times:
            self._holder_times, self._index.changed = times, True
        if not self._signatures:
            return
        if not thorough and len(self._signatures) > _MOST_POLLED_EACH_TIME and not self.is_slow():
            return
        self._polled_at = time.monotonic()
        if changed := [path for path, before in self._signatures.items() if signature(path) != before]:
            self._look_at(changed)

    def _look_at(self, paths: list[str]) -> None:
        self._signatures.update((path, signature(path)) for path in paths)
        for path in outermost(paths):
            self._room = MOST_FOLDERS
            self._index.update([path], self._visit)
            if self._room < 0:
                self.cut_short.add(path)
        # A file that is changed in place leaves its folder's signature as it was.
        for path in self._index.touched:
            if parent_of(path) in self._signatures:
                self._signatures[path] = signature(path)

    def _visit(self, folder: str) -> bool:
        if is_within(folder, self._workspace):
            return True
        self._room -= 1
        if self._room < 0 or folder in _KERNEL_FOLDERS:
            return False
        self._signatures[folder] = signature(folder)
        return True


def _change_times(folders: list[str]) -> list[int]:
    try:
        return [os.stat(folder).st_ctime_ns for folder in folders]
    except OSError:
        return [found[3] if (found := signature(folder)) else 0 for folder in folders]
