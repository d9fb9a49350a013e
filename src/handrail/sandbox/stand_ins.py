"""Opening a path that does not exist yet, without opening the folder that it will be in.

A mount needs something to mount on, and whether the command wants a file or a folder is not known. So it
gets a stand-in for the parent, and only the path that was approved is moved from there when it has ended.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress

from handrail.core.errors import Failed
from handrail.sandbox.layout import ancestors


def nearest_folder(path: str) -> str:
    return next(folder for folder in ancestors(path) if os.path.lexists(folder))


class StandIns:
    def __init__(self, paths: Sequence[str], scratch: str) -> None:
        parents = {path: nearest_folder(path) for path in paths}
        self.folders = {
            parent: tempfile.mkdtemp(prefix="new-", dir=scratch) for parent in set(parents.values())
        }
        self._moves = [
            (os.path.join(self.folders[parent], os.path.relpath(path, parent)), path)
            for path, parent in parents.items()
        ]
        self._lock = threading.Lock()

    def land(self) -> None:
        with self._lock:
            while self._moves:
                made, path = self._moves.pop()
                if os.path.lexists(made) and _has_no_link_above(made):
                    _move(made, path)


def _has_no_link_above(path: str) -> bool:
    return os.path.realpath(os.path.dirname(path)) == os.path.dirname(path)


def _move(made: str, path: str) -> None:
    try:
        if os.path.lexists(path) or not _has_no_link_above(path):
            raise OSError("something else has taken its place")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        shutil.move(made, path)
    except OSError as error:
        raise Failed(f"Could not create {path}: {error}. It is at {made} until the session ends.") from None


class Placeholders:
    """For backends without mounts: the path is made beforehand, as a file if its name has a suffix."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.folders: dict[str, str] = {}
        self._made: dict[str, int] = {}
        for path in paths:
            is_file = bool(os.path.splitext(path)[1])
            os.makedirs(os.path.dirname(path) if is_file else path, exist_ok=True)
            if is_file:
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o666))
            os.utime(path, ns=(0, 0))
            self._made[path] = is_file

    def land(self) -> None:
        """Remove those that the command did not touch."""
        made, self._made = self._made, {}
        for path, is_file in made.items():
            with suppress(OSError):
                if os.lstat(path).st_mtime_ns == 0 and not (is_file and os.path.getsize(path)):
                    (os.unlink if is_file else os.rmdir)(path)
