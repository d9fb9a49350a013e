"""The one walk of a tree, and its removal. No link is followed, not even one that is swapped in meanwhile.

A path is absolute and resolved, or relative to the descriptor `origin`. Neither its length nor its depth is
limited. A folder's prefix is its path from the top of the walk with a slash after it, and "" for the top.
"""

import os
import stat
from collections import deque
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

from handrail.core.paths import join
from handrail.files.disk import is_closed_folder
from handrail.files.nofollow import Parent, change_mode, open_to_list


@dataclass(frozen=True)
class Listing:
    """One folder, in no order. Its descriptor, and `stat` on its entries, work only while it is open."""

    prefix: str
    descriptor: int
    entries: list[os.DirEntry[str]]
    folders: list[str]
    """The names of the entries that are folders."""

    def statuses(self) -> dict[str, os.stat_result]:
        """By name, less what has gone since the listing."""
        found = {}
        for entry in self.entries:
            try:
                found[entry.name] = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
        return found

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self.descriptor)


def list_folder(top: str, prefix: str = "", origin: int | None = None) -> Listing:
    """For a `with` block."""
    descriptor = open_to_list(join(top, prefix[:-1]) if prefix else top, origin)
    try:
        with os.scandir(descriptor) as found:
            entries = list(found)
        folders = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
    except BaseException:
        os.close(descriptor)
        raise
    return Listing(prefix, descriptor, entries, folders)


def pass_over(prefix: str, error: OSError) -> None:
    """An `on_error` that leaves out the folders which cannot be read, or have gone."""


def walk(
    top: str,
    enter: Callable[[str], bool] | None = None,
    on_error: Callable[[str, OSError], None] | None = None,
    *,
    limit: int | None = None,
    origin: int | None = None,
) -> Iterator[Listing]:
    """The folders of a tree, nearest first. Each is open until the next is asked for.

    `enter` gets each prefix, the top's too, just before that folder is listed, and may keep the walk out.
    An `OSError` from either step goes to `on_error`, and without one is raised. No further folder is
    listed once `limit` entries have been.
    """
    waiting, seen = deque([""]), 0
    while waiting and (limit is None or seen < limit):
        prefix = waiting.popleft()
        try:
            if enter and not enter(prefix):
                continue
            listing = list_folder(top, prefix, origin)
        except OSError as error:
            if on_error is None:
                raise
            on_error(prefix, error)
            continue
        with listing:
            seen += len(listing.entries)
            waiting += [f"{prefix}{name}/" for name in listing.folders]
            yield listing


def entries_under(path: str) -> list[str]:
    """Everything under a folder, relative to it, parents first."""
    return [listing.prefix + entry.name for listing in walk(path) for entry in listing.entries]


def remove_tree(path: str, origin: int | None = None, *, strict: bool = False) -> None:
    """Remove all that can be of a file, link or folder, also where a command took its own rights away.

    With `strict`, the reason why something is left is then raised. Without `origin`, the way to the last
    name may lead through links.
    """
    parent, name = os.path.split(path)
    if name in ("", ".", ".."):
        raise ValueError(f"{path!r} does not end in the name of what is to be removed")
    if origin is None:
        path = join(os.path.realpath(parent), name)
    errors: list[OSError] = []
    with _noting(errors):
        if stat.S_ISDIR(os.lstat(path, dir_fd=origin).st_mode):
            _remove_folder(path, origin, errors)
        else:
            os.unlink(path, dir_fd=origin)
    if strict and (left := [error for error in errors if not isinstance(error, FileNotFoundError)]):
        raise left[0]


def _remove_folder(top: str, origin: int | None, errors: list[OSError]) -> None:
    folders: list[str] = []

    def open_up(prefix: str) -> bool:
        folders.append(f"{top}/{prefix}"[:-1])
        # A folder that is someone else's may be open enough as it is.
        with suppress(PermissionError), Parent(folders[-1], origin) as (parent, name):
            mode = os.lstat(name, dir_fd=parent).st_mode
            if is_closed_folder(mode):
                change_mode(parent, name, stat.S_IRWXU)
        return True

    for listing in walk(top, open_up, lambda prefix, error: errors.append(error), origin=origin):
        for entry in listing.entries:
            with _noting(errors):
                if not entry.is_dir(follow_symlinks=False):
                    os.unlink(entry.name, dir_fd=listing.descriptor)
    for folder in reversed(folders):
        with _noting(errors), Parent(folder, origin) as (parent, name):
            os.rmdir(name, dir_fd=parent)


@contextmanager
def _noting(errors: list[OSError]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        errors.append(error)


def names_of_inodes(top: str, inodes: Container[int]) -> Iterator[tuple[int, str]]:
    """The entries under `top` that have these numbers. One on another disk may be a stranger."""
    for listing in walk(top, on_error=pass_over) if inodes else ():
        found = (entry for entry in listing.entries if entry.inode() in inodes)
        yield from ((entry.inode(), join(top, listing.prefix + entry.name)) for entry in found)
