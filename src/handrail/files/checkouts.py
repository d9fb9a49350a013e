"""What a search needs to know of the git repository that its folder is in."""

import os
from collections.abc import Iterator
from functools import lru_cache

from handrail.core.paths import is_within, join, lineage, parent_of
from handrail.core.view import Tracked
from handrail.files.disk import read_text
from handrail.files.git_index import read_index

_MOST_NESTING = 8
NOTHING = Tracked()


def top_above(folder: str) -> str | None:
    """Of the nearest working tree, the folder included. One that holds the whole home does not count."""
    home = os.path.expanduser("~")
    for above in lineage(folder):
        if above != folder and is_within(home, above):
            break
        if os.access(f"{above}/.git", os.F_OK):
            return above
    return None


def tracked_under(folder: str) -> Tracked:
    """By the repository that holds the folder, and by its submodules."""
    top = top_above(folder)
    if top is None:
        return NOTHING
    below = os.fsencode(f"{folder}/"[len(top) + 1 :])
    return _tracked(tuple(_indexes(top, b"", below, _MOST_NESTING)), below)


def _indexes(top: str, prefix: bytes, below: bytes, depth: int) -> Iterator[tuple[bytes, tuple[bytes, ...]]]:
    # In a linked worktree and a submodule, `.git` is a file that names the folder.
    pointer = read_text(f"{top}/.git").removeprefix("gitdir: ").rstrip("\r\n")
    index = read_index(os.path.join(top, pointer if pointer.isprintable() and pointer else ".git", "index"))
    yield prefix, index.files
    for name in dict.fromkeys(index.submodules) if depth else ():
        inner = join(top, os.fsdecode(name))
        if (prefix + name).startswith(below) and os.path.realpath(inner) == inner:
            yield from _indexes(inner, prefix + name + b"/", below, depth - 1)


@lru_cache(maxsize=8)
def _tracked(indexes: tuple[tuple[bytes, tuple[bytes, ...]], ...], below: bytes) -> Tracked:
    """Git rewrites its index often, and seldom with other names. The same names give the same object."""
    paths = (prefix + name for prefix, names in indexes for name in names)
    files = frozenset(os.fsdecode(path[len(below) :]) for path in paths if path.startswith(below))
    nearest = {parent_of(f"/{file}") for file in files}
    return Tracked(files, frozenset(above[1:] for folder in nearest for above in lineage(folder)))
