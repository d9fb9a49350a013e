"""Careful access to files that a command may have made: no link is followed and no pipe is waited on.

A command can make a path longer than the kernel takes. What lies there must not pass for absent.
"""

import errno
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from handrail.core.changes import Version
from handrail.files.nofollow import ABSENT, Parent, open_regular

T = TypeVar("T")

SMALL_FILE = 1024 * 1024
LARGEST_VERSION = 8 * SMALL_FILE
_MOST_LINKS = 40

Signature = tuple[int, int, int, int]
"""Inode, mode, size and change time. A command cannot set the last, so it cannot fake the whole."""


def look(path: str) -> os.stat_result | None:
    try:
        return _at_any_length(os.lstat, path)
    except (OSError, ValueError):
        return None


def signature(path: str) -> Signature | None:
    found = look(path)
    return found and (found.st_ino, found.st_mode, found.st_size, found.st_ctime_ns)


def is_folder(path: str) -> bool:
    found = look(path)
    return found is not None and stat.S_ISDIR(found.st_mode)


def is_file(path: str) -> bool:
    found = look(path)
    return found is not None and stat.S_ISREG(found.st_mode)


def is_closed_folder(mode: int) -> bool:
    """Its owner cannot list, enter or change it."""
    return stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU


def link_target(path: str) -> str | None:
    try:
        target: str = _at_any_length(os.readlink, path)
    except (OSError, ValueError):
        return None
    return target


def real_path(path: str) -> str:
    """`os.path.realpath` for an absolute path of any length."""
    spelled, _ = _trace(path)
    return spelled[-1]


def spellings(path: str) -> list[str]:
    """An absolute path as it is spelled, at each link on its way, and resolved. Any of them decides it."""
    spelled, _ = _trace(path)
    return list(dict.fromkeys(spelled))


def route(path: str) -> list[str]:
    """The links on the way to an absolute path, and then the path resolved."""
    spelled, links = _trace(path)
    return [*dict.fromkeys(links), spelled[-1]]


def _trace(path: str) -> tuple[list[str], list[str]]:
    """Its spellings, and the links on its way."""
    found, reached, names = [os.path.normpath(path)], "/", path.split("/")
    links: list[str] = []
    while names and len(links) <= _MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, names.pop(0)))
        if (aim := link_target(step)) is None:
            reached = step
            continue
        links.append(step)
        found.append(step if ".." in names else os.path.normpath(os.path.join(step, *names)))
        reached, names = "/" if aim.startswith("/") else reached, [*aim.split("/"), *names]
    return found if names else [*found, reached], links


def children(folder: str) -> list[str]:
    """The paths of its entries, if it can be listed."""
    try:
        descriptor = _at_any_length(os.open, folder, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return [os.path.join(folder, name) for name in os.listdir(descriptor)]
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return []


def entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def read_small(path: str, most: int = SMALL_FILE) -> bytes | None:
    """The bytes of a regular file, or None if it is anything else, or longer than `most`."""
    try:
        descriptor = _at_any_length(os.open, path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY)
    except (OSError, ValueError):
        return None
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode) or found.st_size > most:
            return None
        return os.read(descriptor, found.st_size + 1)
    except OSError:
        return None
    finally:
        os.close(descriptor)


def version_at(path: str) -> Version | None:
    """No link is followed, on the way either. Raises `OSError` for what is not small and ordinary."""
    try:
        with Parent(path) as (folder, name):
            mode = os.lstat(name, dir_fd=folder).st_mode
            if stat.S_ISDIR(mode):
                return Version(stat.S_IFDIR)
            if stat.S_ISLNK(mode):
                return Version(stat.S_IFLNK, os.fsencode(os.readlink(name, dir_fd=folder)))
            file, _ = open_regular(folder, name)
    except OSError as error:
        if error.errno in ABSENT:
            return None
        raise
    try:
        return version_in(file)
    finally:
        os.close(file)


def version_in(file: int) -> Version:
    if len(content := os.pread(file, LARGEST_VERSION + 1, 0)) > LARGEST_VERSION:
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG))
    return Version(stat.S_IFREG | os.fstat(file).st_mode & 0o777, content)


def read_text(path: str) -> str:
    return os.fsdecode(read_small(path) or b"")


def write_own(path: str, content: bytes, mode: int = 0o600) -> None:
    """Replace, in one step, a file in a folder that only Handrail writes."""
    with open(f"{path}.new", "wb") as file:
        os.fchmod(file.fileno(), mode)
        file.write(content)
    os.replace(f"{path}.new", path)


def replace_users_file(path: str, content: bytes) -> None:
    """In one step, with its owner and mode. A new one is private, since settings can hold keys."""
    folder, name = os.path.split(path)
    descriptor, draft = tempfile.mkstemp(prefix=f".{name}.", dir=folder)
    try:
        with open(descriptor, "wb") as file:
            if old := look(path):
                with suppress(PermissionError):
                    os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def _at_any_length(call: Callable[..., T], path: str, *arguments: int) -> T:
    try:
        return call(path, *arguments)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
    with Parent(path) as (folder, name):
        return call(name, *arguments, dir_fd=folder)
