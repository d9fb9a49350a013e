"""Paths as the policy judges them. They are plain strings, because every call handles many."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

from handrail.core.os_names import from_os


class Target(NamedTuple):
    """A path that has been resolved once, so that what is judged is what is opened."""

    path: str
    """Absolute, with links resolved, as the agent sees it."""
    real: str
    """Where it is on the host. Differs from `path` only in the private /tmp."""
    named: str
    """Absolute, as it was spelled, links unresolved. Deny and ask rules hold for this name too."""
    shown: str
    """For messages: relative to the workspace when inside it."""

    def child(self, relative: str) -> "Target":
        """The entry under this folder. `relative` must come from a listing: it is not resolved."""
        shown = from_os(relative) if self.shown == "." else join(self.shown, from_os(relative))
        return Target(join(self.path, relative), join(self.real, relative), join(self.named, relative), shown)


def join(folder: str, relative: str) -> str:
    return f"{folder.rstrip('/')}/{relative}"


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies under it. Both are absolute and normalised."""
    return path.startswith(folder) and (len(path) == len(folder) or path[len(folder)] == "/" or folder == "/")


def shown_from(workspace: str, path: str) -> str:
    if not is_within(path, workspace):
        return path
    return path[len(workspace) :].lstrip("/") or "."


def within_any(path: str, folders: Iterable[str]) -> bool:
    folders = tuple(folders)
    return path.startswith(folders) and any(is_within(path, folder) for folder in folders)


def tree_order(path: str) -> str:
    """A key that sorts what is in a folder straight after it."""
    return path.replace("/", "\0")


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    """The paths that lie under none of the others."""
    kept: list[str] = []
    for path in sorted(paths, key=tree_order):
        if not kept or not is_within(path, kept[-1]):
            kept.append(path)
    return tuple(kept)


def parent_of(path: str) -> str:
    return path.rpartition("/")[0] or "/"


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def lineage(path: str) -> Iterator[str]:
    """The path and each folder above it, short of the root."""
    while path and path != "/":
        yield path
        path = path.rpartition("/")[0]


def holder_in(roots: Container[str], path: str) -> str | None:
    """The nearest of `roots` that is the path or lies above it."""
    return next((above for above in lineage(path) if above in roots), None)


def ancestors(path: str) -> Iterator[str]:
    """From the parent up to the root."""
    while path != "/":
        path = parent_of(path)
        yield path
