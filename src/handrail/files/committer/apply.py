"""Carries out a change set, after checking that each file is still as its plan found it."""

import errno
import os
import stat
from collections.abc import Callable
from itertools import islice

from handrail.core.changes import Change, ChangeSet, Copy, Link, MakeFolder, Move, Put, PutFrom, Remove
from handrail.core.errors import Failed, workspace_gone
from handrail.core.paths import Target, is_within
from handrail.files import nofollow
from handrail.files.committer.content import Fill, chunks, copy_content, copy_identity, write_all
from handrail.files.committer.transaction import (
    Stale,
    Transaction,
    new_file,
    new_hard_link,
    new_node,
    new_symlink,
)
from handrail.files.nofollow import Parent
from handrail.files.walk import names_of_inodes

_LOOK_AGAIN = "Look at it again, then repeat the call."
_ADVICE = {
    0: _LOOK_AGAIN,
    errno.ENOENT: _LOOK_AGAIN,
    errno.EEXIST: _LOOK_AGAIN,
    errno.ENOTDIR: "A part of its path is a file, or has become a link.",
    errno.ELOOP: f"It has become a link. {_LOOK_AGAIN}",
    errno.ENOSPC: "Free some space, then repeat the call.",
    errno.EDQUOT: "Free some space, then repeat the call.",
    errno.EACCES: "If it is meant to change, make it and its folder writable first (chmod u+w).",
}


def cannot_change(shown: str, error: OSError) -> Failed:
    advice = _ADVICE.get(error.errno or 0, "")
    return Failed(f"Nothing was changed. Cannot change {shown}: {error.strerror}. {advice}".rstrip())


def apply_changes(
    transaction: Transaction,
    changes: ChangeSet,
    workspace: str,
    is_guarded: Callable[[str], bool],
    in_place: bool,
) -> list[str]:
    """Gives remarks for the result. A path that `is_guarded` does not change along with a hard link to it.

    With `in_place` a file is overwritten rather than replaced, which would take it out from under its mask.
    """
    applier = _Applier(transaction, workspace, is_guarded, in_place)
    for change in changes:
        try:
            applier.apply(change)
        except OSError as error:
            names = change[:2] if isinstance(change, Move | Copy) else change[:1]
            shown = " to ".join(name.shown for name in names if isinstance(name, Target))
            raise cannot_change(shown, error) from error
    return applier.remarks


class _Applier:
    def __init__(
        self, transaction: Transaction, workspace: str, is_guarded: Callable[[str], bool], in_place: bool
    ) -> None:
        self._in_place = in_place
        self._transaction = transaction
        self._is_guarded = is_guarded
        self._workspace = workspace
        self.remarks: list[str] = []

    def apply(self, change: Change) -> None:
        path = change.target.real
        match change:
            case Put(content=content):
                self._put(change, lambda file: _write_at_once(file, content), change.before is not None)
            case PutFrom():
                with open(change.staged, "rb") as staged:
                    exists = change.replace and nofollow.status_of(path) is not None
                    self._put(change, lambda file: copy_content(staged.fileno(), file), exists)
            case Link():
                self._make_parents(path)
                self._transaction.place(path, new_symlink(change.points_to))
            case MakeFolder():
                self._make_folder(path)
                if change.mode is not None:
                    self._transaction.change_mode(path, change.mode)
            case Remove():
                self._remove(change)
            case Move() | Copy():
                self._transfer(change)

    def _put(self, change: Put | PutFrom, fill: Fill, exists: bool) -> None:
        path = change.target.real
        if exists:
            made = self._rewrite(change.target, fill, change.before if isinstance(change, Put) else None)
        else:
            self._make_parents(path)
            permissions = 0o666 if change.mode is None else 0o600
            made = self._transaction.place(path, new_file(fill, permissions=permissions))
        if made and isinstance(change, Put):
            self._transaction.observer.left(path, made, change.content)
        if change.mode is not None:
            self._transaction.change_mode(path, stat.S_IMODE(change.mode))

    def _rewrite(self, target: Target, fill: Fill, before: bytes | None) -> os.stat_result | None:
        """Gives the new file's status, if it is a new file with this one name."""
        with Parent(target.real) as (folder, name):
            old, status = nofollow.open_regular(folder, name)
            # A rename would get past the permission bits, which someone set on purpose.
            is_writable = os.access(name, os.W_OK, dir_fd=folder)
        try:
            _check_content(target.real, old, status, before)
            if not is_writable:
                raise OSError(errno.EACCES, "it is read-only")
            if self._in_place and status.st_nlink == 1:
                self._transaction.overwrite(target.real, fill)
                return None
            others = _other_names(self._workspace, target.real, status) if status.st_nlink > 1 else []
            twins = [path for path in others if not self._is_guarded(path)]
            self._transaction.announce(twins)
            replaced = self._transaction.write(
                target.real, fill, lambda new: copy_identity(old, status, new), status, len(twins) + 1
            )
        finally:
            self._transaction.hold(old)
        for twin in twins if replaced else ():
            self._transaction.place(twin, new_hard_link(target.real), status)
        if status.st_nlink > len(twins) + 1:
            where = "outside the workspace" if others == twins else "at a path that is guarded"
            self.remarks.append(
                f"{target.shown} had a hard link {where}, so it was replaced by a new file. "
                "The other is unchanged."
            )
        return None if twins else replaced

    def _make_folder(self, path: str) -> None:
        status = nofollow.status_of(path)
        if not (status and stat.S_ISDIR(status.st_mode)):
            self._make_parents(path)
            self._make_missing(path)

    def _make_parents(self, path: str) -> None:
        missing = []
        while not nofollow.status_of(path := os.path.dirname(path)):
            missing.append(path)
        for folder in reversed(missing):
            self._make_missing(folder)

    def _make_missing(self, folder: str) -> None:
        # Someone has removed it just now, and that is not to be covered up with an empty one.
        if folder == self._workspace:
            raise workspace_gone(folder)
        self._transaction.make_folder(folder)

    def _remove(self, change: Remove) -> None:
        path = change.target.real
        if change.before is not None:
            with Parent(path) as (folder, name):
                file, status = nofollow.open_regular(folder, name)
            try:
                _check_content(path, file, status, change.before)
            finally:
                os.close(file)
        self._transaction.remove(path, self._contents(path, change.contents))

    def _transfer(self, change: Move | Copy) -> None:
        source, target = change.source.real, change.target.real
        if is_within(target, source):
            raise OSError(errno.EINVAL, "a folder cannot go into itself")
        contents = self._contents(source, change.contents)
        self._make_parents(target)
        if isinstance(change, Move):
            try:
                self._transaction.move(source, target)
                return
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
        self._copy_tree(source, target, contents)
        if isinstance(change, Move):
            self._transaction.remove(source, contents)

    def _contents(self, path: str, judged: tuple[str, ...]) -> tuple[str, ...]:
        """What is under `path` now. An entry that the policy has not seen stops the change."""
        status = nofollow.status_of(path)
        if not status:
            raise Stale(path)
        found = self._transaction.entries_under(path) if stat.S_ISDIR(status.st_mode) else []
        if not set(found) <= set(judged):
            raise Stale(path)
        return tuple(found)

    def _copy_tree(self, source: str, target: str, contents: tuple[str, ...]) -> None:
        folders = []
        for suffix in ("", *(f"/{entry}" for entry in contents)):
            with Parent(source + suffix) as (folder, name):
                mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
                if stat.S_ISDIR(mode):
                    self._transaction.make_folder(target + suffix, 0o700)
                    folders.append((target + suffix, stat.S_IMODE(mode)))
                else:
                    self._copy_entry(folder, name, mode, target + suffix)
        for path, permissions in reversed(folders):
            self._transaction.change_mode(path, permissions)

    def _copy_entry(self, folder: int, name: str, mode: int, target: str) -> None:
        # Not the set-user-ID bit, for the copy may have another owner.
        permissions = mode & 0o777
        if stat.S_ISLNK(mode):
            self._transaction.place(target, new_symlink(os.readlink(name, dir_fd=folder)))
        elif stat.S_ISFIFO(mode):
            self._transaction.place(target, new_node(stat.S_IFIFO | permissions))
        elif stat.S_ISREG(mode):
            source, _ = nofollow.open_regular(folder, name)
            try:
                make = new_file(
                    lambda file: copy_content(source, file), lambda file: os.fchmod(file, permissions)
                )
                self._transaction.place(target, make)
            finally:
                os.close(source)
        else:
            raise OSError(errno.EINVAL, f"{name} is a socket or a device, which cannot be copied")


def _write_at_once(file: int, content: bytes) -> None:
    """With line ends over the rest, or a reader could find the old end after the new one until it is cut."""
    write_all(file, content.ljust(os.fstat(file).st_size, b"\n"))
    os.lseek(file, len(content), os.SEEK_SET)


def _check_content(path: str, file: int, status: os.stat_result, before: bytes | None) -> None:
    if before is not None and (
        status.st_size != len(before) or b"".join(chunks(file, status.st_size)) != before
    ):
        raise Stale(path)


def _other_names(workspace: str, path: str, status: os.stat_result) -> list[str]:
    """The file's other hard links in the workspace. The search ends once all are found."""
    names = (name for _, name in names_of_inodes(workspace, [status.st_ino]) if name != path)
    return list(islice((name for name in names if _is_file(name, status)), status.st_nlink - 1))


def _is_file(path: str, status: os.stat_result) -> bool:
    return (found := nofollow.status_of(path)) is not None and os.path.samestat(found, status)
