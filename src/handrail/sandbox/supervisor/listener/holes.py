"""The masks, for the calls that the listener makes itself. They give the errors that mounts would."""

from __future__ import annotations

import errno
import os

from .. import mounts
from ..masks import Mask
from .place import Place
from .stop import failure

Inode = tuple[int, int]
_SPARED = "spared"
_STRICTEST_FIRST = ("hidden", "read_only")


class Holes:
    """A mask holds by its path, which outlasts a replaced file, and by its inode, which follows a move."""

    def __init__(self) -> None:
        self._paths: dict[str, str] = {}
        self._inodes: dict[Inode, tuple[str, str, int]] = {}
        """Each with its kind, the path that it had, and a descriptor that keeps its number from reuse."""
        self._unmasked: set[Inode] = set()
        self._stand_ins: dict[str, str] = {}

    def apply(self, masks: dict[str, Mask], stand_ins: dict[str, str]) -> None:
        self._stand_ins = {path: stand_ins[path] for path in stand_ins if masks.get(path) == ("hidden", ())}
        self._paths = {inner: _SPARED for _, spared in masks.values() for inner in spared}
        self._paths |= {
            path: kind for path, (kind, _) in masks.items() if kind != "pinned" or path not in self._paths
        }
        old, self._inodes, self._unmasked = self._inodes, {}, set()
        for path, kind in self._paths.items():
            try:
                self._hold(kind, path, mounts.open_exactly(path))
            except OSError as error:
                if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES):
                    raise
        for kind, path, fd in old.values():
            if kind == "hidden" and _has_travelled(path, fd):
                self._hold(kind, path, fd)
            else:
                os.close(fd)

    def stand_in_for(self, place: Place) -> str | None:
        return self._stand_ins.get(place.path or "") if place.status and not place.slash else None

    def check_reading(self, place: Place) -> None:
        if self._kind_of(place) == "hidden":
            raise failure(errno.EACCES)

    def check_changing(self, place: Place) -> None:
        if kind := self._kind_of(place):
            raise failure(errno.EACCES if kind == "hidden" else errno.EROFS)

    def check_removing(self, place: Place) -> None:
        if place.status and (_inode(place.status) in self._inodes or place.path in self._paths):
            raise failure(errno.EBUSY)
        self.check_changing(place)

    def _hold(self, kind: str, path: str, fd: int) -> None:
        held = self._inodes.get(inode := _inode(os.fstat(fd)))
        if held and kind != "hidden":
            os.close(fd)
            return
        if held:
            os.close(held[2])
        self._inodes[inode] = (kind, path, fd)

    def _kind_of(self, place: Place) -> str:
        if place.access & os.O_PATH:
            return "hidden"  # Anyone can hold a file that way, and there is no telling where it was.
        held = self._inodes.get(_inode(place.status)) if place.status else None
        if held and held[0] != "pinned":
            by_inode = held[0]
        else:
            by_inode = self._kind_of_folder(place.folder) if place.folder >= 0 else ""
        path = place.path or ""
        while path and self._paths.get(path, "pinned") == "pinned":
            path = path.rpartition("/")[0]
        found = (by_inode, self._paths.get(path))
        return next((kind for kind in _STRICTEST_FIRST if kind in found), "")

    def _kind_of_folder(self, folder: int) -> str:
        """No command moves a folder into a mask, so it is enough to learn once that it lies in none."""
        passed: set[Inode] = set()
        current = os.dup(folder)
        try:
            while (inode := _inode(os.fstat(current))) not in self._unmasked and inode not in passed:
                if inode in self._inodes and self._inodes[inode][0] != "pinned":
                    return self._inodes[inode][0]
                passed.add(inode)
                child, current = current, os.open("..", os.O_PATH, dir_fd=current)
                os.close(child)
        finally:
            os.close(current)
        self._unmasked |= passed
        return ""


def _inode(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def _has_travelled(path: str, fd: int) -> bool:
    """Whether a folder above it was renamed. The host may not have seen it arrive yet."""
    try:
        now = os.readlink(mounts.name_of(fd))
    except OSError:
        return True
    return now != path and os.path.basename(now) == os.path.basename(path)
