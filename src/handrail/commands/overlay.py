"""Reads what a command changed on an overlay: the upper folder, as a change set."""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from handrail.commands.runner import Runner
from handrail.core.changes import Change, ChangeSet, Link, MakeFolder, Put, PutFrom, Remove, effects_of
from handrail.core.effects import Effect
from handrail.core.errors import Failed
from handrail.core.paths import Target, lineage, parent_of, tree_order
from handrail.files.disk import is_closed_folder, is_folder
from handrail.files.nofollow import status_of
from handrail.files.walk import entries_under, remove_tree, walk

LARGEST_COMPARED = 4 * 1024 * 1024
"""A larger file is neither held in memory nor shown."""
MEMORY_BYTES = 128 * 1024 * 1024


def require_overlays(runner: Runner) -> None:
    if not runner.backend.overlays:
        raise Failed(
            f"Nothing was run: a preview needs overlayfs, which the `{runner.backend.name}` sandbox does "
            "not have here (see `handrail doctor`). Run the command without preview, and undo it if need be."
        )


@dataclass(frozen=True)
class OverlayChange:
    change: Change | None
    """None for what the committer cannot make, such as a socket."""
    action: str
    target: Target
    before: bytes | None = None
    after: bytes | None = None

    @property
    def is_folder(self) -> bool:
        return self.action.endswith(" folder")

    def __str__(self) -> str:
        return f"{self.action} {self.target.shown}"


@dataclass(frozen=True)
class OverlayChanges:
    entries: tuple[OverlayChange, ...]

    @property
    def changes(self) -> ChangeSet:
        return tuple(entry.change for entry in self.entries if entry.change)

    @property
    def summary(self) -> tuple[str, ...]:
        return tuple(map(str, self.entries))

    def split(self, allows: Callable[[Effect], bool]) -> tuple["OverlayChanges", "OverlayChanges"]:
        """What may be applied, and what may not. An entry that has to stay keeps the folders around it."""
        allowed, refused = [], []
        untouched: set[str] = set()
        occupied: set[str] = set()
        for entry in self.entries:
            path = entry.target.path
            removes_occupied = isinstance(entry.change, Remove) and path in occupied
            blocked = removes_occupied or not untouched.isdisjoint(lineage(path))
            if blocked or (entry.change and not all(map(allows, effects_of(entry.change)))):
                refused.append(entry)
                untouched.add(path)
                occupied.update(lineage(path))
            else:
                allowed.append(entry)
        return OverlayChanges(tuple(allowed)), OverlayChanges(tuple(refused))


class Overlay:
    """A folder for `Launch.overlay`."""

    def __init__(self, workspace: str, scratch: str) -> None:
        self.folder = os.path.join(scratch, f"preview-{os.urandom(4).hex()}")
        self._root = Target(workspace, workspace, workspace, ".")
        os.mkdir(self.folder, 0o700)

    def read(self, may_read: Callable[[str, bool], bool]) -> OverlayChanges:
        """Call it once all of the command's processes are gone. What may not be read is not shown."""
        upper = os.path.join(self.folder, "upper")
        if not os.path.isdir(upper):
            return OverlayChanges(())
        return OverlayChanges(tuple(_Comparison(may_read).tree(os.path.realpath(upper), self._root)))

    def close(self) -> None:
        remove_tree(self.folder)


class _Comparison:
    """Walks the upper folder beside the workspace, and follows a link in neither."""

    def __init__(self, may_read: Callable[[str, bool], bool]) -> None:
        self._may_read = may_read
        self._memory = MEMORY_BYTES
        self._existing: set[str] = set()
        """The upper folders that the workspace has too."""
        self._opaque: set[str] = set()
        self._modes: dict[str, int] = {}
        """Of the upper folders, as the command left them."""
        self._last: list[OverlayChange] = []

    def tree(self, upper: str, root: Target) -> Iterator[OverlayChange]:
        def open_up(prefix: str) -> bool:
            folder = f"{upper}/{prefix}"[:-1]
            self._modes[folder] = stat.S_IMODE(os.lstat(folder).st_mode)
            os.chmod(folder, 0o700)
            return True

        found = [each.prefix + entry.name for each in walk(upper, open_up) for entry in each.entries]
        yield from self._folder(upper, root, status_of(root.real))
        for relative in sorted(found, key=tree_order):
            path, target = f"{upper}/{relative}", root.child(relative)
            old = status_of(target.real) if parent_of(path) in self._existing else None
            yield from self._entry(path, target, old)
        yield from reversed(self._last)

    def _folder(self, upper: str, target: Target, old: os.stat_result | None) -> Iterator[OverlayChange]:
        """A mode that lets its entries change is set before those, and any other after them."""
        wanted = self._modes[upper]
        mode = stat.S_IMODE(old.st_mode) if old else wanted | stat.S_IRWXU
        if wanted != mode and is_closed_folder(stat.S_IFDIR | wanted):
            self._last.append(_mode_change(target, wanted))
        elif wanted != mode:
            yield _mode_change(target, wanted)
        if old:
            yield from self._existing_folder(upper, target)
        else:
            yield OverlayChange(MakeFolder(target, mode), "create folder", target)

    def _existing_folder(self, upper: str, target: Target) -> Iterator[OverlayChange]:
        self._existing.add(upper)
        # An opaque folder was removed and made again: nothing below shows through it, at any depth.
        if parent_of(upper) in self._opaque or _is_opaque(upper):
            self._opaque.add(upper)
            for name in sorted(set(os.listdir(target.real)) - set(os.listdir(upper))):
                yield from self._removal(target.child(name))

    def _entry(self, upper: str, target: Target, old: os.stat_result | None) -> Iterator[OverlayChange]:
        new = os.lstat(upper)
        if old and not _same_kind(upper, new, target.real, old):
            yield from self._removal(target)
            old = None
        if stat.S_ISDIR(new.st_mode):
            yield from self._folder(upper, target, old)
        elif stat.S_ISREG(new.st_mode):
            yield from self._file(upper, new, target, old)
        elif old or _is_whiteout(new):
            return
        elif stat.S_ISLNK(new.st_mode):
            points_to = os.readlink(upper)
            yield OverlayChange(Link(target, points_to), f"link to {points_to} from", target)
        else:
            yield OverlayChange(None, "leave out the special file", target)

    def _file(
        self, upper: str, new: os.stat_result, target: Target, old: os.stat_result | None
    ) -> Iterator[OverlayChange]:
        mode = new.st_mode & 0o777
        os.chmod(upper, mode | stat.S_IRUSR)
        action = "modify" if old else "create"
        if old and old.st_size == new.st_size and _same_content(upper, target.real):
            if old.st_mode & 0o777 == mode:
                return
            action = f"set mode {mode:o} on"
        before = self._content(target.real, target) if old else None
        after = self._content(upper, target) if before is not None or not old else None
        if after is None:
            yield OverlayChange(PutFrom(target, upper, replace=old is not None, mode=mode), action, target)
        else:
            yield OverlayChange(Put(target, after, before, mode), action, target, before, after)

    def _removal(self, target: Target) -> Iterator[OverlayChange]:
        """Entry by entry, the deepest first, so that each is shown and judged."""
        inner = entries_under(target.real) if is_folder(target.real) else []
        inner.sort(key=lambda relative: (-relative.count("/"), relative))
        modes = {each: os.lstat(each.real).st_mode for each in (*map(target.child, inner), target)}
        for each, mode in reversed(modes.items()):
            if is_closed_folder(mode):
                yield _mode_change(each, stat.S_IMODE(mode) | stat.S_IRWXU)
        for each, mode in modes.items():
            before = self._content(each.real, each) if stat.S_ISREG(mode) else None
            action = "delete folder" if stat.S_ISDIR(mode) else "delete"
            yield OverlayChange(Remove(each, before=before), action, each, before)

    def _content(self, path: str, target: Target) -> bytes | None:
        size = os.lstat(path).st_size
        if size > min(LARGEST_COMPARED, self._memory) or not self._may_read(target.path, False):
            return None
        self._memory -= size
        with suppress(PermissionError), open(path, "rb", opener=_without_following) as file:
            return file.read()
        return None


def _mode_change(folder: Target, mode: int) -> OverlayChange:
    return OverlayChange(MakeFolder(folder, mode), f"set mode {mode:o} on folder", folder)


def _without_following(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _is_whiteout(status: os.stat_result) -> bool:
    return stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


def _is_opaque(folder: str) -> bool:
    for namespace in ("user", "trusted"):
        with suppress(OSError):
            return os.getxattr(folder, f"{namespace}.overlay.opaque") == b"y"
    return False


def _same_kind(upper: str, new: os.stat_result, lower: str, old: os.stat_result) -> bool:
    """Whether the old entry can stay. A link that points elsewhere has to be made anew."""
    if stat.S_IFMT(new.st_mode) != stat.S_IFMT(old.st_mode):
        return False
    return not stat.S_ISLNK(new.st_mode) or os.readlink(upper) == os.readlink(lower)


def _same_content(first: str, second: str) -> bool:
    with open(first, "rb") as one, open(second, "rb", opener=_without_following) as other:
        return all(chunk == other.read(len(chunk)) for chunk in iter(partial(one.read, 1024 * 1024), b""))
