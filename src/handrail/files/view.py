"""The view of the files that tools get."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, BinaryIO

from handrail.core.changes import ChangeSet, Copy, Move, Put
from handrail.core.errors import Failed, HandrailError, workspace_gone
from handrail.core.os_names import from_os
from handrail.core.paths import Target, is_within, shown_from, within_any
from handrail.core.settings import Limits
from handrail.core.view import WHOLE, Entry, Page, SpanCheck, Tracked
from handrail.core.wording import size
from handrail.files.checkouts import top_above, tracked_under
from handrail.files.committer.content import chunks
from handrail.files.names import NameFinder, may_have_twin
from handrail.files.nofollow import Parent, open_regular
from handrail.files.resolver import Resolver
from handrail.files.seen import SeenFiles
from handrail.files.walk import list_folder, walk

Judge = Callable[[str, bool], bool]
"""Takes an absolute path, and whether it is a folder."""

_SPECIAL = {
    stat.S_IFIFO: "a named pipe (FIFO)",
    stat.S_IFSOCK: "a socket",
    stat.S_IFCHR: "a device",
    stat.S_IFBLK: "a device",
    stat.S_IFLNK: "a symbolic link",
}
_MOST_BYTES_HASHED = 4 * 1024 * 1024
"""For one result. A file past that has to be read before an edit."""


class FileView:
    """Implements `WorkspaceView`.

    `is_hidden` says what stays out of a search even when a person has approved its folder, and
    `hidden_under` lists what is known to be hidden in one.
    """

    def __init__(
        self,
        root: str,
        limits: Limits,
        may_read: Judge,
        private_tmp: Callable[[str], str | None],
        is_hidden: Judge | None = None,
        hidden_under: Callable[[str], Sequence[str]] | None = None,
    ) -> None:
        self.root = root
        self.limits = limits
        self._may_read = may_read
        self._is_hidden = is_hidden
        self._hidden_under = hidden_under
        self._resolver = Resolver(root, private_tmp)
        self._seen = SeenFiles()
        self._has_seen_all = False
        self._guard: Callable[[Target], None] = lambda target: None

    def guarded(self, guard: Callable[[Target], None]) -> "FileView":
        return self._but(_guard=guard)

    def having_seen_all(self) -> "FileView":
        return self._but(_has_seen_all=True)

    def fork(self, may_read: Judge, is_hidden: Judge) -> "FileView":
        return self._but(_may_read=may_read, _is_hidden=is_hidden, _seen=SeenFiles())

    def _but(self, **replaced: object) -> "FileView":
        view = object.__new__(FileView)
        vars(view).update(vars(self), **replaced)
        return view

    def resolve(self, path: str, *, follow: bool = True) -> Target:
        target = self._resolver.resolve(path, follow)
        if not may_have_twin(path) or os.path.lexists(target.real):
            return target
        twin = self._names().twin(target)
        return self._resolver.resolve(twin, follow) if twin else target

    def missing(self, target: Target) -> Failed:
        if is_within(target.path, self.root) and not os.path.isdir(self.root):
            return workspace_gone(self.root)
        near = self._names().near(target)
        if near and near != target.named:
            return Failed(
                f"{target.shown} does not exist. Did you mean {from_os(shown_from(self.root, near))}?"
            )
        return Failed(f"{target.shown} does not exist. Look for it with glob or ls.")

    def _names(self) -> NameFinder:
        return NameFinder(self._resolver.resolve, self._may_read)

    def stat(self, target: Target) -> os.stat_result | None:
        self._guard(target)
        try:
            return os.lstat(target.real)
        except (FileNotFoundError, NotADirectoryError):
            return None

    def open(self, target: Target) -> BinaryIO:
        return open(self._descriptor(target)[0], "rb")

    def _descriptor(self, target: Target) -> tuple[int, os.stat_result]:
        # Merely opening a device can set it off, so look first.
        found = self.stat(target)
        if found is None:
            raise self.missing(target)
        _ensure_regular(target, found.st_mode)
        return _open_regular(target)

    def read_bytes(self, target: Target) -> bytes:
        most = self.limits.edit_bytes
        file, status = self._descriptor(target)
        try:
            if (length := status.st_size) <= most:
                content = os.pread(file, length + 1, 0)
                if len(content) != length:
                    content = b"".join(chunks(file, most + 1))
                if (length := len(content)) <= most:
                    return content
        finally:
            os.close(file)
        raise Failed(
            f"{target.shown} is {size(length)}, over the limit of {size(most)} on a file to edit "
            "(limits.edit_bytes). Change it with a command instead."
        )

    def entries(self, folder: Target, relative: str = "") -> list[Entry]:
        self._guard(folder)
        with list_folder(folder.real, relative and f"{relative}/") as listing:
            return sorted(map(_entry, listing.entries))

    def walk(
        self,
        folder: Target,
        enter: Callable[[str], bool] | None = None,
        on_error: Callable[[str, OSError], None] | None = None,
        limit: int | None = None,
    ) -> Iterator[tuple[str, list[Entry]]]:
        self._guard(folder)
        for listing in walk(folder.real, enter, on_error, limit=limit):
            yield listing.prefix, sorted(map(_entry, listing.entries))

    def peek(self, searched: Target, path: str, most: int) -> bytes:
        self._guard(searched)
        with suppress(HandrailError, OSError):
            target = self._resolver.resolve(path)
            if os.path.isfile(target.real) and self._may_peek(searched, target):
                with open(_open_regular(target)[0], "rb") as file:
                    return file.read(most)
        return b""

    def _may_peek(self, searched: Target, target: Target) -> bool:
        if is_within(target.path, searched.path):
            return self.visible_under(searched)(target.path, False)
        # The repository above the workspace is closed to reads, but its ignore files are never shown.
        folder = target.path.removesuffix("/.gitignore").removesuffix("/.git/info/exclude")
        if self._is_hidden and is_within(searched.path, folder) and target.named == target.path:
            return not self._is_hidden(target.path, False)
        return self._may_read(target.path, False)

    def is_endless(self, searched: Target, path: str, most: int) -> bool:
        self._guard(searched)
        with suppress(HandrailError, OSError):
            found = os.lstat(self._resolver.resolve(path).real)
            return stat.S_IFMT(found.st_mode) in _SPECIAL or found.st_size > most
        return False

    def repository_top(self, folder: Target) -> str | None:
        top = top_above(folder.real)
        steps = folder.real[len(top) :] if top else ""
        return folder.path.removesuffix(steps) if top and folder.path.endswith(steps) else None

    def tracked_under(self, folder: Target) -> Tracked:
        self._guard(folder)
        return tracked_under(folder.real)

    def having(self, searched: Target, folders: Iterable[str], name: str) -> list[str]:
        self._guard(searched)
        return [folder for folder in folders if os.access(f"{searched.real}/{folder}/{name}", os.F_OK)]

    def may_read(self, path: str, is_folder: bool = False) -> bool:
        return self._may_read(path, is_folder)

    def visible_under(self, folder: Target) -> Judge:
        is_hidden = self._is_hidden
        if is_hidden is None or self._may_read(folder.path, True):
            return self._may_read
        return lambda path, is_folder: not is_hidden(path, is_folder)

    def hidden_under(self, folder: Target) -> Sequence[str]:
        return self._hidden_under(folder.path) if self._hidden_under else ()

    def note_read(self, target: Target, content: bytes | None = None, page: Page | None = WHOLE) -> None:
        if content is not None:
            self._seen.reads.note(target.path, content, page)
            return
        with self.open(target) as file:
            if os.fstat(file.fileno()).st_size <= self.limits.edit_bytes:
                self._seen.reads.note_file(target.path, file, page)

    def note_shown(self, text: str, paths: Iterable[str], opened: Sequence[str] = ()) -> None:
        digests, room = {}, _MOST_BYTES_HASHED
        for path in paths:
            with suppress(HandrailError, OSError):
                target = self._resolver.resolve(path)
                found = os.lstat(target.real)
                fits = stat.S_ISREG(found.st_mode) and found.st_size <= room
                if fits and (within_any(target.path, opened) or self.may_read(target.path)):
                    file, _ = _open_regular(target)
                    try:
                        digests[target.path] = sha256(os.pread(file, found.st_size + 1, 0)).digest()
                    finally:
                        os.close(file)
                    room -= found.st_size
        if digests:
            self._seen.shown.note(text, digests)

    def export_reads(self, paths: Iterable[str]) -> dict[str, Any]:
        return self._seen.reads.export(paths)

    def import_reads(self, reads: dict[str, Any]) -> None:
        self._seen.reads.take_in(reads)

    def span_check(self, target: Target, content: bytes) -> SpanCheck:
        return (lambda text, splices: None) if self._has_seen_all else self._seen.span_check(target, content)

    def ensure_current(self, target: Target, content: bytes) -> None:
        if not self._has_seen_all:
            self._seen.ensure_whole(target, content)

    def note_committed(self, changes: ChangeSet) -> None:
        reads, shown = self._seen.reads, self._seen.shown
        reads.just_written.clear()
        shown.start_commit()
        for change in changes:
            path = change.target.path
            if isinstance(change, Move | Copy):
                reads.carry(change.source.path, path)
                shown.carry(change.source.path, path)
            elif isinstance(change, Put):
                self._seen.follow(change)

    def note_reformatted(self, targets: Sequence[Target]) -> None:
        for target in targets:
            with suppress(Failed, OSError):
                if target.path in self._seen.reads.just_written:
                    self.note_read(target, page=None)
                if self._seen.shown.is_just_written(target.path):
                    self._seen.shown.reformatted(target.path, self.read_bytes(target))


def _open_regular(target: Target) -> tuple[int, os.stat_result]:
    with Parent(target.real) as (folder, name):
        return open_regular(folder, name)


def _ensure_regular(target: Target, mode: int) -> None:
    if stat.S_ISDIR(mode):
        raise Failed(f"{target.shown} is a folder, not a file. List it with ls.")
    if not stat.S_ISREG(mode):
        kind = _SPECIAL.get(stat.S_IFMT(mode), "a special file")
        raise Failed(f"{target.shown} is {kind}, not a regular file. Use a command if you need it.")


def _entry(found: os.DirEntry[str]) -> Entry:
    if found.is_file(follow_symlinks=False):
        return Entry(found.name, "file")
    if found.is_dir(follow_symlinks=False):
        return Entry(found.name, "folder")
    return Entry(found.name, "link" if found.is_symlink() else "special")
