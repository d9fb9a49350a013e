"""Paths as the policy judges them. They are plain strings, because every call handles many."""

from typing import NamedTuple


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
        shown = relative if self.shown == "." else join(self.shown, relative)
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
