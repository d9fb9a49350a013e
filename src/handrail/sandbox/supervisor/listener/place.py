"""An entry of the host's file system, held by its folder so that no link can lead it elsewhere."""

from __future__ import annotations

import os

from .. import mounts

_LONGEST_STRIDE = 1000
"""In characters, which take up to four bytes."""


class Place:
    """`path` is None for what has no name, such as a pipe or a deleted file. Close it after use."""

    def __init__(self, path: str | None, name: str = "") -> None:
        self.path, self.name = path, name
        self.folder = self.pinned = -1
        self.status: os.stat_result | None = None
        self.slash = ""
        """The one that the caller's path ended in, if any."""

    @classmethod
    def at(cls, path: str, as_itself: bool = False) -> Place:
        """`as_itself` is for a folder that was named by `.` or `..`, which cannot be removed that way."""
        above, _, name = path.rpartition("/")
        place = cls(path, "." if as_itself or not name else name)
        place.folder = _open_folder(path if as_itself else above or "/")
        try:
            place.status = os.lstat(place.name, dir_fd=place.folder)
        except FileNotFoundError:
            pass
        except OSError:
            place.close()
            raise
        return place

    @classmethod
    def nameless(cls, pinned: int) -> Place:
        place = cls(None)
        place.pinned, place.status = pinned, os.fstat(pinned)
        return place

    def pin(self) -> str:
        """A path that leads to this very file, whatever takes its name. `status` is then that file's."""
        if self.pinned < 0:
            self.pinned = os.open(self.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=self.folder)
            self.status = os.fstat(self.pinned)
        return mounts.name_of(self.pinned)

    def close(self) -> None:
        for fd in (self.folder, self.pinned):
            if fd >= 0:
                os.close(fd)


def _open_folder(path: str) -> int:
    if len(path) <= _LONGEST_STRIDE:
        return mounts.open_exactly(path, flags=os.O_DIRECTORY)
    folder = os.open("/", os.O_PATH)
    for name in filter(None, path.split("/")):
        try:
            inner = mounts.open_exactly(name, folder, os.O_DIRECTORY)
        finally:
            os.close(folder)
        folder = inner
    return folder
