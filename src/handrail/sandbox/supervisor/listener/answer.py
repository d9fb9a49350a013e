"""Deals with one stopped call: find its paths, check the masks, save, and have the call made."""

from __future__ import annotations

import _socket
import errno
import os
import stat

from .. import kernel
from .calls import EMPTY_PATH, FOLLOW, NO_FOLLOW, REMOVE_FOLDER
from .drafting import Drafting
from .making import Making
from .opening import hand_over, with_umask
from .place import Place, probe
from .resolving import CWD
from .saving import Call, Saver
from .setting import Setting
from .stop import Again, Stop, as_int, failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_CHANGING = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC
_ONLY_NEW = os.O_CREAT | os.O_EXCL
_NO_REPLACE, _EXCHANGE, _IN_ROOT = 1, 2, 0x10
_USUAL_DEVICES = ("/dev/null", "/dev/tty")
"""Scripts open the first all the time, and every bash opens the second."""
_PERMISSIONS, _LARGEST_ATTRIBUTE = 0o7777, 65536


class Answer(Making):
    """The method for a call gives its result, or `LATER`, or None to leave the call to the kernel."""

    def __init__(self, stop: Stop, setting: Setting, find_saver: Callable[[int], Saver | None]) -> None:
        super().__init__(stop, setting)
        self._find_saver = find_saver
        self._protected = setting.protected
        self._places: list[Place] = []
        self.call: Call | None = None

    def close(self) -> None:
        while self._places:
            self._places.pop().close()

    def open(self, start: int, address: int, flags: int, mode: int, resolve: int = 0) -> int | None:
        spelled, is_root = self._stop.text(address), bool(resolve & _IN_ROOT)
        if flags & os.O_CREAT:
            self._note_creating()
        if resolve:
            self._leave_to_kernel()  # With `makes_all`, commands have no `openat2`.
        if spelled in _USUAL_DEVICES and flags & os.O_ACCMODE and not is_root:
            return self._open_device(spelled, flags)
        if flags & os.O_CREAT and not is_root and self._notes_as_new(start, spelled):
            return None
        only_new = flags & _ONLY_NEW == _ONLY_NEW
        follow = not (flags & os.O_CREAT if spelled.endswith("/") else flags & os.O_NOFOLLOW or only_new)
        place = self._find(start, spelled, follow, is_root=is_root)
        if flags & _CHANGING and self._protected.holds(place):
            return self._drafting.open(place, flags, mode & _PERMISSIONS)
        return self._open_at(place, flags, mode & _PERMISSIONS)

    def _open_at(self, place: Place, flags: int, mode: int) -> int | None:
        is_file = place.status is not None and stat.S_ISREG(place.status.st_mode)
        is_ours = self._covers(place.path) or (place.path is None and is_file)
        is_checked = is_ours or (self._setting.stops_reads and flags & os.O_ACCMODE == os.O_RDONLY)
        if not (is_checked or self._makes_elsewhere(place)):
            return None
        if place.slash and flags & os.O_CREAT:
            raise failure(errno.EISDIR)
        if place.status and flags & _ONLY_NEW == _ONLY_NEW:
            raise failure(errno.EEXIST)
        if place.status and not is_file:
            self._leave_to_kernel()  # Only it can end the wait for a FIFO at once.
        if self._holes and place.status:
            place.pin()
        if is_checked and flags & _CHANGING:
            self._check_changing(place)
        elif is_checked and self._holes:
            if stand_in := self._holes.stand_in_for(place):
                return hand_over(self._stop, os.open(stand_in, flags), flags)
            self._holes.check_reading(place)
        is_there = place.status or flags & os.O_CREAT or place.folder < 0
        if is_ours and flags & _CHANGING and is_there and (saver := self._saver()):
            saver.before_writing(place)
        if not self._holes:
            return None
        with self._setting.without_capabilities:
            return self._setting.opener.open(self._stop, place, flags, mode)

    def open_as_told(self, start: int, address: int, how: int) -> int | None:
        told = self._stop.read(how, 24)
        flags, mode, resolve = (int.from_bytes(told[at : at + 8], "little") for at in (0, 8, 16))
        if flags & os.O_PATH or not flags & _CHANGING:
            return None
        return self.open(start, address, flags, mode, resolve)

    def truncate(self, address: int, length: int) -> int | None:
        place = self._find(CWD, address, follow=True)
        if not self._covers(place.path) and place.path is not None:
            return None
        if self._holes:
            place.pin()
        self._check_changing(place)
        if (place.status or place.folder < 0) and (saver := self._saver()):
            saver.before_writing(place)
        return self._make(lambda: os.truncate(place.pin(), length if length < 1 << 63 else -1))

    def remove(self, start: int, address: int, flags: int) -> int | None:
        name = self._stop.text(address)
        if "/" not in name and self._needs_nothing(start, name):
            return None
        place = self._find(start, name, follow=False)
        if self._protected.concerns_entry(place, bool(flags & REMOVE_FOLDER), self._stop):
            return self._drafting.remove(place, bool(flags & REMOVE_FOLDER))
        return self._remove(place, flags) if self._covers(place.path) else None

    def make_folder(self, start: int, address: int, mode: int) -> int | None:
        place = self._find_new(start, address)
        if place and self._protected.concerns_entry(place, is_folder=bool(place.status), stop=self._stop):
            return self._drafting.make_folder(place, mode & _PERMISSIONS)
        return self._make_entry(place, lambda *at: kernel.call("mkdirat", *at, mode & _PERMISSIONS))

    def make_node(self, start: int, address: int, mode: int, device: int) -> int | None:
        place = self._find_new(start, address)
        return self._make_entry(place, lambda *at: kernel.call("mknodat", *at, mode, device))

    def make_symlink(self, aim: int, start: int, address: int) -> int | None:
        if (place := self._find_new(start, address)) and (
            self._protected.holds(place) or self._protected.lies_above(place)
        ):
            return self._drafting.make_symlink(place, self._stop.text(aim))
        return self._make_entry(place, lambda *at: kernel.call("symlinkat", self._stop.text(aim), *at))

    def bind(self, address: int, length: int) -> None:
        """Always left to the kernel: the worst that a swapped path can do is to put a socket there."""
        self.creates = True
        raw = self._stop.read(address, min(max(length, 2), 110))
        if int.from_bytes(raw[:2], "little") == _socket.AF_UNIX and (name := raw[2:].partition(b"\0")[0]):
            self._prepare_entry(self._find(CWD, os.fsdecode(name), follow=False))

    def link(self, start: int, address: int, new_start: int, new_address: int, flags: int) -> int | None:
        self.creates = True  # The source may be an open file, which is on another mount than ours.
        follow, may_be_empty = bool(flags & FOLLOW), bool(flags & EMPTY_PATH)
        source = self._find(start, address, follow, may_be_empty=may_be_empty, slash_follows=True)
        target = self._find(new_start, new_address, follow=False)
        if (
            self._protected.holds(source)
            or self._protected.holds(target)
            or self._protected.lies_above(target)
        ):
            raise failure(errno.EXDEV if source.status else errno.ENOENT)
        if source.path is not None and self._lie_apart(source, target):
            raise failure(errno.EXDEV if source.status else errno.ENOENT)
        if not self._covers(target.path):
            return None
        if self._holes:
            source.pin()
        self._check_changing(source)
        self._check_changing(target)
        if saver := self._saver():
            saver.before_linking(source, target)
        name = target.name + target.slash
        return self._make(lambda: kernel.call("linkat", CWD, source.pin(), target.folder, name, FOLLOW))

    def rename(self, start: int, address: int, new_start: int, new_address: int, flags: int) -> int | None:
        self._note_creating()
        target = self._find(new_start, new_address, False)
        if self._protected.holds(target):
            self._holes = self._setting.holes
        source = self._find(start, address, False, is_git_done=True)
        if self._protected.concerns_rename(source, target, bool(flags & _EXCHANGE)):
            return self._rename_protected(source, target, flags)
        covered = [place for place in (source, target) if self._covers(place.path)]
        if len(covered) < 2 and self._may_be_mounted_on(source, target):
            self._leave_to_kernel()
        if self._lie_apart(source, target):
            raise failure(errno.EXDEV)
        if not (covered or (self._makes_elsewhere(source) and self._makes_elsewhere(target))):
            return None
        if flags & ~(_NO_REPLACE | _EXCHANGE):
            raise failure(errno.EINVAL)
        if covered and flags & _NO_REPLACE and target.status and source.status:
            raise failure(errno.EEXIST)
        for place in covered if self._holes else ():
            assert self._holes
            self._holes.check_removing(place)
        if covered and (saver := self._saver()):
            if len(covered) == 2 and source.status:
                saver.before_renaming(source, target, bool(flags & _EXCHANGE))
            elif self._setting.lands_later:
                saver.before_writing(covered[-1])
        ends = [part for at in (source, target) for part in (at.folder, at.name + at.slash)]
        return self._make(lambda: kernel.call("renameat2", *ends, flags))

    def _rename_protected(self, source: Place, target: Place, flags: int) -> int | None:
        if flags & ~_NO_REPLACE:
            raise failure(errno.EINVAL)
        if self._protected.holds(source) and self._protected.holds(target):
            return self._drafting.move(source, target, not flags)
        if self._protected.holds(source):
            return self._drafting.move_out(source)
        if not self._protected.holds(target):
            self._drafting.remask(target)
        self._holes = self._setting.holes
        # After EXDEV `mv` makes a copy, and that is not judged at once.
        if source.folder < 0 or not (self._covers(source.path) or self._may_take_from_elsewhere(source)):
            raise failure(errno.EXDEV)
        self._drafting.move_in(source, target, not flags)
        return self._remove(source, 0)

    def change_mode(self, start: int, address: int | None, flags: int, mode: int) -> int | None:
        place = self._prepare_metadata(start, address, flags)
        if self._protected.holds(place):
            return self._drafting.change_mode(place, mode & _PERMISSIONS)
        return self._make(lambda: os.chmod(place.pin(), mode & _PERMISSIONS))

    def change_owner(self, start: int, address: int | None, flags: int, user: int, group: int) -> int | None:
        place = self._prepare_metadata(start, address, flags)
        if self._protected.holds(place):
            return 0  # A draft has neither an owner nor times.
        return self._make(
            lambda: kernel.call("fchownat", place.pinned, "", as_int(user), as_int(group), EMPTY_PATH)
        )

    def set_times(self, start: int, address: int | None, flags: int) -> int | None:
        place = self._find(start, address, not flags & NO_FOLLOW, may_be_empty=bool(flags & EMPTY_PATH))
        if place.status and self._protected.holds(place):
            return 0
        if self._holes and place.status and place.path is not None:
            # Landlock does not judge this call, and `touch` falls back on it when it may not open a file.
            self._holes.check_changing(place)
            if not self._setting.writable.covers(place.path):
                raise failure(errno.EROFS)
        if self._covers(place.path) and (saver := self._saver()):
            saver.before_setting_times(place)
        return None

    def set_attribute(
        self, start: int, address: int | None, flags: int, name: int, value: int, size: int, how: int
    ) -> int | None:
        if size > _LARGEST_ATTRIBUTE:
            raise failure(errno.E2BIG)
        place, stop = self._prepare_attribute(start, address, flags), self._stop
        return self._make(
            lambda: os.setxattr(
                place.pin(), stop.text(name), stop.read(value, size) if size else b"", as_int(how)
            )
        )

    def remove_attribute(self, start: int, address: int | None, flags: int, name: int) -> int | None:
        place = self._prepare_attribute(start, address, flags)
        return self._make(lambda: os.removexattr(place.pin(), self._stop.text(name)))

    def _find(
        self,
        start: int,
        address: int | str | None,
        follow: bool,
        *,
        may_be_empty: bool = False,
        is_root: bool = False,
        slash_follows: bool = False,
        is_git_done: bool = False,
    ) -> Place:
        resolver = self._setting.resolver
        spelled = self._stop.text(address) if isinstance(address, int) else address
        if spelled is None or (may_be_empty and not spelled):
            place = resolver.find_open(self._stop, start)
        else:
            follow |= slash_follows and spelled.endswith("/")
            place = self._resolve(start, spelled, follow, is_root)
        self._places.append(place)
        self._protected.before_git_looks(place, self._stop, is_git_done)
        return place

    def _open_device(self, path: str, flags: int) -> int | None:
        if not (self._holes and self._setting.may_make_some and path == os.devnull and not flags & os.O_EXCL):
            return None
        return hand_over(self._stop, os.open(path, flags & ~os.O_CREAT), flags)

    @property
    def _drafting(self) -> Drafting:
        return Drafting(self._stop, self._setting.holes, self._save_as_new)

    def _save_as_new(self, place: Place) -> None:
        if saver := self._saver():
            saver.before_making(place)

    def _saver(self) -> Saver | None:
        saver = self._find_saver(self._stop.thread)
        self.call = saver.call if saver else None
        if saver and saver.follow_moves():
            raise Again
        return saver

    def _needs_nothing(self, start: int, name: str | None) -> bool:
        """Most calls return to a file that the command has just made, and take no closer look."""
        path = None if self._holes else self._setting.resolver.spell(self._stop, start, name)
        if path is None or self._protected.may_concern(path):
            return False
        return (saver := self._saver()) is None or saver.is_at_work_on(path)

    def _notes_as_new(self, start: int, spelled: str, fails_if_there: bool = False) -> bool:
        """Most others make an entry, with no link on the way. npm tries that on each file's folders too."""
        is_quick = not (self._holes or self._setting.lands_later)
        path = self._setting.resolver.spell(self._stop, start, spelled) if is_quick else None
        if path is None or self._protected.may_concern(path):
            return False
        if (error := probe(path)) == errno.ENOENT:
            self._save_as_new(Place(path))
        return error == errno.ENOENT or (fails_if_there and not error)

    def _check_changing(self, place: Place) -> None:
        """A file that is not found by this name may have others, where it is protected, unsaved or kept."""
        if self._protected.holds(place):
            raise failure(errno.EROFS)
        if self._holes:
            self._holes.check_changing(place)
        if place.access not in (os.O_WRONLY, os.O_RDWR):
            if saver := self._saver():
                saver.keeper.unshare(place)
            if place.status and place.status.st_nlink:
                raise failure(errno.ESTALE)

    def _remove(self, place: Place, flags: int) -> int | None:
        if self._holes:
            self._holes.check_removing(place)
        # Programs try the one call to learn that they need the other.
        is_right_call = not place.status or stat.S_ISDIR(place.status.st_mode) == bool(flags & REMOVE_FOLDER)
        if is_right_call and self._covers(place.path) and (saver := self._saver()):
            saver.before_removing(place)
        return self._make(lambda: kernel.call("unlinkat", place.folder, place.name + place.slash, flags))

    def _prepare_entry(self, place: Place) -> bool:
        if not self._covers(place.path):
            return False
        if self._protected.holds(place):
            raise failure(errno.EROFS)
        if self._holes and not place.status:
            self._holes.check_changing(place)
        self._save_as_new(place)
        return True

    def _find_new(self, start: int, address: int) -> Place | None:
        """None if there is no more to do than to let the kernel make it."""
        self._note_creating()
        spelled = self._stop.text(address)
        is_done = self._notes_as_new(start, spelled, fails_if_there=True)
        return None if is_done else self._find(start, spelled, follow=False)

    def _make_entry(self, place: Place | None, make: Callable[[int, str], int]) -> int | None:
        is_ours = place and (self._prepare_entry(place) or self._makes_elsewhere(place, fails_if_there=True))
        if not (place and is_ours and self._holes):
            return None
        if place.status:
            raise failure(errno.EEXIST)
        return self._make(
            lambda: with_umask(self._stop, lambda: make(place.folder, place.name + place.slash))
        )

    def _prepare_attribute(self, start: int, address: int | None, flags: int) -> Place:
        if self._protected.holds(place := self._prepare_metadata(start, address, flags)):
            raise failure(errno.ENOTSUP)
        return place

    def _prepare_metadata(self, start: int, address: int | None, flags: int) -> Place:
        """Landlock does not judge these calls, so with `makes_all` none is left to the kernel."""
        if address is None and self._needs_nothing(start, None):
            return Place(None)
        if flags & ~(NO_FOLLOW | EMPTY_PATH):
            raise failure(errno.EINVAL)
        follow, may_be_empty = not flags & NO_FOLLOW, bool(flags & EMPTY_PATH)
        place = self._find(start, address, follow, may_be_empty=may_be_empty, slash_follows=True)
        if self._protected.holds(place):
            return place
        if self._holes:
            place.pin()
        self._check_changing(place)
        if self._holes and place.path is not None and not self._setting.writable.covers(place.path):
            raise failure(errno.EROFS)
        if self._covers(place.path) and (saver := self._saver()):
            saver.before_changing_mode(place)
        return place
