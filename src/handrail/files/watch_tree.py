"""An inotify watch on every folder, kept as a tree, so that a folder that moves takes its watches along.

The kernel gives one folder always the same watch. That is how a folder is known again at its new place,
also where nothing watched it arrive.
"""

import errno
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from handrail.core.paths import is_within, join
from handrail.files import inotify
from handrail.files.nofollow import ABSENT, open_to_list
from handrail.files.state_dir import closed_state


@dataclass(eq=False, slots=True)
class Folder:
    """Its times are readings of `WatchTree.clock`."""

    watch: int
    placed: int
    """When it got its name and parent."""
    stirred: int
    """When anything in it last changed, at any depth."""
    name: str = ""
    parent: "Folder | None" = None
    children: dict[str, "Folder"] = field(default_factory=dict)

    def lineage(self) -> Iterator["Folder"]:
        folder: Folder | None = self
        while folder:
            yield folder
            folder = folder.parent


@dataclass(frozen=True)
class Origin:
    """Where a folder was, and since when."""

    prefix: str | None
    since: int


class WatchTree:
    """A prefix is a folder's path from the root with a slash after it, and "" for the root."""

    def __init__(self, kernel: inotify.Inotify, path: str, state_dir: str | None = None) -> None:
        self._kernel = kernel
        self._path = path
        self._own_state = {own for own in closed_state(state_dir, path) if not is_within(path, own)}
        self.clock = 0
        """Its user advances it."""
        self.root: Folder | None = None
        self.folders: dict[int, Folder] = {}
        self.unwatched: dict[Folder, set[str] | None] = {}
        """The subfolders that need a watch. None for all that a listing shows."""
        self._stalled: dict[Folder, set[str] | None] = {}
        """The same, where it has to wait until a folder moves or changes its mode."""
        self._adrift: dict[Folder, Origin] = {}
        self._found: list[tuple[Folder, Origin]] = []

    def prefix_of(self, folder: Folder) -> str | None:
        """None if it has left its place, and is not found again yet."""
        prefix = ""
        while folder.parent:
            prefix, folder = f"{folder.name}/{prefix}", folder.parent
        return prefix if folder is self.root else None

    def plant(self) -> None:
        """Begin at the root, unless it cannot be watched for now."""
        try:
            opened = open_to_list(self._path)
            try:
                self.root = self._add(self._watch(opened, "."))
            finally:
                os.close(opened)
        except OSError as error:
            _raise_if_lasting(error)

    def clear(self) -> None:
        if self.root:
            self._drop(self.root)
        self.root = None
        self.drop_adrift()

    def note(self, folder: Folder, mask: int, name: str) -> None:
        """Take in an event."""
        self._stir(folder)
        if not mask & inotify.IS_FOLDER:
            return
        self._retry()
        if name in folder.children and not mask & inotify.ATTRIB:
            self._detach(folder.children[name])
        if mask & (inotify.CREATE | inotify.MOVED_TO):
            _queue(self.unwatched, folder, {name})

    def grow(self, stop: Callable[[], bool]) -> tuple[int, list[tuple[Folder, Origin]]]:
        """Watch what is new, and put back what has moved. Gives the new entries' number, and the moves."""
        entries = 0
        while self.unwatched and not stop():
            folder, names = self.unwatched.popitem()
            self._stir(folder)
            try:
                entries += self._watch_children(folder, names)
            except OSError as error:
                _raise_if_lasting(error)
                _queue(self._stalled, folder, names)
        found, self._found = self._found, []
        return entries, found

    def drop_adrift(self) -> None:
        """What was not found again has gone, or left the workspace."""
        while self._adrift:
            self._drop(self._adrift.popitem()[0])

    def _watch_children(self, folder: Folder, names: set[str] | None) -> int:
        """The folder's watch came before this listing, so nothing can appear unseen between the two."""
        if (prefix := self.prefix_of(folder)) is None:
            raise FileNotFoundError(errno.ENOENT, "The folder has moved")
        start, entries = join(self._path, prefix), []
        opened = open_to_list(start[:-1])
        try:
            # The path may lead to another folder by now.
            if (watch := self._watch(opened, ".")) != folder.watch:
                if watch not in self.folders:
                    self._kernel.unwatch(watch)
                raise FileNotFoundError(errno.ENOENT, "The folder has moved")
            if names is None:
                with os.scandir(opened) as found:
                    entries = list(found)
                names = {entry.name for entry in entries if entry.is_dir(follow_symlinks=False)}
            for name in names:
                if start + name in self._own_state or not self._attach(folder, opened, name):
                    _queue(self._stalled, folder, {name})
        finally:
            os.close(opened)
        return len(entries)

    def _attach(self, parent: Folder, opened: int, name: str) -> bool:
        """False if it has to be tried again."""
        try:
            watch = self._watch(opened, name)
        except OSError as error:
            _raise_if_lasting(error)
            return error.errno in ABSENT
        known = self.folders.get(watch)
        # The disk can be ahead of the events, and a mount can show a folder inside itself.
        if known and known in parent.lineage():
            return False
        if name in parent.children:
            self._detach(parent.children[name])
        if known and known.parent:
            self._detach(known)
        folder = parent.children[name] = known or self._add(watch)
        folder.parent, folder.name, folder.placed = parent, name, self.clock
        if known:
            self._found.append((known, self._adrift.pop(known)))
            self._retry()
        return True

    def _watch(self, opened: int, name: str) -> int:
        return self._kernel.watch(f"/proc/self/fd/{opened}/{name}")

    def _add(self, watch: int) -> Folder:
        folder = self.folders[watch] = Folder(watch, self.clock, self.clock)
        self.unwatched[folder] = None
        return folder

    def _detach(self, folder: Folder) -> None:
        self._adrift[folder] = Origin(self.prefix_of(folder), max(each.placed for each in folder.lineage()))
        if folder.parent:
            self._stir(folder.parent)
            del folder.parent.children[folder.name]
        folder.parent = None

    def _drop(self, top: Folder) -> None:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            waiting += folder.children.values()
            del self.folders[folder.watch]
            self.unwatched.pop(folder, None)
            self._stalled.pop(folder, None)
            self._kernel.unwatch(folder.watch)

    def _stir(self, folder: Folder | None) -> None:
        while folder and folder.stirred != self.clock:
            folder.stirred, folder = self.clock, folder.parent

    def _retry(self) -> None:
        while self._stalled:
            _queue(self.unwatched, *self._stalled.popitem())


def _queue(work: dict[Folder, set[str] | None], folder: Folder, names: set[str] | None) -> None:
    if names is None:
        work[folder] = None
    elif (queued := work.setdefault(folder, set())) is not None:
        queued |= names


def _raise_if_lasting(error: OSError) -> None:
    """Such as a limit of the kernel's, which no move and no change of mode mends."""
    if error.errno not in ABSENT and not isinstance(error, PermissionError):
        raise error
