"""The workspace's files, and the news of their changes that each server is owed."""

import asyncio
import os
import stat
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from weakref import ref

from handrail.core.errors import Failed, HandrailError
from handrail.core.offload import offload
from handrail.core.paths import is_within, join, name_of
from handrail.core.text import Document
from handrail.core.view import WorkspaceView
from handrail.core.wording import size
from handrail.files.walk import pass_over, walk
from handrail.files.watcher import WorkspaceWatcher
from handrail.lsp.known import extension_of
from handrail.lsp.positions import Source

LARGEST_FILE = 4 * 1024 * 1024
MOST_FILES = 200_000

_NOISE = {".git", "__pycache__", ".ruff_cache", ".mypy_cache", ".pytest_cache", ".hypothesis"}
_NOT_OURS = {"node_modules", "site-packages", "target", "venv"}


@dataclass(frozen=True)
class Stamp:
    changed: int
    size: int
    inode: int
    is_regular: bool


class Happened(IntEnum):
    """The protocol's FileChangeType."""

    CREATED = 1
    CHANGED = 2
    DELETED = 3


class Inbox:
    """Filled from a thread."""

    def __init__(self) -> None:
        self.batches: deque[dict[str, Happened]] = deque()

    def take(self) -> dict[str, Happened]:
        news: dict[str, Happened] = {}
        while self.batches:
            for path, what in self.batches.popleft().items():
                if what is not Happened.CHANGED or news.get(path) is not Happened.CREATED:
                    news[path] = what
        return news


class ProjectFiles:
    def __init__(self, view: WorkspaceView, watcher: WorkspaceWatcher) -> None:
        self.root = view.root
        self.view = view
        self._feed = watcher.subscribe()
        self._stamps: dict[str, Stamp] = {}
        """The project's own files: not those of packages, builds or folders with a leading dot."""
        self._by_extension: dict[str, set[str]] = {}
        self._folders: set[str] = set()
        self._inboxes: list[ref[Inbox]] = []
        """Replaced, never changed, since a thread goes through it."""
        self._lock = asyncio.Lock()

    async def subscribe(self) -> Inbox:
        await self.refresh()
        return self.listen()

    def listen(self) -> Inbox:
        """For what later refreshes find."""
        self._inboxes = [*(each for each in self._inboxes if each()), ref(inbox := Inbox())]
        return inbox

    async def refresh(self) -> None:
        """Afterwards, every inbox has all that happened before."""
        async with self._lock:
            await offload(self._refresh, slow=self._feed.pending() != 0)

    def files(self, extensions: Collection[str]) -> list[str]:
        return [path for extension in extensions for path in list(self._by_extension.get(extension, ()))]

    def source(self, path: str) -> Source:
        """Raises `Failed` for a file that no server is to be given."""
        target = self.view.resolve(path)
        if not (self.view.may_read(target.path) and self.view.may_read(path)):
            raise Failed(f"{target.shown} is withheld from language servers by the rules on reading.")
        try:
            with self.view.open(target) as file:
                raw = file.read(min(os.fstat(file.fileno()).st_size, LARGEST_FILE) + 1)
        except OSError as error:
            raise Failed(f"{target.shown} cannot be read: {error.strerror}.") from None
        if len(raw) > LARGEST_FILE:
            raise Failed(f"{target.shown} is over {size(LARGEST_FILE)}, too large for a language server.")
        return Source(Document(raw, target.shown))

    def source_or_none(self, path: str) -> Source | None:
        try:
            return self.source(path)
        except HandrailError:
            return None

    def mentioning(self, paths: Sequence[str], words: Sequence[str]) -> Iterator[tuple[str, Source]]:
        for path in paths:
            source = self.source_or_none(path)
            if source and any(word in source.text for word in words):
                yield path, source

    def _refresh(self) -> None:
        paths = self._feed.drain()
        news: dict[str, Happened] = {}
        if paths is None:
            self._compare(self.root, news)
        for relative in paths or ():
            if _NOISE.isdisjoint(relative.split("/")):
                self._look_at(relative, news)
        for each in self._inboxes if news else ():
            if inbox := each():
                inbox.batches.append(news)

    def _look_at(self, relative: str, news: dict[str, Happened]) -> None:
        path = join(self.root, relative)
        try:
            found = os.lstat(path)
        except OSError:
            found = None
        is_ours = all(map(_is_ours, relative.split("/")[:-1]))
        if found and stat.S_ISDIR(found.st_mode):
            self._folders.add(path)
        elif found:
            # The walk of a new folder may have come across it already.
            news.setdefault(path, Happened.CHANGED if path in self._stamps else Happened.CREATED)
            if is_ours:
                self._record(path, _stamp(found))
            return
        # What came and went unseen is a temporary file, such as that of an atomic write.
        if found or path in self._stamps or path in self._folders or not is_ours:
            news[path] = Happened.CREATED if found else Happened.DELETED
        if path in self._stamps:
            self._record(path, None)
        if is_ours and (found or path in self._folders) and _is_ours(name_of(relative)):
            self._compare(path, news)

    def _compare(self, folder: str, news: dict[str, Happened]) -> None:
        before = {path: stamp for path, stamp in self._stamps.items() if is_within(path, folder)}
        for path, stamp in self._stamps_under(folder):
            if (old := before.pop(path, None)) != stamp:
                news[path] = Happened.CHANGED if old else Happened.CREATED
                self._record(path, stamp)
        for path in before:
            news[path] = Happened.DELETED
            self._record(path, None)

    def _record(self, path: str, stamp: Stamp | None) -> None:
        alike = self._by_extension.setdefault(extension_of(path), set())
        if stamp:
            self._stamps[path] = stamp
        else:
            del self._stamps[path]
        if stamp and stamp.is_regular:
            alike.add(path)
        else:
            alike.discard(path)

    def _stamps_under(self, top: str) -> Iterator[tuple[str, Stamp]]:
        def enter(prefix: str) -> bool:
            return not prefix or _is_ours(name_of(prefix[:-1]))

        for listing in walk(top, enter, pass_over, limit=MOST_FILES):
            folder = join(top, listing.prefix)
            self._folders.update(folder + name for name in listing.folders)
            with suppress(OSError):
                for name, status in listing.statuses().items():
                    if not stat.S_ISDIR(status.st_mode):
                        yield folder + name, _stamp(status)


def nearest_first(paths: Sequence[str], origin: str) -> list[str]:
    above = [origin[: index + 1] for index, character in enumerate(origin) if character == "/"]
    return sorted(paths, key=lambda path: (-sum(map(path.startswith, above)), path))


def _is_ours(folder_name: str) -> bool:
    return not (folder_name.startswith(".") or folder_name in _NOT_OURS or folder_name in _NOISE)


def _stamp(found: os.stat_result) -> Stamp:
    return Stamp(found.st_ctime_ns, found.st_size, found.st_ino, stat.S_ISREG(found.st_mode))
