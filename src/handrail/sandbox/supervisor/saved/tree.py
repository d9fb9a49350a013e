"""Paths as a tree, so that what is known of an entry goes along when a folder above it is renamed."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self


class Branch:
    """Users derive from it, to say what they know. One that is made with no arguments is the root."""

    def __init__(self, parent: Self | None = None, name: str = "") -> None:
        self.parent, self.name = parent, name
        self.children: dict[str, Self] = {}

    def at(self, path: str) -> Self:
        branch = self
        for name in path.split("/"):
            if name not in branch.children:
                branch.children[name] = type(self)(branch, name)
            branch = branch.children[name]
        return branch

    def path(self) -> str | None:
        """None once something has been renamed over it."""
        names, branch = [], self
        while branch.parent:
            if branch.parent.children[branch.name] is not branch:
                return None
            names.append(branch.name)
            branch = branch.parent
        return "/".join(reversed(names))

    def trade_places(self, other: Self) -> None:
        assert self.parent and other.parent
        self.parent.children[self.name], other.parent.children[other.name] = other, self
        self.parent, self.name, other.parent, other.name = other.parent, other.name, self.parent, self.name

    def vacate(self) -> Self:
        """Put a new branch in its place, and give that."""
        assert self.parent
        self.parent.children[self.name] = new = type(self)(self.parent, self.name)
        return new
