"""Sessions that stay open from one `exec` to the next. Each has one client at a time."""

import asyncio
import os
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from handrail.config.load import Loaded
from handrail.core.errors import HandrailError
from handrail.service.client import Client
from handrail.session.session import Additions, Session
from handrail.session.workspace import OpenWorkspace

IDLE_SECONDS = 600
SPARE_SECONDS = 60
"""How long a session waits that is not the workspace's latest."""
MOST_IDLE = 4
FILES_WORTH_PROGRESS = 2000


class KeptSession:
    """A session with an event loop of its own, so that no client waits for what holds up another."""

    def __init__(self, workspace: OpenWorkspace, loaded: Loaded, client: Client) -> None:
        async def opened() -> Session:
            return Session(workspace, loaded, client.environment, Additions(progress=self._show_progress))

        self.client = client
        self.last_used = time.monotonic()
        self.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        try:
            self.session = self.runner.run(opened())
        except BaseException:
            self.runner.close()
            raise

    def close(self) -> None:
        with (
            self.runner,
            suppress(HandrailError, OSError),
        ):  # The next session sweeps what this one could not.
            self.runner.run(self.session.close())

    def _show_progress(self, done: int, total: int) -> None:
        if total >= FILES_WORTH_PROGRESS and self.client.shows_errors:
            line = f"handrail: keeping a copy for undo, {done:,} of {total:,} files" if done < total else ""
            self.client.print(f"\r{line}\x1b[K")


@dataclass
class KeptWorkspace:
    workspace: OpenWorkspace
    inode: tuple[int, int] | None
    idle: list[KeptSession] = field(default_factory=list)
    """The latest comes last."""
    clients: int = 0

    @property
    def is_gone(self) -> bool:
        """Another folder at its path is another workspace."""
        return _inode(self.workspace.path) != self.inode or not os.path.isdir(self.workspace.tmp or "")


class SessionPool:
    """Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: list[KeptWorkspace] = []

    def run(
        self, path: str, loaded: Loaded, client: Client, work: Callable[[Session], Coroutine[Any, Any, int]]
    ) -> int:
        """Do a client's work in a session that is as one would be that opened for it now."""
        kept = self._enter(path)
        try:
            used = self._take(kept, loaded, client) or KeptSession(kept.workspace, loaded, client)
            used.client = client
            try:
                return used.runner.run(client.serve(work(used.session)))
            finally:
                self._put_back(kept, used)
        finally:
            with self._lock:
                kept.clients -= 1

    def tidy(self, *, everything: bool = False) -> None:
        """Close what has waited too long, and what belongs to a workspace that is gone."""
        with self._lock:
            sessions = [each for kept in self._kept for each in _take_stale(kept, everything)]
            unused = [kept for kept in self._kept if not kept.idle and not kept.clients]
            self._kept = [kept for kept in self._kept if kept.idle or kept.clients]
        for session in sessions:
            session.close()
        for kept in unused:
            kept.workspace.close()

    def _enter(self, path: str) -> KeptWorkspace:
        with self._lock:
            kept = next((k for k in self._kept if k.workspace.path == path and not k.is_gone), None)
            if not kept:
                self._kept.append(kept := KeptWorkspace(OpenWorkspace(path, lasting_tmp=True), _inode(path)))
            kept.clients += 1
            return kept

    def _take(self, kept: KeptWorkspace, loaded: Loaded, client: Client) -> KeptSession | None:
        for candidate in kept.idle[::-1]:
            with self._lock:
                if candidate not in kept.idle or candidate.session.settings != loaded.settings:
                    continue
                kept.idle.remove(candidate)
            fits = False
            try:
                fits = candidate.session.is_as_new(loaded, client.environment)
            finally:
                if not fits:
                    with self._lock:
                        kept.idle.insert(0, candidate)
            if fits:
                return candidate
        return None

    def _put_back(self, kept: KeptWorkspace, used: KeptSession) -> None:
        used.last_used = time.monotonic()
        with self._lock:
            kept.idle.append(used)


def _take_stale(kept: KeptWorkspace, everything: bool) -> list[KeptSession]:
    now, stale = time.monotonic(), []
    everything = everything or kept.is_gone
    for place, each in enumerate(sorted(kept.idle, key=lambda each: -each.last_used)):
        if (
            everything
            or place >= MOST_IDLE
            or now - each.last_used > (SPARE_SECONDS if place else IDLE_SECONDS)
        ):
            kept.idle.remove(each)
            stale.append(each)
    return stale


def _inode(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino
