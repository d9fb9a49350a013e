"""What one command has changed so far, and so what has to be saved before its next change."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
import time

from ..saved import contents, records
from ..saved.records import State
from ..saved.tree import Branch
from .keeping import Keeper
from .place import Place
from .stop import Again, statistics_of

_LONGEST_CALL_SECONDS = 2.0
_LONGEST_MODE_SECONDS = 0.2
_LARGEST_SAVED_AGAIN = 16 * 1024 * 1024
"""Of a file that stays open across a cut and keeps changing, such as a log."""
_OPEN = ("open",)


class Known(Branch):
    noted = ""
    """The fullest kind of record that the log has of it."""
    left: tuple[object, ...] | None = _OPEN
    """What the command left there, once it has finished with it."""
    kept: State | None = None
    """A large file as it was saved."""
    was_own = False
    """It has been moved whole from where nothing is rebuildable."""

    def is_own(self) -> bool:
        known: Known | None = self
        while known and not known.was_own:
            known = known.parent
        return known is not None


class Call:
    """A system call that has been let through. Nothing tells when the kernel has made it."""

    def __init__(self, thread: int) -> None:
        self.thread, self.began = thread, time.monotonic()
        self.is_answered = self.is_over = False

    def has_returned(self) -> bool:
        if self.is_answered and not self.is_over:
            try:
                is_busy = statistics_of(self.thread)[0] in b"RD"
            except (OSError, IndexError):
                is_busy = False
            self.is_over = not is_busy or time.monotonic() - self.began > _LONGEST_CALL_SECONDS
        return self.is_over


Move = tuple[Known, Known, int, bool, Call]
"""From where to where, the inode that is to arrive, whether it is an exchange, and the call."""


class Saver:
    def __init__(self, log: str, lands_later: bool) -> None:
        """With `lands_later`, the host changes files for the command once that has ended."""
        self._lands_later = lands_later
        self.keeper = Keeper(log)
        self._root = Known()
        self._linked: dict[int, State] = {}
        self._linked_modes: set[int] = set()
        self._moves: list[Move] = []
        self.unsettled: dict[Known, Call] = {}
        self._calls: dict[int, Call] = {}
        self.call = Call(0)
        self._former_log = -1
        self._mode_call: Call | None = None

    def forget_threads(self) -> None:
        """Those of which no call is in doubt any more."""
        self._calls = {call.thread: call for call in self.unsettled.values() if not call.is_over}

    def begin_call(self, thread: int) -> None:
        if last := self._calls.pop(thread, None):
            last.is_over = True
        self._calls[thread] = self.call = Call(thread)

    def is_at_work_on(self, path: str) -> bool:
        """Whether it is saved, and has been the command's since. It then counts as changed by this call."""
        known = self._root.at(path)
        if is_open := known.noted == records.BEFORE and known.left is _OPEN:
            self.unsettled[known] = self.call
        return is_open

    def has_written(self, path: str) -> bool:
        self.follow_moves()
        known = self._root.at(path)
        if known.noted != records.BEFORE:
            return False
        return known.left is _OPEN or known.left == _essence(_look(path, with_content=True))

    def before_making(self, place: Place) -> None:
        if not place.status:
            self._save(place, is_going=False)

    def before_removing(self, place: Place) -> None:
        if place.status or place.folder < 0:
            self._save(place, is_going=True)

    def before_writing(self, place: Place) -> None:
        if place.path is None or (place.status and not stat.S_ISREG(place.status.st_mode)):
            return
        self.keeper.unshare(place)
        status = place.status
        if status and status.st_nlink > 1 and status.st_ino not in self._linked:
            state = self.keeper.save(place, is_going=False, is_own=self._root.at(place.path).is_own())
            self.keeper.note(records.BEFORE_LINKED, place.path, state.fields())
            self._linked[status.st_ino] = state
        self._save(place, is_going=False)

    def before_changing_mode(self, place: Place) -> None:
        status, self._mode_call = place.status, self.call
        is_linked = status and status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)
        if status and is_linked and place.path and status.st_ino not in self._linked_modes:
            self.keeper.note(records.BEFORE_LINKED_MODE, place.path, self.keeper.describe(place).fields())
            self._linked_modes.add(status.st_ino)
        self._save_mode(place)

    def before_setting_times(self, place: Place) -> None:
        """Times are not undone, but that of a large file tells whether it is as the command left it."""
        if place.status and place.path and self._root.at(place.path).noted == records.BEFORE:
            self._save(place, is_going=False)

    def _save_mode(self, place: Place) -> None:
        if not (place.status and place.path):
            return
        known = self._root.at(place.path)
        if known.noted == records.BEFORE:
            self._save(place, is_going=False)
            return
        if not known.noted:
            self.keeper.note(records.BEFORE_MODE, place.path, self.keeper.describe(place).fields())
        elif known.left is not _OPEN:
            self.keeper.note(records.AGAIN, place.path)
        known.noted, known.left, self.unsettled[known] = records.BEFORE_MODE, _OPEN, self.call

    def before_linking(self, source: Place, target: Place) -> None:
        self._save_mode(source)  # A change through the new name would change this one.
        self.before_making(target)

    def before_renaming(self, source: Place, target: Place, exchange: bool) -> None:
        """A small file is saved like one that is removed. Anything else is only noted as having moved."""
        assert source.path and target.path
        if not source.status or (target.status and os.path.samestat(source.status, target.status)):
            return
        status, known = source.status, self._root.at(source.path)
        is_small = status.st_size <= records.SMALL_BYTES and status.st_mode & stat.S_IRUSR
        is_cheap = known.noted == records.BEFORE or (is_small and self.keeper.has_room_to_spare())
        if not exchange and not stat.S_ISDIR(status.st_mode) and is_cheap:
            self._save(source, is_going=False)
            self._save(target, is_going=True)
            return
        if not exchange:
            self.before_removing(target)
        known.was_own |= not self.keeper.rebuildables.depth(source.path, stat.S_ISDIR(status.st_mode))
        self.keeper.note(records.MOVING, source.path, (target.path, status.st_ino, exchange))
        self._moves.append((known, self._root.at(target.path), status.st_ino, exchange, self.call))

    def follow_moves(self) -> bool:
        """Note the outcome of the renames that were let through. True if one has just been made."""
        has_moved = False
        for move in self._moves[:]:
            source, target, inode, exchange, call = move
            is_over, origin = call.has_returned(), source.path()
            if (has_arrived := _inode_at(target.path()) == inode) or is_over:
                outcome = records.MOVED if has_arrived else records.STAYED
                self.keeper.note(outcome, origin or "", (target.path(), inode, exchange))
                self._moves.remove(move)
            if has_arrived and origin:
                has_moved = True
                source.trade_places(target if exchange else target.vacate())
        return has_moved

    def settle(self, known: Known) -> None:
        """Note what the command has left there, if it has finished. A later change is someone else's."""
        call, path = self.unsettled.get(known), known.path()
        if not call or self._lands_later or self._moves or not call.has_returned():
            return
        if path is not None:
            try:
                state = _look(path, with_content=known.noted == records.BEFORE)
            except OSError:
                return
            if state and state.changed:
                return
            self.keeper.note(records.AFTER, path, state and state.fields())
            known.left = _essence(state)
        del self.unsettled[known]

    def is_busy(self) -> bool:
        return bool(self.unsettled or self._moves)

    def cut(self, log: str) -> Saver:
        """Its successor, which has saved anew what is still being written. On failure, this one stays."""
        while self._moves or self._is_changing_mode():
            self.follow_moves()
            time.sleep(0.001)
        for known in list(self.unsettled):
            self.settle(known)
        successor = Saver(log, self._lands_later)
        try:
            for known, call in self.unsettled.items():
                if known.noted == records.BEFORE and (path := known.path()):
                    successor._carry(path, known.kept, call)
        except OSError:
            successor.close()
            raise
        self._close_former_log()
        successor._calls, successor._former_log = self._calls, self.keeper.log
        return successor

    def _is_changing_mode(self) -> bool:
        call = self._mode_call
        return bool(
            call and time.monotonic() - call.began < _LONGEST_MODE_SECONDS and not call.has_returned()
        )

    def must_wait(self) -> bool:
        """After a cut the host looks at what the command has left. It keeps the old log locked until then."""
        if self._former_log >= 0:
            try:
                fcntl.flock(self._former_log, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            self._close_former_log()
        return False

    def close(self) -> None:
        self._close_former_log()
        os.close(self.keeper.log)

    def _close_former_log(self) -> None:
        if self._former_log >= 0:
            os.close(self._former_log)
            self._former_log = -1

    def _carry(self, path: str, kept: State | None, call: Call) -> None:
        try:
            place = Place.at(path)
        except OSError:
            place = Place(path)
        try:
            if not (status := place.status):
                state = None
            elif kept and _is_still(kept, status):
                state = self.keeper.keep_again(kept)
            elif status.st_size > _LARGEST_SAVED_AGAIN:
                state = self.keeper.describe(place)
            else:
                state = self.keeper.save(place, is_going=False, may_lose=True)
        except Again:
            state = None  # The call that removes it had been let through.
        finally:
            place.close()
        self._note_before(records.CARRIED, place, state)
        if state and state.has_other_names:
            self._linked.setdefault(state.inode, state)
        self.unsettled[self._root.at(path)] = call

    def _save(self, place: Place, is_going: bool) -> None:
        assert place.path
        known = self._root.at(place.path)
        if known.noted != records.BEFORE or (known.left is not _OPEN and not _is_as_left(place, known)):
            self.keeper.rebuildables.expect(place.path)
            state = self._linked.get(place.status.st_ino) if place.status else None
            if place.status and not state:
                state = self.keeper.save(place, is_going, is_own=known.is_own())
            self._note_before(records.BEFORE, place, state)
        elif known.left is not _OPEN:
            self.keeper.note(records.AGAIN, place.path)
        known.left, self.unsettled[known] = _OPEN, self.call

    def _note_before(self, kind: str, place: Place, state: State | None) -> None:
        assert place.path
        self.keeper.note(kind, place.path, state and state.fields())
        known = self._root.at(place.path)
        known.noted = records.BEFORE
        if state and isinstance(state.content, str):
            known.kept = state


def _is_still(saved: State, status: os.stat_result) -> bool:
    """A truncation that is under way shows in the size before it shows in the time."""
    return (saved.inode, saved.size, saved.version) == (status.st_ino, status.st_size, status.st_ctime_ns)


def _inode_at(path: str | None) -> int | None:
    try:
        place = Place.at(path or "")
    except OSError:
        return None
    place.close()
    return place.status and place.status.st_ino


def _look(path: str, with_content: bool) -> State | None:
    """With `changed` set if the file may still change with no further stop."""
    try:
        place = Place.at(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if error.errno == errno.ELOOP:
            return None
        raise
    try:
        return _glance_at(place) if with_content or not place.status else State.of(place.status)
    finally:
        place.close()


def _glance_at(place: Place) -> State | None:
    if not place.status:
        return None
    pinned, state = place.pin(), State.of(place.status)
    if stat.S_ISLNK(state.mode):
        state.content = os.fsencode(os.readlink("", dir_fd=place.pinned))
    elif stat.S_ISREG(state.mode):
        file = os.open(pinned, os.O_RDONLY | os.O_NONBLOCK)
        try:
            state.changed = contents.has_writer(file) is not False
            state.content = None if state.changed else contents.glance(file)
        finally:
            os.close(file)
    return state


def _essence(state: State | None) -> tuple[object, ...] | None:
    return (stat.S_IFMT(state.mode), state.content) if state else None


def _is_as_left(place: Place, known: Known) -> bool:
    try:
        state = _glance_at(place)
    except OSError:
        return True
    return bool(state and state.has_other_names) or _essence(state) == known.left
