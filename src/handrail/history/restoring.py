"""Puts recorded nodes back on disk, through the committer."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from handrail.core.paths import ancestors, holder_in, parent_of
from handrail.files import nofollow
from handrail.files.committer.content import copy_identity
from handrail.files.committer.transaction import (
    Stale,
    Transaction,
    new_file,
    new_hard_link,
    new_node,
    new_symlink,
)
from handrail.files.disk import is_closed_folder
from handrail.files.nofollow import Parent
from handrail.history.archive import Archive
from handrail.history.ignoring import IgnoreRules
from handrail.history.nodes import Delta, Deltas, Node, Parts, is_folder
from handrail.history.recorder import Recorder
from handrail.history.twins import Twins
from handrail.sandbox.supervisor.saved.contents import set_attributes


def restore(archive: Archive, transaction: Transaction, recorder: Recorder, parts: Parts) -> None:
    """What moves is first lifted out, the innermost first, and is set down last."""
    real, moves = archive.names.real, sorted(parts[1:], key=lambda part: part.target, reverse=True)
    unsteady = {real(key) for part in parts for key in (part.target, *part.deltas) if key}
    lifted = {}
    twins = Twins(archive, recorder, parts)
    # A file that is put right in place changes under its names in the other parts too.
    transaction.announce(real(key) for part in parts for key, edit in part.deltas.items() if edit.before)
    for part in moves:
        _Restorer(archive, transaction, recorder, part.deltas, twins).run()
        path = real(part.target)
        shelf = next(at for at in ancestors(path) if at == archive.workspace or not holder_in(unsteady, at))
        lifted[real(part.source)] = aside = transaction.temporary_name(shelf)
        _move(transaction, path, aside)
        twins.moved(path, aside)
    if parts:
        _Restorer(archive, transaction, recorder, parts[0].deltas, twins).run()
    for path, aside in sorted(lifted.items()):
        _move(transaction, aside, path)


def _move(transaction: Transaction, source: str, target: str) -> None:
    closed = [
        (path, mode)
        for path in (parent_of(source), parent_of(target), source)
        if (mode := _closed_mode(path))
    ]
    for path, mode in closed:
        transaction.change_mode(path, stat.S_IMODE(mode) | stat.S_IRWXU)
    transaction.move(source, target, whole=True)
    for path, mode in closed:
        transaction.change_mode(target if path == source else path, stat.S_IMODE(mode))


def _closed_mode(folder: str) -> int:
    """The mode of a folder of the user's own that has to be made writable for a while, or 0."""
    status = None if os.access(folder, os.W_OK | os.X_OK) else nofollow.status_of(folder)
    is_closed = status and is_closed_folder(status.st_mode)
    return status.st_mode if status and is_closed and status.st_uid == os.geteuid() else 0


class _Restorer:
    def __init__(
        self, archive: Archive, transaction: Transaction, recorder: Recorder, edits: Deltas, twins: Twins
    ) -> None:
        self._archive = archive
        self._transaction = transaction
        self._recorder = recorder
        self._edits = {archive.names.real(key): edits[key] for key in sorted(edits)}
        self._final_modes: dict[str, int] = {}
        self._twins = twins
        self._gone: set[str] = set()
        self._reused: set[str] = set()
        rules = IgnoreRules(archive.workspace)
        self._outputs = {path for path, edit in self._edits.items() if _is_output(path, edit.after, rules)}

    def run(self) -> None:
        """Parents come first in every pass but the last, in which folders may become read-only."""
        for act in (self._recheck, self._clear, self._reuse, self._make, self._dress):
            for path, (current, wanted) in self._edits.items():
                try:
                    act(path, current, wanted)
                except OSError as error:
                    error.filename = path
                    raise
        for path, mode in sorted(self._final_modes.items(), reverse=True):
            self._transaction.change_mode(path, mode)

    def _is_to_be_folder(self, path: str) -> bool:
        return path in self._edits and is_folder(self._edits[path].after)

    def _recheck(self, path: str, current: Node | None, wanted: Node | None) -> None:
        if not self._recorder.still_sees(path, current):
            raise Stale(path)

    def _clear(self, path: str, current: Node | None, wanted: Node | None) -> None:
        if os.path.dirname(path) in self._gone:
            self._gone.add(path)
        elif current and (not wanted or current.is_folder != wanted.is_folder):
            contents = self._transaction.entries_under(path) if current.is_folder else []
            if any(f"{path}/{entry}" not in self._edits for entry in contents):
                raise Stale(path)
            self._open_up(os.path.dirname(path))
            self._transaction.remove(path)
            self._gone.add(path)

    def _reuse(self, path: str, current: Node | None, wanted: Node | None) -> None:
        """Before anything is made, since a name that comes back may be a link to this."""
        if not (current and wanted) or path in self._gone:
            return
        if not _is_the_same_file(current, wanted):
            if not (current.is_shared and wanted.is_shared and current.inode == wanted.inode):
                return
            # It was written in place, and so under all its names, which may not all be in sight.
            try:
                self._transaction.overwrite(path, partial(self._archive.store.copy_to, wanted.content))
            except PermissionError:
                return
        self._reused.add(path)
        self._twins.note(path, wanted)

    def _make(self, path: str, current: Node | None, wanted: Node | None) -> None:
        if wanted and not stat.S_ISLNK(wanted.mode):
            self._final_modes[path] = _permissions(wanted)
        if not wanted or path in self._reused:
            return
        current = None if path in self._gone else current
        self._open_up(os.path.dirname(path))
        if wanted.is_folder:
            self._transaction.make_folder(path, 0o700)
        else:
            self._place(path, wanted, nofollow.status_of(path) if current else None)

    def _dress(self, path: str, current: Node | None, wanted: Node | None) -> None:
        """An ordinary user cannot give a file away, and is better served by having it back as their own."""
        if not wanted:
            return
        with Parent(path) as (folder, name):
            with suppress(OSError):
                status = os.lstat(name, dir_fd=folder)
                if (status.st_uid, status.st_gid) != (wanted.uid, wanted.gid):
                    os.chown(name, wanted.uid, wanted.gid, dir_fd=folder, follow_symlinks=False)
            if path in self._outputs:
                with suppress(OSError):
                    os.utime(name, ns=(wanted.modified,) * 2, dir_fd=folder, follow_symlinks=False)
            if wanted.attributes is not None and (wanted.is_file or wanted.is_folder):
                with suppress(OSError), _opened(folder, name) as file:
                    set_attributes(file, wanted.attributes)

    def _place(self, path: str, wanted: Node, replacing: os.stat_result | None) -> None:
        if stat.S_ISLNK(wanted.mode):
            self._transaction.place(path, new_symlink(os.fsdecode(wanted.content)), replacing)
        elif not wanted.is_file:
            self._transaction.place(path, new_node(wanted.mode), replacing)
        elif twin := self._twins.find(wanted, self._edits):
            self._transaction.place(path, new_hard_link(twin), replacing)
        else:
            self._write(path, wanted, replacing)
            self._twins.note(path, wanted)

    def _write(self, path: str, wanted: Node, replacing: os.stat_result | None) -> None:
        def fill(file: int) -> None:
            self._archive.store.copy_to(wanted.content, file)

        def dress(file: int) -> None:
            if old:
                copy_identity(*old, file)
            os.fchmod(file, wanted.mode & 0o777 | stat.S_IWUSR * bool(wanted.attributes))

        old: tuple[int, os.stat_result] | None = None
        if not (replacing and stat.S_ISREG(replacing.st_mode) and os.access(path, os.R_OK)):
            self._transaction.place(path, new_file(fill, dress), replacing)
            return
        with Parent(path) as (folder, name):
            old = nofollow.open_regular(folder, name)
        try:
            self._transaction.write(path, fill, dress, replacing)
        finally:
            os.close(old[0])

    def _open_up(self, folder: str) -> None:
        """Make a read-only folder of the user's own writable until the end."""
        if mode := _closed_mode(folder):
            if not self._is_to_be_folder(folder):
                self._final_modes[folder] = stat.S_IMODE(mode)
            self._transaction.change_mode(folder, stat.S_IMODE(mode) | stat.S_IRWXU)


@contextmanager
def _opened(folder: int, name: str) -> Iterator[int]:
    file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        yield file
    finally:
        os.close(file)


def _is_output(path: str, node: Node | None, rules: IgnoreRules) -> bool:
    """A build's old output must not look newer than its sources, so it gets its old time back."""
    return bool(node and node.is_file and node.modified and (node.rebuildable or rules.ignores(path)))


def _is_the_same_file(one: Node, other: Node) -> bool:
    """But for its permissions."""
    has_its_links = one.inode == other.inode or not (one.is_shared or other.is_shared)
    return Delta(one, other).keeps_content and has_its_links


def _permissions(node: Node) -> int:
    """A program must not come back set-user-ID to someone who was not its owner."""
    is_foreign = node.is_file and os.geteuid() not in (0, node.uid)
    return node.mode & 0o777 if is_foreign else stat.S_IMODE(node.mode)
