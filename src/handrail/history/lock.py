"""How the sessions on one workspace take turns, and know of each other's commands."""

import fcntl
import os
import threading
from collections.abc import Callable

_TITLE_BYTES = 512


class WorkspaceLock:
    """Excludes threads and processes. It is held for moments, never while a command runs."""

    def __init__(self, path: str) -> None:
        self._threads = threading.Lock()
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def acquire(self, *, wait: bool = True) -> bool:
        if not self._threads.acquire(wait):
            return False
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BaseException as error:
            self._threads.release()
            if isinstance(error, BlockingIOError):
                return False
            raise
        return True

    def release(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)
        self._threads.release()

    def close(self, after: Callable[[], None]) -> None:
        """Waits for this session's threads only."""
        with self._threads:
            after()
            os.close(self._file)
            self._file = -1


class Presence:
    """A file that each running command holds a shared lock on, and writes its title in.

    The kernel drops the lock of a killed process, so a title with no lock marks a command that was cut
    short. The caller holds the workspace's lock.
    """

    def __init__(self, path: str) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)

    def last_title(self) -> str:
        """Empty if every command that began has ended."""
        return os.pread(self._file, _TITLE_BYTES, 0).partition(b"\0")[0].decode(errors="ignore")

    def others_running(self) -> bool:
        """Only for a session that has no command running itself."""
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(self._file, fcntl.LOCK_UN)
        return False

    def enter(self, title: str) -> None:
        os.pwrite(self._file, (title or "a command").encode(errors="replace")[: _TITLE_BYTES - 1] + b"\0", 0)
        fcntl.flock(self._file, fcntl.LOCK_SH)

    def entered_at(self) -> int:
        """By the clock that stamps files, which lags the ordinary one."""
        return os.fstat(self._file).st_ctime_ns

    def leave(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_UN)

    def clear(self) -> None:
        os.pwrite(self._file, b"\0", 0)

    def close(self) -> None:
        os.close(self._file)
