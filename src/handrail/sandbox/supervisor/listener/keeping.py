"""Puts contents and records beside one command's log, within the limits in its heading."""

from __future__ import annotations

import _thread
import errno
import os
import stat
import time

from ..saved import contents, records
from ..saved.rebuildable import Rebuildables
from ..saved.records import State
from .place import Place
from .stop import failure

_NEW_FILE = os.O_RDWR | os.O_CREAT | os.O_EXCL
_FREE_BYTES_LEFT = 2 * 1024 * 1024
_TICK_NS = 20_000_000
"""Two writes that are closer than this can leave the same change time."""
_LONG_COPY_BYTES = 8 * 1024 * 1024


class NotYet(Exception):
    """The call has to wait, and others must not."""


class Keeper:
    def __init__(self, path: str) -> None:
        self._path, self._folder = path, path.rpartition("/")[0]
        self.log = os.open(path, os.O_RDWR | os.O_APPEND)
        heading = next(records.read(self.log))[1][0]
        self._may_lose: bool = heading["no_undo"]
        self._room: list[int] = [heading["max_bytes"]] * 2
        """For a person's files, and for what is rebuildable. So the second never crowds out the first."""
        self._half_room = self._room[0] // 2
        self._in_place: list[tuple[str, int, int]] = []
        """The files that were copied to be written, each with its change time and the room that it took."""
        self.rebuildables = Rebuildables(heading["workspace"])
        self._kept = 0
        self._linked: dict[int, str] = {}
        """By inode, the files that are kept by a hard link."""
        self._copies_aside: dict[str, bool] = {}
        """The spares that threads have been told to make, each with whether that is over."""

    def note(self, kind: str, path: str, value: object = None) -> None:
        record = records.encode(kind, path, value)
        if (written := os.write(self.log, record)) < len(record):
            os.ftruncate(self.log, os.fstat(self.log).st_size - written)
            raise failure(errno.ENOSPC)

    def describe(self, place: Place) -> State:
        """All but a file's content."""
        pinned = place.pin()
        assert place.status and place.path
        state = State.of(place.status)
        state.rebuildable = self.rebuildables.depth(place.path, stat.S_ISDIR(state.mode))
        if stat.S_ISLNK(state.mode):
            state.content = os.fsencode(os.readlink("", dir_fd=place.pinned))
        else:
            state.attributes = contents.attributes_of(pinned)
        return state

    def has_room_to_spare(self) -> bool:
        return self._room[0] > self._half_room + records.SMALL_BYTES

    def save(self, place: Place, is_going: bool, may_lose: bool = False, is_own: bool = False) -> State:
        """Raises if its content can neither be kept nor let go.

        With `is_going` the file loses its name. With `is_own` it is a person's, wherever it lies now.
        """
        state = self.describe(place)
        state.rebuildable *= not is_own
        assert place.status and place.path
        if not stat.S_ISREG(state.mode):
            return state
        cost, share = contents.used_bytes(place.status), bool(state.rebuildable)
        try:
            if cost > self._room[share] and (share or cost > self._reclaim_room()):
                raise failure(errno.EFBIG)
            state.content = self._keep(place, state, is_going, may_wait=not may_lose)
            self._room[share] -= cost
            if not (is_going or share) and isinstance(state.content, str):
                self._in_place.append((place.path, place.status.st_ctime_ns, cost))
        except OSError as error:
            state.changed = place.status.st_ctime_ns
            if not (may_lose or self._may_lose or state.rebuildable):
                self.note(records.REFUSED, place.path, error.errno)
                raise failure(errno.EDQUOT) from None
        return state

    def keep_again(self, state: State) -> State:
        """What an earlier log of the same command has kept."""
        again, kept = State(*state.fields()), self._new_path()
        try:
            os.link(f"{self._folder}/{state.content!s}", kept)
            again.content = kept.rpartition("/")[2]
        except OSError:
            again.content = None
        return again

    def unshare(self, place: Place) -> None:
        """If this very file is kept by a link, make that a copy. Its removal failed, or it is still open."""
        if not place.status or place.status.st_ino not in self._linked:
            return
        kept = self._linked[place.status.st_ino]
        os.chmod(kept, stat.S_IMODE(place.status.st_mode) | stat.S_IRUSR)
        with open(kept, "rb", buffering=0) as file:
            os.chmod(kept, stat.S_IMODE(place.status.st_mode))
            self._copy(file.fileno(), copy := self._new_path())
        os.utime(copy, ns=(0, place.status.st_mtime_ns))
        os.rename(copy, self._linked.pop(place.status.st_ino))
        place.status = os.stat(place.pin())

    def _reclaim_room(self) -> int:
        """A file that was opened for writing and is as it was will not be in the step. Gives the room."""
        while self._in_place:
            path, changed, cost = self._in_place.pop()
            try:
                self._room[0] += cost * (os.lstat(path).st_ctime_ns == changed)
            except OSError:
                continue
        return self._room[0]

    def _keep(self, place: Place, state: State, is_going: bool, may_wait: bool) -> bytes | str:
        may_link = is_going and state.links == 1
        try:
            file = os.open(place.pin(), os.O_RDONLY | os.O_NONBLOCK)
        except PermissionError:
            if may_link and state.uid == os.geteuid() and (name := self._link(place)):
                return name
            raise
        try:
            if state.size <= records.SMALL_BYTES:
                return os.pread(file, state.size, 0)
            is_quiet = contents.has_writer(file) is False
            if may_link and is_quiet and (name := self._link(place)):
                return name
            return self._copy_or_reuse(file, state, is_quiet, may_wait).rpartition("/")[2]
        finally:
            os.close(file)

    def _link(self, place: Place) -> str | None:
        kept = self._new_path()
        try:
            os.link(place.pin(), kept, src_dir_fd=place.folder, follow_symlinks=True)
        except OSError:
            return None  # The store is on another disk, or that has no links.
        self._linked[os.fstat(place.pinned).st_ino] = kept
        return kept.rpartition("/")[2]

    def _copy_or_reuse(self, file: int, state: State, is_quiet: bool, may_wait: bool) -> str:
        changed, kept = os.fstat(file).st_ctime_ns, self._new_path()
        if is_quiet and changed % 10_000_000 and time.time_ns() - changed > _TICK_NS:
            state.changed = changed
            try:
                os.link(spare := f"{self._folder}/{state.spare_name()}", kept)
                return kept
            except OSError:
                if may_wait and state.size > _LONG_COPY_BYTES:
                    self._wait_for_spare(file, state, spare, kept)
        self._copy(file, kept)
        os.utime(kept, ns=(0, state.modified))
        return kept

    def _wait_for_spare(self, file: int, state: State, spare: str, unfinished: str) -> None:
        """A thread makes it, so that other calls go on. If that has failed, the caller copies after all."""
        if spare not in self._copies_aside:
            _thread.start_new_thread(self._make_spare, (os.dup(file), state, spare, unfinished))
            self._copies_aside.setdefault(spare, False)
            raise NotYet
        if not self._copies_aside[spare]:
            raise NotYet

    def _make_spare(self, file: int, state: State, spare: str, unfinished: str) -> None:
        try:
            self._copy(file, unfinished)
            try:
                os.utime(unfinished, ns=(0, state.modified))
                if os.fstat(file).st_ctime_ns == state.changed:
                    os.link(unfinished, spare)
            finally:
                os.unlink(unfinished)
        except OSError:
            pass
        finally:
            os.close(file)
            self._copies_aside[spare] = True

    def _copy(self, file: int, kept: str) -> None:
        status, disk = os.fstat(file), os.statvfs(self._folder)
        if disk.f_blocks and contents.used_bytes(status) + _FREE_BYTES_LEFT > disk.f_bavail * disk.f_frsize:
            raise failure(errno.ENOSPC)
        copy = os.open(kept, _NEW_FILE, 0o600)
        try:
            contents.copy(file, copy, status.st_size)
        except OSError:
            os.unlink(kept)
            raise
        finally:
            os.close(copy)

    def _new_path(self) -> str:
        self._kept += 1
        return f"{self._path}-{self._kept}"
