"""Sessions that stay open from one `exec` to the next. Each has one client at a time."""

import asyncio
import os
import threading
import time
from bisect import insort
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from handrail.config.load import Loaded
from handrail.core.errors import HandrailError
from handrail.service.client import Client
from handrail.session.session import Additions, Session
from handrail.session.workspace import OpenWorkspace

IDLE_SECONDS = 600
SPARE_SECONDS = 60
"""How long a session waits that is not the workspace's latest."""
MOST_IDLE = 12
"""In all workspaces together."""
FILES_WORTH_PROGRESS = 2000


@dataclass(eq=False)
class KeptWorkspace:
    workspace: OpenWorkspace
    inode: tuple[int, int] | None
    last_used: float
    clients: int = 0

    @property
    def is_gone(self) -> bool:
        """Another folder at its path is another workspace."""
        return _inode(self.workspace.path) != self.inode or not os.path.isdir(self.workspace.tmp or "")

    @property
    def is_over(self) -> bool:
        return self.is_gone or time.monotonic() - self.last_used > IDLE_SECONDS


class KeptSession:
    """A session with an event loop of its own, so that no client waits for what holds up another."""

    def __init__(self, kept: KeptWorkspace, loaded: Loaded, client: Client) -> None:
        async def opened() -> Session:
            return Session(
                kept.workspace, loaded, client.environment, Additions(progress=self._show_progress)
            )

        self.kept = kept
        self.client = client
        self.last_used = time.monotonic()
        self.runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        try:
            self.session = self.runner.run(opened())
        except BaseException:
            self.runner.close()
            raise

    @property
    def is_spare(self) -> bool:
        return self.last_used < self.kept.last_used and time.monotonic() - self.last_used > SPARE_SECONDS

    def close(self) -> None:
        # The next session sweeps what this one could not.
        with self.runner, suppress(HandrailError, OSError):
            self.runner.run(self.session.close())

    def _show_progress(self, done: int, total: int) -> None:
        if total >= FILES_WORTH_PROGRESS and self.client.shows_errors:
            line = f"handrail: keeping a copy for undo, {done:,} of {total:,} files" if done < total else ""
            self.client.print(f"\r{line}\x1b[K")


class SessionPool:
    """Safe from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workspaces: list[KeptWorkspace] = []
        self._idle: list[KeptSession] = []

    def run(
        self, path: str, loaded: Loaded, client: Client, work: Callable[[Session], Coroutine[Any, Any, int]]
    ) -> int:
        """Do a client's work in a session that is as one would be that opened for it now."""
        kept = self._enter(path)
        try:
            used = self._take(kept, loaded, client) or KeptSession(kept, loaded, client)
            used.client = client
            try:
                return used.runner.run(client.serve(work(used.session)))
            finally:
                used.last_used = kept.last_used = time.monotonic()
                if loaded.settings.network.publish:
                    used.close()  # Whoever comes next needs the ports.
                else:
                    self._put_back(used)
        finally:
            with self._lock:
                kept.clients -= 1

    def tidy(self, *, everything: bool = False) -> None:
        """Close what has waited too long or is too much, and what belongs to a workspace that is gone."""
        with self._lock:
            over = [kept for kept in self._workspaces if not kept.clients and (everything or kept.is_over)]
            self._workspaces = [kept for kept in self._workspaces if kept not in over]
            wanted = [each for each in self._idle if each.kept not in over and not each.is_spare][-MOST_IDLE:]
            stale, self._idle = [each for each in self._idle if each not in wanted], wanted
        for each in stale:
            each.close()
        with self._lock:
            for kept in {each.kept for each in stale} - {each.kept for each in self._idle}:
                if not kept.clients:
                    kept.workspace.stop_watching()
        for kept in over:
            kept.workspace.close()

    def _enter(self, path: str) -> KeptWorkspace:
        with self._lock:
            kept = next((k for k in self._workspaces if k.workspace.path == path and not k.is_gone), None)
            if not kept:
                kept = KeptWorkspace(OpenWorkspace(path, lasting_tmp=True), _inode(path), time.monotonic())
                self._workspaces.append(kept)
            os.chmod(kept.workspace.tmp or "", 0o700)  # An earlier command may have closed it.
            kept.clients += 1
            return kept

    def _take(self, kept: KeptWorkspace, loaded: Loaded, client: Client) -> KeptSession | None:
        for candidate in self._idle[::-1]:
            with self._lock:
                if candidate.kept is not kept or candidate not in self._idle:
                    continue
                self._idle.remove(candidate)
            fits = False
            try:
                fits = candidate.session.is_as_new(loaded, client.environment)
            finally:
                if not fits:
                    self._put_back(candidate)
            if fits:
                return candidate
        return None

    def _put_back(self, session: KeptSession) -> None:
        with self._lock:
            insort(self._idle, session, key=lambda each: each.last_used)


def _inode(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino
