"""Who makes a stopped call: the listener, on entries that it holds, or the kernel.

With `makes_all`, Landlock gives commands no right to write in the covered folders, and the listener writes
there for them. So a call can safely be left to the kernel whenever its path lies elsewhere. With mounts, the
kernel may make any call, and the listener makes some only so that none goes `Unseen`.
"""

from __future__ import annotations

import errno
import os

from .. import mounts
from .place import Place
from .setting import Setting
from .stop import Stop, mark_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Making:
    def __init__(self, stop: Stop, setting: Setting) -> None:
        self._stop, self._setting = stop, setting
        self._holes = setting.holes if setting.makes_all else None
        """Set if the listener makes this call."""
        self._covers = setting.resolver.covers
        self.creates = False

    def give_up_rights(self) -> None:
        self._setting.self_confined.add(mark_of(self._stop.thread))

    def _note_creating(self) -> None:
        setting = self._setting
        if not self.creates and setting.may_make_some and setting.unseen.has_time_for_a_call():
            is_confined = setting.self_confined and mark_of(self._stop.thread) in setting.self_confined
            self._holes = None if is_confined else setting.holes
        self.creates = True

    def _leave_to_kernel(self) -> None:
        """If that can make it."""
        if not self._setting.makes_all:
            self._holes = None

    def _resolve(self, start: int, spelled: str, follow: bool, is_root: bool) -> Place:
        find = self._setting.resolver.find
        if self._holes and not self._setting.makes_all:
            try:
                with self._setting.without_capabilities:
                    return find(self._stop, start, spelled, follow, is_root, holds_any=True)
            except OSError as error:
                if error.errno not in (errno.EACCES, errno.ESTALE):
                    raise
            # A folder on the way is closed. Whether that stops the caller depends on where it starts.
            self._leave_to_kernel()
        return find(self._stop, start, spelled, follow, is_root)

    def _makes_elsewhere(self, place: Place, fails_if_there: bool = False) -> bool:
        """Of a place that is not covered. The caller's mounts decide there, as it is held through those."""
        if not (self._holes and self._setting.may_make_some) or place.folder < 0:
            return False
        if self._is_private(place.path):
            return True
        # Landlock may allow a command less than the mounts do, so the call has to be one that fails.
        return fails_if_there if place.status else _is_read_only(place)

    def _may_take_from_elsewhere(self, place: Place) -> bool:
        return self._is_private(place.path) and not (_is_read_only(place) or self._may_be_mounted_on(place))

    def _is_private(self, path: str | None) -> bool:
        return self._setting.private.covers(path) and not self._covers(path)

    def _may_be_mounted_on(self, *places: Place) -> bool:
        """The kernel would let us move a mount point of the caller's. By name, as one has several paths."""
        if self._setting.makes_all or not self._holes:
            return False
        points = (point.rpartition("/") for point in mounts.points(self._stop.thread))
        names = {name.lower() for folder, _, name in points if self._is_private(folder)}
        return any(place.name.lower() in names for place in places)

    def _lie_apart(self, source: Place, target: Place) -> bool:
        """As on two mounts. A file that left the covered folders could be changed unseen."""
        return self._holes is not None and self._covers(source.path) != self._covers(target.path)

    def _make(self, call: Callable[[], object]) -> int | None:
        if not self._holes:
            return None
        self._stop.check_waiting()
        with self._setting.without_capabilities:
            call()
        return 0


def _is_read_only(place: Place) -> bool:
    return bool(os.fstatvfs(place.folder).f_flag & os.ST_RDONLY)
