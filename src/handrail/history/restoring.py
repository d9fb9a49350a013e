"""Puts recorded nodes back on disk, through the committer."""

import os
import stat
from contextlib import suppress

from handrail.files import nofollow
from handrail.files.committer.content import copy_identity
from handrail.files.committer.transaction import (
    Stale,
    Transaction,
    new_fifo,
    new_file,
    new_hard_link,
    new_symlink,
)
from handrail.files.nofollow import Parent
from handrail.history.archive import Archive
from handrail.history.nodes import Deltas, Node, is_folder, same
from handrail.history.recorder import Recorder


class Restorer:
    def __init__(self, archive: Archive, transaction: Transaction, recorder: Recorder, edits: Deltas) -> None:
        self._archive = archive
        self._transaction = transaction
        self._recorder = recorder
        self._edits = {archive.names.real(key): edits[key] for key in sorted(edits)}
        self._final_modes: dict[str, int] = {}
        self._twins: dict[Node, str] = {}
        self._gone: set[str] = set()

    def run(self) -> None:
        """Parents come first in every pass but the last, in which folders may become read-only."""
        for act in (self._recheck, self._clear, self._make):
            for path, (current, wanted) in self._edits.items():
                try:
                    act(path, current, wanted)
                except OSError as error:
                    error.filename = path
                    raise
        for path, mode in sorted(self._final_modes.items(), reverse=True):
            if not mode & stat.S_IXUSR and self._is_to_be_folder(path):
                self._recorder.look_last_under(path)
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

    def _make(self, path: str, current: Node | None, wanted: Node | None) -> None:
        if not wanted:
            return
        current = None if path in self._gone else current
        if not stat.S_ISLNK(wanted.mode):
            self._final_modes[path] = _permissions(wanted)
        if current and _differ_in_permissions_only(current, wanted):
            return
        self._open_up(os.path.dirname(path))
        if wanted.is_folder:
            self._transaction.make_folder(path, 0o700)
        else:
            self._place(path, wanted, nofollow.status_of(path) if current else None)
        if not current and not wanted.is_file:
            with suppress(OSError), Parent(path) as (folder, name):
                os.chown(name, wanted.uid, wanted.gid, dir_fd=folder, follow_symlinks=False)

    def _place(self, path: str, wanted: Node, replacing: os.stat_result | None) -> None:
        if stat.S_ISLNK(wanted.mode):
            self._transaction.place(path, new_symlink(os.fsdecode(wanted.content)), replacing)
        elif stat.S_ISFIFO(wanted.mode):
            self._transaction.place(path, new_fifo(stat.S_IMODE(wanted.mode)), replacing)
        elif twin := self._twin(wanted):
            self._transaction.place(path, new_hard_link(twin), replacing)
        else:
            self._write(path, wanted, replacing)
            self._twins[wanted] = path

    def _write(self, path: str, wanted: Node, replacing: os.stat_result | None) -> None:
        def fill(file: int) -> None:
            self._archive.store.copy_to(wanted.content, file)

        def dress(file: int) -> None:
            if old:
                copy_identity(*old, file)
            # An ordinary user cannot give a file away, and is better served by having it back as their own.
            with suppress(OSError):
                os.fchown(file, wanted.uid, wanted.gid)
            os.fchmod(file, wanted.mode & 0o777)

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

    def _twin(self, wanted: Node) -> str | None:
        """Another name of the file that `wanted` was a hard link to."""
        if not wanted.shared_inode:
            return None
        if wanted in self._twins:
            return self._twins[wanted]
        for key in self._archive.index.names_of(wanted.shared_inode):
            path = self._archive.names.real(key)
            if path not in self._edits and same(self._recorder.node(path), wanted):
                return path
        return None

    def _open_up(self, folder: str) -> None:
        """Make a read-only folder of the user's own writable until the end."""
        if os.access(folder, os.W_OK | os.X_OK):
            return
        status = nofollow.status_of(folder)
        if status and status.st_uid == os.geteuid():
            if not self._is_to_be_folder(folder):
                self._final_modes[folder] = stat.S_IMODE(status.st_mode)
            self._transaction.change_mode(folder, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)


def _differ_in_permissions_only(one: Node, other: Node) -> bool:
    def essence(node: Node) -> tuple[int, int, bytes]:
        return stat.S_IFMT(node.mode), node.shared_inode, node.content

    return essence(one) == essence(other) and not stat.S_ISLNK(one.mode)


def _permissions(node: Node) -> int:
    """A program must not come back set-user-ID to someone who was not its owner."""
    is_foreign = node.is_file and os.geteuid() not in (0, node.uid)
    return node.mode & 0o777 if is_foreign else stat.S_IMODE(node.mode)
