"""An entry of the host's file system, held by its folder so that no link can lead it elsewhere."""

from __future__ import annotations

import ctypes
import os

from .. import kernel, mounts
from .stop import Again

_LONGEST_STRIDE = 1000
"""In characters, which take up to four bytes."""
_CWD, _NO_SYMLINKS = -100, 4
_ANY, _FOLDER = (
    kernel.words(os.O_PATH | os.O_CLOEXEC | flag, 0, _NO_SYMLINKS) for flag in (0, os.O_DIRECTORY)
)
_openat2 = kernel.prepared("openat2", ctypes.c_long, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_long)


class Place:
    """`path` is None for what has no name, such as a pipe or a deleted file. Close it after use."""

    def __init__(self, path: str | None, name: str = "") -> None:
        self.path, self.name = path, name
        self.folder = self.pinned = -1
        self.status: os.stat_result | None = None
        self.slash = ""
        """The one that the caller's path ended in, or the last link on its way."""
        self.access = os.O_RDWR
        """How the caller holds a file that has no name. That is all there is to judge it by."""

    @classmethod
    def at(cls, path: str, as_itself: bool = False, root: int | None = None) -> Place:
        """`as_itself` is for a folder that was named by `.` or `..`, which cannot be removed that way.

        With a caller's `root`, it is held through that caller's mounts.
        """
        above, _, name = path.rpartition("/")
        place = cls(path, "." if as_itself or not name else name)
        place.folder = _open_folder(path if as_itself else above or "/", root)
        try:
            place.status = os.lstat(place.name, dir_fd=place.folder)
        except FileNotFoundError:
            pass
        except OSError:
            place.close()
            raise
        return place

    @classmethod
    def nameless(cls, pinned: int, link: str) -> Place:
        """`pinned` was opened through `link`, which is in /proc."""
        place = cls(None)
        place.pinned, place.status = pinned, os.fstat(pinned)
        if _has_had_a_path(pinned):
            place.access = os.O_RDONLY if link.endswith("/exe") else _access_through(link, pinned)
        return place

    def pin(self) -> str:
        """A path that leads to this very file, whatever takes its name. `status` is then that file's."""
        if self.pinned < 0:
            flags = os.O_PATH | os.O_NOFOLLOW | (os.O_DIRECTORY if self.slash else 0)
            try:
                self.pinned = os.open(self.name, flags, dir_fd=self.folder)
            except FileNotFoundError:
                if self.status:
                    raise Again from None
                raise
            self.status = os.fstat(self.pinned)
        return mounts.name_of(self.pinned)

    def close(self) -> None:
        for fd in (self.folder, self.pinned):
            if fd >= 0:
                os.close(fd)


def probe(path: str, start: int = _CWD) -> int:
    """0 if something is there, and otherwise the error: ELOOP for any link on the way or at its end."""
    if (fd := _openat2(start, os.fsencode(path), _ANY, len(_ANY))) < 0:
        return ctypes.get_errno()
    os.close(fd)
    return 0


def _has_had_a_path(fd: int) -> bool:
    """Unlike a pipe or a namespace."""
    try:
        return os.readlink(mounts.name_of(fd))[0] == "/"
    except OSError:
        return True  # It is too long to tell.


def _access_through(link: str, pinned: int) -> int:
    """`O_PATH` unless it is still a descriptor that can read or write that file. See proc_pid_fdinfo(5)."""
    try:
        theirs, ours = _facts_of(link), _facts_of(mounts.name_of(pinned))
    except OSError:
        return os.O_PATH
    is_same = all(theirs.get(name) == ours.get(name) for name in (b"mnt_id", b"ino"))
    access = int(theirs[b"flags"], 8) & (os.O_ACCMODE | os.O_PATH)
    return access if is_same and access in (os.O_RDONLY, os.O_WRONLY, os.O_RDWR) else os.O_PATH


def _facts_of(link: str) -> dict[bytes, bytes]:
    folder, _, fd = link.rpartition("/")
    with open(f"{folder}info/{fd}", "rb", buffering=0) as file:
        return dict(line.partition(b":")[::2] for line in file.read(4096).splitlines())


def _open_exactly(path: str, start: int, how: bytes) -> int:
    if (fd := _openat2(start, os.fsencode(path), how, len(how))) < 0:
        raise kernel.last_error()
    return fd


def _open_folder(path: str, root: int | None) -> int:
    top, start = ("/", _CWD) if root is None else (".", root)
    if len(path) <= _LONGEST_STRIDE:
        return _open_exactly(top + path, start, _FOLDER)
    folder = os.open(top, os.O_PATH, dir_fd=start)
    for name in filter(None, path.split("/")):
        try:
            inner = _open_exactly(name, folder, _FOLDER)
        finally:
            os.close(folder)
        folder = inner
    return folder
