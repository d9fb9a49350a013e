"""Changes to files, as data. Tools describe them, and only the committer carries them out."""

from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from handrail.core.effects import Effect, Read, Write
from handrail.core.paths import Target


class Version(NamedTuple):
    """What a path holds: a file's bytes, a link's target, or a folder."""

    mode: int
    """With the type, as in `st_mode`."""
    content: bytes = b""


class Put(NamedTuple):
    """Give a file this content. It keeps its mode, owner and links; missing parents are made."""

    target: Target
    content: bytes
    before: bytes | None
    """What the file must still hold when the change lands. None: it must not exist."""
    mode: int | None = None
    """Permission bits to set, where they are to change."""


class PutFrom(NamedTuple):
    """Like `Put`, for content that waits in a file of the session because it may be large."""

    target: Target
    staged: str
    replace: bool = False
    mode: int | None = None


class Link(NamedTuple):
    """Make a symbolic link where nothing is."""

    target: Target
    points_to: str


class MakeFolder(NamedTuple):
    target: Target
    mode: int | None = None
    """Also for one that exists."""


class Remove(NamedTuple):
    """Remove a file, a link (not what it points to), or a folder with its `contents`."""

    target: Target
    contents: tuple[str, ...] = ()
    """Every entry under a folder, relative to it. Anything else found there stops the change."""
    before: bytes | None = None
    """If given, what the file must still hold."""


class Move(NamedTuple):
    """Rename to a place where nothing is. `contents` is as for `Remove`."""

    source: Target
    target: Target
    contents: tuple[str, ...] = ()


class Copy(NamedTuple):
    """Copy to a place where nothing is, links as links. `contents` is as for `Remove`."""

    source: Target
    target: Target
    contents: tuple[str, ...] = ()


Change = Put | PutFrom | Link | MakeFolder | Remove | Move | Copy
ChangeSet = tuple[Change, ...]
"""Applied in order, and all or nothing."""

ChangeGuard = Callable[[str, ChangeSet], Awaitable[None]]
"""Is given a call's id and its approved changes, just before they land. What it raises stops them."""


def effects_of(change: Change) -> Iterator[Effect]:
    """Each entry under a folder counts, so that a move cannot uncover a file that a rule hides."""
    match change:
        case Put():
            yield Write(change.target, "create" if change.before is None else "modify")
        case PutFrom():
            yield Write(change.target, "modify" if change.replace else "create")
        case Link() | MakeFolder():
            yield Write(change.target, "create")
        case Remove():
            yield from (Write(entry, "delete") for entry in _tree(change.target, change.contents))
        case Move() | Copy():
            for entry in _tree(change.source, change.contents):
                yield Read(entry)
                if isinstance(change, Move):
                    yield Write(entry, "delete")
            yield from (Write(entry, "create") for entry in _tree(change.target, change.contents))


def _tree(top: Target, contents: tuple[str, ...]) -> Iterator[Target]:
    yield top
    yield from map(top.child, contents)
