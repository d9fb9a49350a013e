"""Closes replaced files in the background.

The last close of a replaced file frees its blocks, which on some disks takes longer than the whole edit.
"""

import os
import threading
from contextlib import suppress
from queue import SimpleQueue

_MOST_WAITING = 32
_PAUSE_SECONDS = 0.02


class Closer:
    def __init__(self) -> None:
        self._waiting: SimpleQueue[int | None] = SimpleQueue()
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="handrail-closer", daemon=True)
        self._thread.start()

    def close_later(self, file: int) -> None:
        if self._waiting.qsize() < _MOST_WAITING:
            self._waiting.put(file)
        else:
            os.close(file)

    def finish(self) -> None:
        self._finishing.set()
        self._waiting.put(None)
        self._thread.join()

    def _work(self) -> None:
        while (file := self._waiting.get()) is not None:
            with suppress(OSError):
                os.close(file)
            if self._waiting.empty():
                # In a run of edits, being woken for each would slow them all.
                self._finishing.wait(_PAUSE_SECONDS)
