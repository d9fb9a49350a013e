"""The logs of commands whose changes are not yet steps.

A session holds a lock on each of its logs. The kernel drops that however the session ends, so a log that can
be locked is that of a command which was cut short.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from handrail.core.errors import ConfigError
from handrail.files.committer.content import write_all
from handrail.files.disk import entries, look
from handrail.sandbox.supervisor.saved import records
from handrail.sandbox.supervisor.saved.records import State

SCAN = "scan"
"""The name of a scan's log is this, and the time at which it began."""
_QUICK_RECORDS = 12
_MOST_SPARES = 8


class Heading(NamedTuple):
    workspace: str
    session: str
    title: str
    call_id: str
    order: float | None
    """As in `DraftStep`."""
    since: int
    """The newest step when the log began."""
    max_bytes: int
    no_undo: bool = False
    scanned: tuple[str, ...] | None = None
    """Set for the log of a scan, which has no records: the places that it covers besides the workspace."""


class PendingLog:
    def __init__(self, folder: str, name: str, file: int, heading: Heading, start: int) -> None:
        self.folder, self.name, self.heading = folder, name, heading
        self._file = file
        self._start = start
        """Of its records."""
        self.kept: set[str] = set()
        """The files beside it that its records name, once those have been read."""

    @classmethod
    def create(cls, folder: str, name: str, heading: Heading) -> "PendingLog":
        file = os.open(f"{folder}/{name}", os.O_RDWR | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        encoded = records.encode(heading._asdict(), records.FORMAT)
        log = cls(folder, name, file, heading, len(encoded))
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
            write_all(file, encoded)
        except BaseException:
            log.discard()
            raise
        return log

    @classmethod
    def open(cls, folder: str, name: str) -> "PendingLog | None":
        """None if it is gone, or has no heading yet."""
        try:
            file = os.open(f"{folder}/{name}", os.O_RDONLY)
        except FileNotFoundError:
            return None
        for end, (fields, version) in records.read(file):
            if version == records.FORMAT:
                return cls(folder, name, file, Heading(**fields), end)
            os.close(file)
            raise ConfigError(f"{folder}/{name} was written by a newer Handrail. Upgrade Handrail.")
        os.close(file)
        return None

    @property
    def status(self) -> os.stat_result:
        return os.fstat(self._file)

    @property
    def written(self) -> int:
        """The length of its records."""
        return self.status.st_size - self._start

    def is_empty(self) -> bool:
        return self.written <= 0

    def is_abandoned(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return self.status.st_nlink > 0

    def is_quick(self) -> bool:
        """Whether it takes less time to make a step of it than to start a thread."""
        for count, (kind, path, _) in enumerate(self.records()):
            now = look(path)
            is_large = self.kept or (now and now.st_size > records.SMALL_BYTES)
            if count == _QUICK_RECORDS or is_large or kind.startswith(records.BEFORE_LINKED):
                return False
        return True

    def note_absent(self, path: str) -> None:
        write_all(self._file, records.encode(records.BEFORE, path, None))

    def records(self) -> Iterator[tuple[str, str, Any]]:
        for _, (kind, path, value) in records.read(self._file, self._start):
            if kind.startswith((records.BEFORE, records.AFTER)) and value:
                value = State(*value)
                self.kept.update([value.content] if isinstance(value.content, str) else [])
            yield kind, path, value

    def path_of(self, state: State) -> str:
        """Of the file in which its content is kept. Empty if there is none."""
        return f"{self.folder}/{state.content}" if isinstance(state.content, str) else ""

    def keep_spare(self, state: State) -> None:
        """The next command that opens this file for writing can then do without a copy."""
        with suppress(OSError):
            os.link(self.path_of(state), f"{self.folder}/{state.spare_name()}")
        room = self.heading.max_bytes
        for count, (_, size, path) in enumerate(sorted(spares(self.folder), reverse=True)):
            if count >= _MOST_SPARES or (room := room - size) < 0:
                os.unlink(path)

    def drop_spare(self, state: State) -> None:
        with suppress(FileNotFoundError):
            os.unlink(f"{self.folder}/{state.spare_name()}")

    def discard(self) -> None:
        try:
            for name in (*self.kept, self.name):
                with suppress(FileNotFoundError):
                    os.unlink(f"{self.folder}/{name}")
        finally:
            self.close()

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
            self._file = -1


def log_names(folder: str) -> list[str]:
    """A kept file has its log's name, a hyphen and a number."""
    return [entry.name for entry in entries(folder) if "-" not in entry.name]


def drop_scans(folder: str) -> None:
    for name in log_names(folder):
        if name.startswith(SCAN):
            os.unlink(f"{folder}/{name}")


def spares(folder: str) -> list[tuple[int, int, str]]:
    """When each was last used, its size on disk, and its path."""
    paths = (entry.path for entry in entries(folder) if entry.name.startswith("spare-"))
    return [(found.st_ctime_ns, found.st_blocks * 512, path) for path in paths if (found := look(path))]


def drop_leftovers(folder: str) -> None:
    """A crash can come between keeping a file and the record that names it."""
    names = {entry.name for entry in entries(folder)}
    for name in names:
        if (log := name.rpartition("-")[0]) and log not in names and not name.startswith("spare-"):
            with suppress(FileNotFoundError):
                os.unlink(f"{folder}/{name}")
