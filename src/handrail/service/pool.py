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
from handrail.files.disk import entries
from handrail.service.changes import is_disk_full, mount_table, stored_files, workspace_identity
from handrail.service.client import Client
from handrail.session.session import Additions, Session
from handrail.session.workspace import OpenWorkspace

IDLE_SECONDS = 600
SPARE_SECONDS = 60
"""How long a session waits that is not the workspace's latest."""
MOST_IDLE = 12
"""In all workspaces together."""
FILES_WORTH_PROGRESS = 2000
_DISK_FULL = (
    "The disk of Handrail's state is full, so the private /tmp is emptied as soon as no command runs in this "
    "workspace. `handrail stop` ends them all."
)

SessionWork = Callable[[Session], Coroutine[Any, Any, int]]


@dataclass(eq=False)
class KeptWorkspace:
    workspace: OpenWorkspace
    identity: object
    last_used: float = 0
    clients: int = 0
    is_watched: bool = False

    @property
    def tmp(self) -> str:
        return self.workspace.tmp or ""

    def is_gone(self, mounts: bytes) -> bool:
        return workspace_identity(self.workspace.path, mounts) != self.identity or not os.path.isdir(self.tmp)

    def is_over(self, mounts: bytes) -> bool:
        return self.is_gone(mounts) or time.monotonic() - self.last_used > IDLE_SECONDS


class KeptSession:
    """A session with an event loop of its own, so that no client waits for what holds up another."""

    def __init__(self, kept: KeptWorkspace, loaded: Loaded, client: Client) -> None:
        async def opened() -> Session:
            return Session(
                kept.workspace, loaded, client.environment, Additions(progress=self._show_progress)
            )

        self.kept = kept
        self._mounts = mount_table()
        self._stored: set[tuple[str, int]] = set()
        self.client = client
        self.last_used = time.monotonic()
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        try:
            self.session = self._runner.run(opened())
        except BaseException:
            self._runner.close()
            raise

    def is_over(self, mounts: bytes) -> bool:
        """With old mounts, it might also hold a disk that the person means to unplug."""
        is_spare = self.last_used < self.kept.last_used and time.monotonic() - self.last_used > SPARE_SECONDS
        return is_spare or self._mounts != mounts

    def fits(self, loaded: Loaded, client: Client) -> bool:
        return (
            self._mounts == mount_table()
            and self._stored <= stored_files(self.session.folders.state)
            and self.session.is_as_new(loaded, client.environment)
        )

    def run(self, client: Client, work: SessionWork) -> int:
        self.client = client
        try:
            return self._runner.run(client.serve(work(self.session)))
        finally:
            self.last_used = self.kept.last_used = time.monotonic()
            self._stored = stored_files(self.session.folders.state)

    def close(self) -> None:
        # The next session sweeps what this one could not.
        with self._runner, suppress(HandrailError, OSError):
            self._runner.run(self.session.close())

    def _show_progress(self, done: int, total: int) -> None:
        if total >= FILES_WORTH_PROGRESS and self.client.shows_errors:
            line = f"handrail: keeping a copy for undo, {done:,} of {total:,} files" if done < total else ""
            self.client.print(f"\r{line}\x1b[K")


class SessionPool:
    """Safe from any thread."""

    def __init__(self) -> None:
        self._lock, self._tidying = threading.Lock(), threading.Lock()
        self._workspaces: list[KeptWorkspace] = []
        self._idle: list[KeptSession] = []

    def run(self, path: str, loaded: Loaded, client: Client, work: SessionWork) -> int:
        """Do a client's work in a session that is as one would be that opened for it now."""
        kept = self._enter(path)
        try:
            used = self._take(kept, loaded, client) or KeptSession(kept, loaded, client)
            try:
                return used.run(client, work)
            finally:
                if loaded.settings.network.publish:
                    used.close()  # Whoever comes next needs the ports.
                else:
                    self._put_back(used)
        finally:
            with self._lock:
                kept.clients -= 1
            if is_disk_full(kept.tmp) and entries(kept.tmp):
                client.tell(_DISK_FULL)
                kept.identity = object()
                self.tidy()

    def tidy(self, *, everything: bool = False) -> None:
        """Close what has waited too long or is too much, and what belongs to a workspace that is gone."""
        with self._tidying:
            self._close_unwanted(everything)

    def _close_unwanted(self, everything: bool) -> None:
        with self._lock:
            mounts = mount_table()
            unused = (kept for kept in self._workspaces if not kept.clients)
            over = [kept for kept in unused if everything or kept.is_over(mounts)]
            self._workspaces = [kept for kept in self._workspaces if kept not in over]
            usable = [each for each in self._idle if each.kept not in over and not each.is_over(mounts)]
            wanted = usable[-MOST_IDLE:]
            stale, self._idle = [each for each in self._idle if each not in wanted], wanted
        for each in stale:
            each.close()
        with self._lock:
            for kept in set(self._workspaces) - {each.kept for each in self._idle}:
                if kept.is_watched and not kept.clients:
                    kept.workspace.stop_watching()
                    kept.is_watched = False
        for kept in over:
            kept.workspace.close()

    def _enter(self, path: str) -> KeptWorkspace:
        with self._lock:
            mounts = mount_table()
            at_path = (kept for kept in self._workspaces if kept.workspace.path == path)
            kept = next((kept for kept in at_path if not kept.is_gone(mounts)), None)
            if not kept:
                kept = KeptWorkspace(OpenWorkspace(path, lasting_tmp=True), workspace_identity(path, mounts))
                self._workspaces.append(kept)
            os.chmod(kept.tmp, 0o700)  # An earlier command may have closed it.
            kept.clients += 1
            kept.is_watched = True
            return kept

    def _take(self, kept: KeptWorkspace, loaded: Loaded, client: Client) -> KeptSession | None:
        for candidate in self._idle[::-1]:
            with self._lock:
                if candidate.kept is not kept or candidate not in self._idle:
                    continue
                self._idle.remove(candidate)
            fits = False
            try:
                fits = candidate.fits(loaded, client)
            finally:
                if not fits:
                    self._put_back(candidate)
            if fits:
                return candidate
        return None

    def _put_back(self, session: KeptSession) -> None:
        with self._lock:
            insort(self._idle, session, key=lambda each: each.last_used)
