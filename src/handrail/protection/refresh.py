"""The background thread that keeps masks current, and sweeps, while something runs in the sandbox."""

import threading
import time
from collections.abc import Callable

from handrail.files.watcher import WorkspaceFeed

_PAUSE_SECONDS = 0.02
"""Gathers a burst of changes into one round, and keeps the thread off the path of short commands."""
_PULSE_SECONDS = 0.4


class Refresher:
    def __init__(self, feed: WorkspaceFeed, look_around: Callable[[], bool]) -> None:
        self._feed = feed
        self._look_around = look_around
        self._wanted = threading.Event()
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def wake(self) -> None:
        if not self._wanted.is_set():
            self._wanted.set()
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, name="handrail-refresher", daemon=True)
                self._thread.start()

    def stop(self) -> None:
        """The thread ends within a pulse, or at once when the watcher closes."""
        self._stopped.set()
        self._wanted.set()

    def _run(self) -> None:
        while self._wanted.wait() and not self._stopped.wait(_PAUSE_SECONDS):
            self._wanted.clear()
            self._make_rounds()
            if self._stopped.is_set():
                return

    def _make_rounds(self) -> None:
        while not self._stopped.is_set():
            began = time.thread_time()
            if not self._look_around():
                return
            # Without inotify each round walks the whole tree, which must not take a whole core.
            pause = max(_PAUSE_SECONDS, 3 * (time.thread_time() - began))
            self._feed.wait(_PULSE_SECONDS)
            self._stopped.wait(pause)
