"""Keeps the stand-in files on disk, and learns when a command has read one."""

import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from hashlib import blake2b

from handrail.files.inotify import ACCESS, Inotify


class StandInFolder:
    def __init__(self, folder: str) -> None:
        """Commands can read the folder, and only Handrail writes it."""
        self._folder = folder
        self._texts: dict[str, str] = {}
        self._inotify: Inotify | None = None
        self._watched: dict[int, str] = {}
        self._unwatched: set[str] = set()
        self._lock = threading.Lock()

    def put(self, texts: Mapping[str, str]) -> dict[str, str]:
        """Takes and gives by the path of the real file. None is removed, since it may still be mounted."""
        files = {
            path: f"{self._folder}/{blake2b(os.fsencode(path), digest_size=8).hexdigest()}" for path in texts
        }
        for path, text in texts.items():
            if self._texts.get(path) != text:
                os.makedirs(self._folder, exist_ok=True)
                # In place, so that its mounts follow.
                with open(os.open(files[path], os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                    file.write(text.encode(errors="replace"))
                    file.truncate()
                self._texts[path] = text
                self._watch(path, files[path])
        return files

    def take_read(self) -> set[str]:
        """The real files whose stand-ins were read since the last call. One with no watch counts once."""
        with self._lock:
            events = self._inotify.events() if self._inotify else ()
            read = {self._watched[watch] for watch, _, _ in events if watch in self._watched}
            unwatched, self._unwatched = self._unwatched, set()
        return read | unwatched

    def forget_reads(self) -> None:
        if self._inotify:
            with self._lock:
                list(self._inotify.events())

    def close(self) -> None:
        with self._lock:
            if self._inotify:
                self._inotify.close()
            self._inotify = None

    def _watch(self, path: str, file: str) -> None:
        with self._lock:
            self._unwatched.add(path)
            with suppress(OSError):  # The user's watches are used up.
                if sys.platform == "linux":
                    self._inotify = self._inotify or Inotify()
                    self._watched[self._inotify.watch(file, ACCESS)] = path
                    self._unwatched.remove(path)
