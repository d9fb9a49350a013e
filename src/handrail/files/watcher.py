"""Tells several subscribers which paths of the workspace have changed, or that it cannot know."""

import os
import select
import sys
import threading
from weakref import WeakSet

from handrail.core.paths import is_within, join
from handrail.files import inotify
from handrail.files.committer.journal import TEMPORARY_PREFIX
from handrail.files.nofollow import ABSENT, open_folder
from handrail.files.state import state_folder
from handrail.files.walk import walk

MOST_PATHS = 100_000
"""A subscriber that is further behind is told to look at everything."""

_PATIENCE = 0.002
_SURELY_SHORT = 1024


class WorkspaceFeed:
    """One subscriber's share of the news. Safe from any thread."""

    def __init__(self, watcher: "WorkspaceWatcher") -> None:
        self._watcher = watcher
        self.paths: set[str] | None = None
        self.has_news = False
        self.in_new_folders = 0
        """A folder that moves in is one path, but all its entries will have to be looked at."""

    def drain(self) -> set[str] | None:
        """Paths, relative to the workspace, that may have changed since the last call.

        It includes all that was done before this call. A folder stands for everything under it, and is
        listed only if it appeared, went, moved or changed its mode. None means that anything may have
        changed, so look at everything: the first call, an overflow, or no inotify.
        """
        return self._watcher.drain(self)

    def pending(self) -> int | None:
        """How many entries `drain` would name, or lead to. None where it would give None, or take long."""
        return self._watcher.pending(self)

    def wait(self, timeout: float) -> bool:
        """Block until there may be news, or the watcher is closed. For a background thread."""
        return self._watcher.wait(self, timeout)


class WorkspaceWatcher:
    """One inotify instance with a watch on every folder. Without one, every drain gives None."""

    def __init__(self, root: str, *, use_inotify: bool = True) -> None:
        self._root = root
        self._own_state = state_folder()
        self._lock = threading.Lock()
        self._alarm_closed = threading.Condition(self._lock)
        self._closed = threading.Event()
        self._feeds: WeakSet[WorkspaceFeed] = WeakSet()
        self._unstarted = use_inotify and sys.platform == "linux"
        self._inotify: inotify.Inotify | None = None
        self._root_inode: int | None = None
        self._folders: dict[int, str] = {}
        """By watch. Each ends in a slash, but for the root, which is empty."""
        self._unwatched: set[str] = set()
        self._unreadable: set[str] = set()
        self._alarms: list[int] = []

    def start(self) -> None:
        with self._lock:
            self._catch_up()

    def subscribe(self) -> WorkspaceFeed:
        feed = WorkspaceFeed(self)
        with self._lock:
            self._feeds.add(feed)
        return feed

    def drain(self, feed: WorkspaceFeed) -> set[str] | None:
        with self._lock:
            self._catch_up()
            paths, feed.paths = feed.paths, set() if self._inotify and self._folders else None
            feed.in_new_folders = 0
            return paths

    def pending(self, feed: WorkspaceFeed) -> int | None:
        if not self._lock.acquire(timeout=_PATIENCE):
            return None
        try:
            self._read_events()
            return None if feed.paths is None or self._unwatched else len(feed.paths) + feed.in_new_folders
        finally:
            self._lock.release()

    def wait(self, feed: WorkspaceFeed, timeout: float) -> bool:
        poller = select.poll()
        with self._lock:
            if feed.has_news:
                feed.has_news = False
                return not self._closed.is_set()
            alarm = None
            if self._inotify:
                # Another thread may take the events before this one wakes, and then rings the alarm.
                self._alarms.append(alarm := os.eventfd(0))
                poller.register(alarm, select.POLLIN)
                poller.register(self._inotify.descriptor, select.POLLIN)
        if alarm is None:
            return not self._closed.wait(timeout)
        woken = bool(poller.poll(timeout * 1000))
        with self._lock:
            self._alarms.remove(alarm)
            os.close(alarm)
            self._alarm_closed.notify_all()
            self._read_events()
            woken, feed.has_news = woken or feed.has_news, False
        return woken and not self._closed.is_set()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._give_up()
            self._alarm_closed.wait_for(lambda: not self._alarms, timeout=1)

    def _catch_up(self) -> None:
        if self._unstarted:
            self._unstarted = False
            try:
                self._inotify = None if inotify.is_remote(self._root) else inotify.Inotify()
            except OSError:
                return
        if not self._inotify:
            return
        self._read_events()
        try:
            inode = os.stat(self._root).st_ino
        except OSError:
            inode = None
        if inode != self._root_inode or not self._folders:
            self._root_inode = inode
            self._forget("")
            self._start_over()
        while self._unwatched and self._inotify and not self._closed.is_set():
            self._watch(self._inotify, self._unwatched.pop())

    def _watch(self, kernel: inotify.Inotify, top: str) -> None:
        """The watch comes before the listing, so that nothing can appear unseen between the two."""

        def path_of(prefix: str) -> str:
            return join(self._root, top + prefix).rstrip("/") or "/"

        def enter(prefix: str) -> bool:
            path = path_of(prefix)
            is_own = is_within(path, self._own_state) and not is_within(self._root, self._own_state)
            if is_own or not self._inotify or self._closed.is_set():
                return False
            self._folders[_add_watch(kernel, path)] = top + prefix
            return True

        def on_error(prefix: str, error: OSError) -> None:
            if isinstance(error, PermissionError):
                self._unreadable.add(top + prefix)
            elif error.errno not in ABSENT:
                self._give_up()

        for listing in walk(path_of(""), enter, on_error):
            for feed in self._feeds:
                feed.in_new_folders += len(listing.entries)

    def _read_events(self) -> None:
        if not self._inotify:
            return
        paths: set[str] = set()
        staged = set()
        for watch, mask, name in self._inotify.events():
            if mask & inotify.OVERFLOW:
                self._forget("")
                self._start_over()
            elif mask & inotify.IGNORED:
                self._folders.pop(watch, None)
            elif name and (folder := self._folders.get(watch)) is not None:
                path = folder + name
                if mask & inotify.IS_FOLDER:
                    self._follow_folder(f"{path}/", mask)
                elif mask == inotify.CREATE and name.startswith(TEMPORARY_PREFIX) and path not in paths:
                    staged.add(path)
                elif mask in (inotify.DELETE, inotify.MOVED_FROM) and path in staged:
                    # The committer's names that came and went are no news.
                    paths.discard(path)
                    continue
                paths.add(path)
        if paths:
            self._publish(paths)

    def _follow_folder(self, folder: str, mask: int) -> None:
        if mask & inotify.MOVED_FROM:
            self._forget(folder)
        elif mask & (inotify.CREATE | inotify.MOVED_TO):
            self._unwatched.add(folder)
        elif mask & inotify.ATTRIB:
            opened = {path for path in self._unreadable if path.startswith(folder)}
            self._unreadable -= opened
            self._unwatched |= opened

    def _forget(self, top: str) -> None:
        for watch in [watch for watch, folder in self._folders.items() if folder.startswith(top)]:
            del self._folders[watch]
            if self._inotify:
                self._inotify.unwatch(watch)

    def _start_over(self) -> None:
        self._unwatched = {""}
        self._publish(None)

    def _publish(self, paths: set[str] | None) -> None:
        for feed in self._feeds:
            if paths is None or feed.paths is None or len(feed.paths) > MOST_PATHS:
                feed.paths = None
            else:
                feed.paths |= paths
            feed.has_news = True
        for alarm in self._alarms:
            os.eventfd_write(alarm, 1)

    def _give_up(self) -> None:
        """Half a watch is worth nothing, and other programs may need what it holds."""
        self._unstarted = False
        if self._inotify:
            self._inotify.close()
            self._inotify = None
        self._folders.clear()
        self._publish(None)


def _add_watch(kernel: inotify.Inotify, path: str) -> int:
    if len(path) < _SURELY_SHORT:
        return kernel.watch(path)
    # The path may be longer than the kernel takes.
    opened = open_folder(path)
    try:
        return kernel.watch(f"/proc/self/fd/{opened}/.")
    finally:
        os.close(opened)
