"""Mounting by descriptor. No path is resolved through a link, which a command could have swapped in."""

import os
import stat

from . import kernel

READ_ONLY, NO_SUID, NO_DEVICES = 1, 2, 4
RECURSIVE_PRIVATE = 0x4000 | 0x40000

_CWD, _EMPTY_PATH, _RECURSIVE = -100, 0x1000, 0x8000
_NO_SYMLINKS, _CLONE, _BOTH_EMPTY_PATHS, _DETACH = 4, 1, 0x44, 2


def open_exactly(path: str) -> int:
    how = kernel.words(os.O_PATH | os.O_CLOEXEC, 0, _NO_SYMLINKS)
    return kernel.call("openat2", _CWD, path, how, len(how), about=path)


class Opened:
    """`with Opened(path) as fd`: a descriptor for exactly that path."""

    def __init__(self, path: str) -> None:
        self._fd = open_exactly(path)

    def __enter__(self) -> int:
        return self._fd

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)


def name_of(fd: int) -> str:
    return f"/proc/self/fd/{fd}"


def is_folder(fd: int) -> bool:
    return stat.S_ISDIR(os.fstat(fd).st_mode)


def mount_new(kind: str, target: str, options: str = "", flags: int = NO_SUID | NO_DEVICES) -> None:
    kernel.call("mount", kind, target, kind, flags, options, about=kind)


def clone(path: str, flags: int = 0) -> int:
    """A loose copy of all that is mounted at and under the path."""
    with Opened(path) as fd:
        tree = kernel.call("open_tree", fd, "", _CLONE | os.O_CLOEXEC | _EMPTY_PATH | _RECURSIVE, about=path)
    if flags:
        kernel.call("mount_setattr", tree, "", _EMPTY_PATH | _RECURSIVE, kernel.words(flags, 0, 0, 0), 32)
    return tree


def attach(tree: int, path: str) -> None:
    """Mount a loose tree, and close its descriptor."""
    try:
        with Opened(path) as target:
            kernel.call("move_mount", tree, "", target, "", _BOTH_EMPTY_PATHS, about=path)
    finally:
        os.close(tree)


def detach(path: str) -> None:
    with Opened(path) as fd:
        kernel.call("umount2", name_of(fd), _DETACH, about=path)


def set_read_only(path: str, read_only: bool) -> None:
    change = kernel.words(READ_ONLY, 0, 0, 0) if read_only else kernel.words(0, READ_ONLY, 0, 0)
    with Opened(path) as fd:
        kernel.call("mount_setattr", fd, "", _EMPTY_PATH, change, len(change), about=path)


def make_point(path: str, folder: bool, mode: int = 0o755) -> None:
    """Make sure that there is something to mount on."""
    try:
        os.close(open_exactly(path))
    except FileNotFoundError:
        parent, name = os.path.split(path)
        make_point(parent, True, mode)
        with Opened(parent) as fd:
            if folder:
                os.mkdir(name, mode, dir_fd=fd)
            else:
                os.close(os.open(name, os.O_CREAT | os.O_EXCL, 0, dir_fd=fd))


def become_root(path: str) -> None:
    os.chdir(path)
    kernel.call("pivot_root", ".", ".")
    kernel.call("umount2", ".", _DETACH)
    os.chdir("/")


def points(process: int | str = "self") -> set[str]:
    """Every path that something is mounted on."""
    with open(f"/proc/{process}/mountinfo", "rb") as table:
        return {unescape(line.split(b" ")[4]) for line in table}


def unescape(field: bytes) -> str:
    first, *escaped = field.split(b"\\")
    return os.fsdecode(first + b"".join([bytes([int(part[:3], 8)]) + part[3:] for part in escaped]))
