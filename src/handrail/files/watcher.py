"""Tells several subscribers which paths of the workspace have changed, or that it cannot know."""

import os
import select
import sys
import threading
from weakref import WeakSet

from handrail.files import inotify
from handrail.files.committer.journal import TEMPORARY_PREFIX
from handrail.files.watch_tree import Folder, WatchTree

MOST_PATHS = 100_000
"""A subscriber that is further behind is told to look at everything."""

_PATIENCE = 0.002


class WorkspaceFeed:
    """One subscriber's share of the news. Safe from any thread."""

    def __init__(self, watcher: "WorkspaceWatcher") -> None:
        self._watcher = watcher
        self.paths: set[str] | None = None
        self.has_news = False
        self.in_new_folders = 0
        """A folder that moves in is one path, but all its entries will have to be looked at."""
        self.drained_at = 0
        self.moved: dict[Folder, str | None] = {}
        """Each with its prefix at the last drain, if that is known."""

    def drain(self) -> set[str] | None:
        """Paths, relative to the workspace, that may have changed since the last call.

        It includes all that was done before this call. A folder stands for everything under it, and is
        listed only if it appeared, went, moved or changed its mode. None means that anything may have
        changed, so look at everything: the first call, an overflow, or no inotify.
        """
        return self._watcher.drain(self)[0]

    def drain_with_moves(self) -> tuple[set[str] | None, dict[str, str]]:
        """The same, and the folders that moved with no change in them: each old path with the new one."""
        return self._watcher.drain(self)

    def pending(self) -> int | None:
        """How many entries `drain` would name, or lead to. None where it would give None, or take long."""
        return self._watcher.pending(self)

    def wait(self, timeout: float) -> bool:
        """Block until there may be news, or the watcher is closed. For a background thread."""
        return self._watcher.wait(self, timeout)


class WorkspaceWatcher:
    """One inotify instance with a watch on every folder. Without one, every drain gives None."""

    def __init__(self, root: str, state_dir: str | None = None, *, use_inotify: bool = True) -> None:
        self._state_dir = state_dir
        self._root = root
        self._lock = threading.Lock()
        self._alarm_closed = threading.Condition(self._lock)
        self._closed = threading.Event()
        self._feeds: WeakSet[WorkspaceFeed] = WeakSet()
        self._unstarted = use_inotify and sys.platform == "linux"
        self._inotify: inotify.Inotify | None = None
        self._root_inode: int | None = None
        self._tree: WatchTree | None = None
        self._alarms: list[int] = []

    def start(self) -> None:
        with self._lock:
            self._catch_up()

    def subscribe(self) -> WorkspaceFeed:
        feed = WorkspaceFeed(self)
        with self._lock:
            self._feeds.add(feed)
        return feed

    def drain(self, feed: WorkspaceFeed) -> tuple[set[str] | None, dict[str, str]]:
        with self._lock:
            self._catch_up()
            paths, moved, tree = feed.paths, feed.moved, self._tree
            feed.paths, feed.moved, feed.in_new_folders = set() if tree and tree.root else None, {}, 0
            if not tree:
                return paths, {}
            moves = {
                old[:-1]: new[:-1]
                for folder, old in moved.items()
                if old and folder.stirred < feed.drained_at and (new := tree.prefix_of(folder))
            }
            feed.drained_at = tree.clock = tree.clock + 1
            return paths, moves

    def pending(self, feed: WorkspaceFeed) -> int | None:
        if not self._lock.acquire(timeout=_PATIENCE):
            return None
        try:
            if self._inotify and (waiting := self._inotify.waiting_bytes()):
                if waiting > inotify.FEW_BYTES:
                    return None
                self._read_events()
            if feed.paths is None or feed.moved or (self._tree and self._tree.unwatched):
                return None
            return len(feed.paths) + feed.in_new_folders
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
            self._tree = WatchTree(self._inotify, self._root, self._state_dir) if self._inotify else None
        if not (tree := self._tree):
            return
        self._read_events()
        try:
            if self._grow(tree):
                # A listing shows moves whose events still wait. Read later, they would be news twice.
                self._read_events()
                self._grow(tree)
        except OSError:
            self._give_up()
        else:
            tree.drop_adrift()

    def _grow(self, tree: WatchTree) -> bool:
        """Whether it found a folder that has moved."""
        try:
            inode = os.stat(self._root).st_ino
        except OSError:
            inode = None
        if inode != self._root_inode or not tree.root:
            self._root_inode = inode
            self._start_over(tree)
            tree.plant()
        if not tree.unwatched:
            return False
        entries, moved = tree.grow(self._closed.is_set)
        for feed in self._feeds:
            feed.in_new_folders += entries
            for folder, origin in moved if feed.paths is not None else ():
                feed.moved.setdefault(folder, origin.prefix if origin.since < feed.drained_at else None)
        return bool(moved)

    def _read_events(self) -> None:
        if not self._inotify or not (tree := self._tree):
            return
        paths: set[str] = set()
        staged = set()
        for watch, mask, name in self._inotify.events():
            folder = tree.folders.get(watch)
            if mask & inotify.OVERFLOW or (mask & inotify.IGNORED and folder and folder is tree.root):
                self._start_over(tree)
            elif folder:
                tree.note(folder, mask, name)
                # A folder that has left its place will be news as a whole, where it turns up.
                if not name or (prefix := tree.prefix_of(folder)) is None:
                    continue
                path = prefix + name
                if mask == inotify.CREATE and name.startswith(TEMPORARY_PREFIX) and path not in paths:
                    staged.add(path)
                elif mask in (inotify.DELETE, inotify.MOVED_FROM) and path in staged:
                    # The committer's names that came and went are no news.
                    paths.discard(path)
                    continue
                paths.add(path)
        if paths:
            self._publish(paths)

    def _start_over(self, tree: WatchTree) -> None:
        tree.clear()
        self._publish(None)

    def _publish(self, paths: set[str] | None) -> None:
        for feed in self._feeds:
            if paths is None or feed.paths is None or len(feed.paths) + len(feed.moved) > MOST_PATHS:
                feed.paths, feed.moved = None, {}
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
        self._inotify = self._tree = None
        self._publish(None)
