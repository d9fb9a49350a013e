"""Opens a file on behalf of a caller, and hands it over."""

from __future__ import annotations

import _thread
import errno
import os
import stat
import time

from .. import kernel, mounts, signals
from .keeping import NotYet
from .place import Place
from .stop import Again, Stop, failure, statistics_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

LATER = -1
"""In place of a call's result: another thread will answer."""

_TERMINAL = os.makedev(5, 0)
_FIRST_PTS_MAJOR = 136
_TAKING_SECONDS = 0.1
_RESTART = 512
"""The kernel's own ERESTARTSYS: it runs the caller's signal handler, and then repeats the call or not."""


class Opener:
    """Make it in the main thread."""

    def __init__(self) -> None:
        self.waiting: dict[int, Stop] = {}
        """By thread, the callers that wait for the other end of a FIFO."""
        self._lock = _thread.allocate_lock()
        signals.allow_interruption()

    def open(self, stop: Stop, place: Place, flags: int, mode: int) -> int:
        """Gives the caller's new descriptor, or `LATER`."""
        stop.check_waiting()
        flags |= os.O_DIRECTORY if place.slash else 0
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            made = with_umask(stop, lambda: os.open(place.pin(), flags & ~os.O_NOFOLLOW, mode))
        elif place.status:
            return self._open_existing(stop, place, flags)
        elif flags & os.O_CREAT:
            try:
                made = with_umask(
                    stop, lambda: os.open(place.name, flags | os.O_EXCL, mode, dir_fd=place.folder)
                )
            except FileExistsError:
                raise Again from None
        else:
            raise failure(errno.ENOENT)
        return hand_over(stop, made, flags)

    def _open_existing(self, stop: Stop, place: Place, flags: int) -> int:
        pinned = place.pin()
        assert place.status
        if stat.S_ISLNK(place.status.st_mode):
            raise failure(errno.ENOTDIR if flags & os.O_DIRECTORY else errno.ELOOP)
        if stat.S_ISDIR(place.status.st_mode) and flags & os.O_CREAT:
            raise failure(errno.EISDIR)
        flags &= ~(os.O_CREAT | os.O_NOFOLLOW)
        # The end that is opened for a caller who has given up must not meet this one.
        while stat.S_ISFIFO(place.status.st_mode) and self.interrupt_needless_waits():
            time.sleep(0.001)
        if stat.S_ISFIFO(place.status.st_mode) and not flags & os.O_NONBLOCK:
            held = os.dup(place.pinned)
            with self._lock:
                self.waiting[_thread.start_new_thread(self._wait, (stop, held, flags))] = stop
            return LATER
        if stat.S_ISCHR(place.status.st_mode) and place.status.st_rdev == _TERMINAL:
            pinned = _terminal_of(stop)
        if stat.S_ISREG(place.status.st_mode) and not flags & os.O_NONBLOCK:
            return hand_over(stop, _open_unless_leased(pinned, flags), flags)
        return hand_over(stop, os.open(pinned, flags | os.O_NOCTTY), flags)

    def interrupt_needless_waits(self) -> bool:
        """True if there were any."""
        with self._lock:
            needless = [thread for thread, stop in self.waiting.items() if not _is_still_wanted(stop)]
            for thread in needless:
                signals.interrupt(thread)
        return bool(needless)

    def _wait(self, stop: Stop, pinned: int, flags: int) -> None:
        try:
            signals.accept_interruption()
            # Python's own `open` would carry on after a signal.
            fd = kernel.call("openat", -100, mounts.name_of(pinned), flags, 0)
            stop.answer(hand_over(stop, fd, flags))
        except OSError as error:
            stop.answer(None, _RESTART if error.errno == errno.EINTR else error.errno or errno.EIO)
        finally:
            os.close(pinned)
            with self._lock:
                del self.waiting[_thread.get_ident()]


def with_umask(stop: Stop, create: Callable[[], int]) -> int:
    ours = os.umask(int(stop.field(b"Umask:"), 8))
    try:
        return create()
    finally:
        os.umask(ours)


def hand_over(stop: Stop, fd: int, flags: int) -> int:
    """Ours is closed before the caller goes on, which may be to run the file that it writes."""
    try:
        return stop.give(fd, flags)
    finally:
        os.close(fd)


def _open_unless_leased(path: str, flags: int) -> int:
    """Whoever holds a lease may need an answer from us before giving it up."""
    try:
        fd = os.open(path, flags | os.O_NONBLOCK)
    except BlockingIOError:
        raise NotYet from None
    os.set_blocking(fd, True)
    return fd


def _terminal_of(stop: Stop) -> str:
    device = int(statistics_of(stop.thread)[4])
    if os.major(device) != _FIRST_PTS_MAJOR:
        raise failure(errno.ENXIO)
    return f"/dev/pts/{os.minor(device)}"


def _is_still_wanted(stop: Stop) -> bool:
    try:
        stop.check_waiting()
        if _has_signal(stop, b"SigPnd:"):
            return False
        # A process's signal goes to its first thread, but for a few kinds, which another then soon takes.
        if int(stop.field(b"Tgid:")) != stop.thread or not _has_signal(stop, b"ShdPnd:"):
            return True
        time.sleep(0 if stop.field(b"Threads:") == b"1" else _TAKING_SECONDS)
        return not _has_signal(stop, b"ShdPnd:")
    except OSError:
        return False


def _has_signal(stop: Stop, pending: bytes) -> bool:
    return bool(int(stop.field(pending), 16) & ~int(stop.field(b"SigBlk:"), 16))
