"""What a search needs to know of the git repository that its folder is in."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile

from handrail.core.paths import is_within, join, lineage, parent_of
from handrail.core.view import Tracked
from handrail.files.disk import is_folder, read_text, real_path
from handrail.files.git_index import MOST_WEIGHT, Index, read_index, weight_of

_MOST_REPOSITORIES = 1000
NOTHING = Tracked()


def top_above(folder: str) -> str | None:
    """Of the nearest working tree, the folder included. One that holds the whole home does not count."""
    return next((above for above in _trees_above(folder) if os.access(f"{above}/.git", os.F_OK)), None)


def _trees_above(folder: str) -> Iterator[str]:
    home = os.path.expanduser("~")
    return takewhile(lambda above: above == folder or not is_within(home, above), lineage(folder))


def tracked_under(folder: str) -> Tracked:
    """By the repository that holds the folder, and by its submodules."""
    top = top_above(folder)
    if top is None:
        return NOTHING
    below = os.fsencode(f"{folder}/"[len(top) + 1 :])
    return _tracked(tuple(_indexes(top, below)), below)


def _indexes(top: str, below: bytes) -> Iterator[tuple[bytes, tuple[bytes, ...]]]:
    """Each repository's prefix and files. A command can write an index, so all share one limit."""
    prefixes, room = [b""], MOST_WEIGHT
    for prefix in prefixes:
        tree = join(top, os.fsdecode(prefix)).rstrip("/")
        folder = None if prefix and real_path(tree) != tree else _git_folder(tree)
        index = read_index(f"{folder}/index") if folder else Index()
        if (room := room - index.weight - len(index.files) * weight_of(prefix) * bool(prefix)) < 0:
            return
        yield prefix, index.files
        inner = (prefix + name + b"/" for name in dict.fromkeys(index.submodules))
        prefixes += islice(
            (each for each in inner if each.startswith(below)), _MOST_REPOSITORIES - len(prefixes)
        )


def _git_folder(tree: str) -> str | None:
    """A command can aim `.git` anywhere. Its aim counts if it is kept by this tree or one around it."""
    if is_folder(own := f"{tree}/.git"):
        return own
    # In a linked worktree and a submodule, `.git` is a file that names the folder.
    pointer = read_text(own).removeprefix("gitdir: ").rstrip("\r\n")
    folder = real_path(os.path.join(tree, pointer if pointer.isprintable() and pointer else ".git"))
    around = {f"{above}/.git" for above in _trees_above(tree)}

    def is_kept(holder: str) -> bool:
        back = read_text(f"{holder}/gitdir").rstrip("\r\n")  # A linked worktree's folder names its tree.
        return holder in around or (bool(back) and real_path(os.path.join(holder, back)) in around)

    return folder if is_within(folder, tree) or any(map(is_kept, lineage(folder))) else None


@lru_cache(maxsize=8)
def _tracked(indexes: tuple[tuple[bytes, tuple[bytes, ...]], ...], below: bytes) -> Tracked:
    """Git rewrites its index often, and seldom with other names. The same names give the same object."""
    paths = (prefix + name for prefix, names in indexes for name in names)
    files = frozenset(os.fsdecode(path[len(below) :]) for path in paths if path.startswith(below))
    nearest = {parent_of(f"/{file}") for file in files}
    return Tracked(files, frozenset(above[1:] for folder in nearest for above in lineage(folder)))
