"""Notes how to take back each move before it is made, so that a crash leaves all of a change or none.

Taking a move back needs no free space: what it displaced waits beside it under a temporary name.
"""

import errno
import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from handrail.core.errors import ConfigError, Failed
from handrail.core.paths import is_within
from handrail.files import nofollow
from handrail.files.committer.anchors import Anchors, Locate
from handrail.files.committer.closer import Closer
from handrail.files.committer.content import chunks, write_all
from handrail.files.disk import write_own
from handrail.files.nofollow import status_in
from handrail.files.walk import remove_tree

FORMAT = "1"
TEMPORARY_PREFIX = ".handrail-"

_MOST_HELD = 8
_PASSING = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class Record(NamedTuple):
    kind: str
    path: str = ""
    other: str = ""
    """Where the old entry waits, or where it was moved to."""
    detail: str = ""

    def encoded(self) -> bytes:
        return os.fsencode("\0".join(self) + "\0")


def identity(status: os.stat_result | None) -> str:
    """Tells a file from what anyone makes of it later. Renaming and linking leave it the same."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}" if status else ""


class Journal:
    """The caller holds the workspace's lock."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self._records: list[Record] = []
        self._anchors = Anchors()
        self._held: list[int] = []
        self._closer: Closer | None = None

    def close(self) -> None:
        self._let_go()
        if self._closer:
            self._closer.finish()
        os.close(self._file)

    def is_empty(self) -> bool:
        return os.lseek(self._file, 0, os.SEEK_END) == 0

    def open(self, token: str) -> None:
        """Its record is written with the first move's."""
        self._records = [Record("open", FORMAT, detail=token)]

    def note(self, record: Record, *folders: int) -> None:
        """`folders` hold the record's `path` and its `other`."""
        for path, folder in zip((record.path, record.other), folders, strict=False):
            self._anchors.keep(len(self._records), path, folder)
        opening = self._records[0].encoded() if len(self._records) == 1 else b""
        write_all(self._file, opening + record.encoded())
        self._records.append(record)

    def hold(self, file: int) -> None:
        """Take over the descriptor of a file that is being replaced, to close it when no one waits."""
        if len(self._held) < _MOST_HELD:
            self._held.append(file)
        else:
            os.close(file)

    def settle(self, has_landed: Callable[[str], bool]) -> tuple[bool, list[str]]:
        """End a change that was cut short. Gives whether it was taken back, and what had to be left."""
        try:
            return self._settle(has_landed)
        finally:
            self._anchors.release()

    def _settle(self, has_landed: Callable[[str], bool]) -> tuple[bool, list[str]]:
        data = b"".join(chunks(self._file, os.fstat(self._file).st_size))
        fields = os.fsdecode(data).split("\0")[:-1]
        self._records = records = [Record(*fields[at : at + 4]) for at in range(0, len(fields) - 3, 4)]
        if records and records[0].path != FORMAT:
            raise ConfigError(f"{self.path} was written by a newer Handrail. Upgrade Handrail.")
        if len(records) < 2 or records[-1].kind == "landed" or has_landed(records[0].detail):
            return False, self._clear_up()
        return True, self._roll_back()

    def _roll_back(self) -> list[str]:
        remarks = []
        length = sum(len(record.encoded()) for record in self._records)
        while self._records:
            record = self._records.pop()
            try:
                if take_back := _TAKE_BACK.get(record.kind):
                    take_back(record, partial(self._anchors.locate, len(self._records)))
            except OSError as error:
                if error.errno in _PASSING:
                    raise Failed(
                        f"A change to the files was cut short, and {record.path} cannot be put back yet: "
                        f"{error.strerror}. Mend that; the next call will then take the change back."
                    ) from error
                if error.errno not in nofollow.ABSENT:
                    remarks.append(_left_behind(record, error))
            # A crash in here must not take the same move back twice, once an earlier one is undone too.
            length -= len(record.encoded())
            os.ftruncate(self._file, length)
        os.ftruncate(self._file, 0)
        return remarks

    def conclude(self) -> None:
        """The change has landed. What cannot be cleared up now stays in the journal, for `settle`."""
        with suppress(OSError):
            for move, path in self._displaced():
                self._discard(move, path)
            os.ftruncate(self._file, 0)
        self._let_go()

    def _clear_up(self) -> list[str]:
        remarks = []
        for move, path in self._displaced():
            try:
                self._discard(move, path)
            except OSError as error:
                remarks.append(f"The leftover {path} could not be removed: {error.strerror}.")
        os.ftruncate(self._file, 0)
        return remarks

    def _let_go(self) -> None:
        self._anchors.release()
        while self._held:
            if not self._closer:
                self._closer = Closer()
            self._closer.close_later(self._held.pop())

    def _displaced(self) -> list[tuple[int, str]]:
        """What waits under a temporary name, with the move that put it there."""
        found: list[tuple[int, str]] = []
        for move, record in enumerate(self._records):
            if record.kind in ("set aside", "replaced", "overwritten"):
                found.append((move, record.other))
            elif record.kind == "moved":
                inside = [path for _, path in found if is_within(path, record.path)]
                found += [(move, record.other + path[len(record.path) :]) for path in inside]
        return found

    def _discard(self, move: int, path: str) -> None:
        try:
            with self._anchors.locate(move, path) as (folder, name):
                _remove_regardless(folder, name)
        except OSError as error:
            if error.errno not in nofollow.ABSENT:
                raise


def follow_moves(path: str, moves: Mapping[str, str]) -> None:
    """Make a journal that no one is using name folders by the paths that they have been moved to."""

    def moved(field: str) -> str:
        old = next((old for old in moves if field and is_within(field, old)), None)
        return moves[old] + field[len(old) :] if old else field

    with suppress(FileNotFoundError), open(path, "rb") as file:
        if data := file.read():
            write_own(path, os.fsencode("\0".join(map(moved, os.fsdecode(data).split("\0")))))


def _remove_regardless(folder: int, name: str) -> None:
    try:
        remove_tree(name, folder, strict=True)
    except PermissionError:
        # An undo may have left the folder around it read-only.
        mode = stat.S_IMODE(os.fstat(folder).st_mode)
        nofollow.change_own_mode(folder, mode | stat.S_IRWXU)
        try:
            remove_tree(name, folder, strict=True)
        finally:
            nofollow.change_own_mode(folder, mode)


def _left_behind(record: Record, error: OSError) -> str:
    where = f" What it held before is in {record.other}." if record.other else ""
    return f"{record.path} could not be put back: {error.strerror}.{where}"


def _drop_staged(record: Record, locate: Locate) -> None:
    with locate(record.path) as (folder, name):
        remove_tree(name, folder, strict=True)


def _drop_created(record: Record, locate: Locate) -> None:
    def is_the_link(status: os.stat_result) -> bool:
        # A file is not followed to another name: that may be an older hard link to it.
        return stat.S_ISLNK(status.st_mode) and identity(status) == record.detail

    with locate(record.path) as (folder, name):
        status = status_in(folder, name)
        if status and not stat.S_ISLNK(status.st_mode) and identity(status) == record.detail:
            os.unlink(name, dir_fd=folder)
        else:
            nofollow.drop_by_inode(folder, name, int(record.detail.partition(":")[0]), is_the_link)


def _drop_folder(record: Record, locate: Locate) -> None:
    with locate(record.path) as (folder, name):
        if record.detail:
            nofollow.drop_by_inode(
                folder, name, int(record.detail), lambda found: stat.S_ISDIR(found.st_mode)
            )
        else:
            os.rmdir(name, dir_fd=folder)


def _move_back(record: Record, locate: Locate) -> None:
    with locate(record.other) as (source_folder, source), locate(record.path) as (folder, name):
        moved = status_in(source_folder, source)
        if moved and record.detail in ("", str(moved.st_ino)):
            nofollow.rename_to_free(source_folder, source, folder, name)


def _swap_back(record: Record, locate: Locate) -> None:
    with locate(record.path) as (folder, name):
        aside = os.path.basename(record.other)
        old, current = status_in(folder, aside), status_in(folder, name)
        if not old:
            return
        if current and current.st_ino == old.st_ino:
            os.unlink(aside, dir_fd=folder)
        elif identity(current) == record.detail:
            os.rename(aside, name, src_dir_fd=folder, dst_dir_fd=folder)
        else:
            raise OSError(0, "it has been changed since")


def _write_back(record: Record, locate: Locate) -> None:
    with open(record.other, "rb") as backup, locate(record.path) as (folder, name):
        file, _ = nofollow.open_regular(folder, name, os.O_WRONLY)
        try:
            size = os.fstat(backup.fileno()).st_size
            for chunk in chunks(backup.fileno(), size):
                write_all(file, chunk)
            os.ftruncate(file, size)
        finally:
            os.close(file)
    with suppress(OSError):
        os.unlink(record.other)


def _restore_mode(record: Record, locate: Locate) -> None:
    with locate(record.path) as (folder, name):
        status = status_in(folder, name)
        if status and stat.S_IMODE(status.st_mode) != int(record.detail):
            nofollow.change_mode(folder, name, int(record.detail))


_TAKE_BACK: dict[str, Callable[[Record, Locate], None]] = {
    "staged": _drop_staged,
    "created": _drop_created,
    "made folder": _drop_folder,
    "set aside": _move_back,
    "moved": _move_back,
    "replaced": _swap_back,
    "overwritten": _write_back,
    "changed mode": _restore_mode,
}
