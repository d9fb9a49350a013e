"""Processes, threads, descriptors, mounts and temporary files that outlast their session."""

import os
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks import processes

PATIENCE = 5
"""Seconds for what has been killed to go."""


class Census:
    """Made before the first session opens."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._before = _held()

    def leftovers(self) -> list[str]:
        deadline = time.monotonic() + PATIENCE
        while (left := _held() - self._before) and time.monotonic() < deadline:
            time.sleep(0.05)
        return [f"Left over: {what}" for what in (*left.elements(), *temporary_files(self._scratch))]


def temporary_files(scratch: Path) -> list[str]:
    patterns = ("tmp/*", "**/.handrail-*", "**/workspaces/*/sessions/*")
    return [f"the file {path}" for pattern in patterns for path in scratch.glob(pattern)]


def _held() -> Counter[str]:
    held = Counter(f"the process {processes.command_line(pid)}" for pid in processes.descendants())
    held.update(f"the thread {thread.name}" for thread in threading.enumerate())
    held.update(f"the mount {line}" for line in Path("/proc/self/mounts").read_text().splitlines())
    for name in os.listdir("/proc/self/fd"):
        with suppress(FileNotFoundError):
            held[f"a descriptor of {os.readlink(f'/proc/self/fd/{name}')}"] += 1
    return held
