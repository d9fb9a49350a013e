"""Opens paths without following links, so that what was judged is what is touched.

Paths are already resolved, and absolute unless they start at the descriptor `origin`. A link met on the way
raises ENOTDIR or ELOOP.
"""

import ctypes
import errno
import os
import stat
import sys
from collections.abc import Callable
from contextlib import suppress

ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
"""The errors which mean that nothing is at a path, short of following a link."""

LIST = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# Passing through a folder must not need the right to list it.
_PASS = LIST | getattr(os, "O_PATH", 0)

_MOST_SEARCHES = 20

_libc = ctypes.CDLL(None, use_errno=True)
_renameat2 = getattr(_libc, "renameat2", None)
_NO_REPLACE, _NO_SYMLINKS = 1, 4
_OPENAT2, _HERE, _PATH_MAX = ctypes.c_long(437), -100, 4096
_HOW = (ctypes.c_uint64 * 3)(_PASS | os.O_CLOEXEC, 0, _NO_SYMLINKS)
_HOW_TO_LIST = (ctypes.c_uint64 * 3)(LIST | os.O_CLOEXEC, 0, _NO_SYMLINKS)
_HOW_BYTES = ctypes.c_size_t(ctypes.sizeof(_HOW))


def open_folder(path: str, origin: int | None = None) -> int:
    """A descriptor to use as `dir_fd`. The caller closes it."""
    start, encoded = _checked(path, origin)
    if sys.platform == "linux" and encoded and (folder := _open_in_strides(start, encoded)) >= 0:
        return folder
    folder = os.open("/", _PASS) if origin is None else os.dup(origin)
    for name in filter(None, path.split("/")):
        try:
            child = os.open(name, _PASS, dir_fd=folder)
        finally:
            os.close(folder)
        folder = child
    return folder


def open_to_list(path: str, origin: int | None = None) -> int:
    """A folder's descriptor that can be read. The caller closes it."""
    start, encoded = _checked(path, origin)
    if sys.platform == "linux":
        listing: int = _libc.syscall(_OPENAT2, ctypes.c_long(start), encoded, _HOW_TO_LIST, _HOW_BYTES)
        if listing >= 0:
            return listing
    with Parent(path, origin) as (folder, name):
        return os.open(name, LIST, dir_fd=folder)


def _checked(path: str, origin: int | None) -> tuple[int, bytes]:
    """Where the kernel is to start, and the way from there."""
    if (path and (path[0] == "/") != (origin is None)) or "/../" in f"/{path}/" or "\0" in path:
        raise ValueError(f"{path!r} is not an absolute, resolved path, nor one below a given folder")
    return (_HERE, os.fsencode(path or "/")) if origin is None else (origin, os.fsencode(path))


def _open_in_strides(origin: int, path: bytes) -> int:
    """One call for as much of the path as the kernel takes. Negative if it must go name by name."""
    start = origin
    while True:
        end = len(path) if len(path) < _PATH_MAX else path.rfind(b"/", 0, _PATH_MAX)
        folder: int = _libc.syscall(_OPENAT2, ctypes.c_long(start), path[:end], _HOW, _HOW_BYTES)
        if start != origin:
            os.close(start)
        if folder < 0 and ctypes.get_errno() == errno.ENOENT:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        if folder < 0 or not (path := path[end:].lstrip(b"/")):
            return folder
        start = folder


class Parent:
    """`with Parent(path) as (folder, name)`: the folder that holds it, open for the block, and its name."""

    def __init__(self, path: str, origin: int | None = None) -> None:
        parent, _, name = path.rpartition("/")
        self._opened = open_folder(parent, origin), name or "."

    def __enter__(self) -> tuple[int, str]:
        return self._opened

    def __exit__(self, *error: object) -> None:
        os.close(self._opened[0])


def make_folders(path: str) -> None:
    try:
        os.close(open_folder(path))
    except FileNotFoundError:
        make_folders(path.rpartition("/")[0])
        with Parent(path) as (folder, name):
            os.mkdir(name, dir_fd=folder)


def open_regular(folder: int, name: str, flags: int = os.O_RDONLY) -> tuple[int, os.stat_result]:
    """Open a regular file. A FIFO that has taken its place raises, and does not block."""
    file = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=folder)
    status = os.fstat(file)
    if not stat.S_ISREG(status.st_mode):
        os.close(file)
        raise OSError(errno.EINVAL, "Not a regular file", name)
    return file, status


def status_in(folder: int, name: str) -> os.stat_result | None:
    try:
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None


def status_of(path: str) -> os.stat_result | None:
    try:
        with Parent(path) as (folder, name):
            return status_in(folder, name)
    except OSError as error:
        if error.errno in ABSENT:
            return None
        raise


def change_mode(folder: int, name: str, mode: int) -> None:
    if sys.platform != "linux":
        os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
        return
    entry = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    try:
        if stat.S_ISLNK(os.fstat(entry).st_mode):
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), name)
        os.chmod(f"/proc/self/fd/{entry}", mode)
    finally:
        os.close(entry)


def change_own_mode(folder: int, mode: int) -> None:
    """Works on a folder that may not be entered, and so cannot be named as `.` either."""
    os.chmod(f"/proc/self/fd/{folder}" if sys.platform == "linux" else folder, mode)


def rename_to_free(source_folder: int, source: str, folder: int, name: str) -> None:
    """Rename, but raise FileExistsError rather than replace something."""
    if _renameat2:
        if _renameat2(source_folder, os.fsencode(source), folder, os.fsencode(name), _NO_REPLACE) == 0:
            return
        if (number := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS):
            raise OSError(number, os.strerror(number), name)
    if status_in(folder, name):
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST), name)
    os.rename(source, name, src_dir_fd=source_folder, dst_dir_fd=folder)


def drop_by_inode(folder: int, name: str, inode: int, is_it: Callable[[os.stat_result], bool]) -> None:
    """Remove a link or an empty folder that was given `name`, and may have another in `folder` by now."""
    candidate: str | None = name
    for _ in range(_MOST_SEARCHES):
        if candidate is None:
            return
        status = status_in(folder, candidate)
        if status and status.st_ino == inode:
            with suppress(NotADirectoryError, IsADirectoryError):
                if is_it(status):
                    (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(candidate, dir_fd=folder)
                return
        candidate = _name_of(folder, inode)


def _name_of(folder: int, inode: int) -> str | None:
    try:
        listing = os.open(".", LIST, dir_fd=folder)
    except PermissionError:
        return None
    try:
        with os.scandir(listing) as entries:
            return next((entry.name for entry in entries if entry.inode() == inode), None)
    finally:
        os.close(listing)
