"""What the agent has seen of each file, so that it never overwrites what it has not."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, BinaryIO

from handrail.core.paths import is_within
from handrail.core.view import WHOLE, Page

MOST_FILES = 20_000
LARGEST_COPY = 1024 * 1024
ALL_COPIES = 32 * 1024 * 1024


@dataclass(frozen=True)
class Seen:
    digest: bytes
    content: bytes | None
    """A copy, to show what has changed since. Only small and recent files have one."""
    pages: tuple[Page, ...] = (WHOLE,)

    @property
    def first_unread(self) -> int | None:
        """The first line that no page has had."""
        line = 1
        for first, last, _ in sorted(self.pages, key=lambda page: page.first):
            if first > line:
                break
            if last is None:
                return None
            line = max(line, last + 1)
        return line

    @property
    def is_whole(self) -> bool:
        unclipped = tuple(page for page in self.pages if not page.is_clipped)
        return replace(self, pages=unclipped).first_unread is None


class ReadRecord:
    """Bounded: the oldest copies are dropped first, then the oldest files."""

    def __init__(self) -> None:
        self.just_written: set[str] = set()
        """The files that the last commit left current."""
        self._digests: dict[str, bytes] = {}
        self._pages: dict[str, tuple[Page, ...]] = {}
        self._copies: dict[str, bytes] = {}
        self._copied_bytes = 0
        self._lock = threading.RLock()

    def get(self, path: str) -> Seen | None:
        with self._lock:
            digest = self._digests.get(path)
            return Seen(digest, self._copies.get(path), self._pages[path]) if digest else None

    def holds(self, path: str, content: bytes) -> bool:
        seen = self.get(path)
        if seen is None:
            return False
        return seen.digest == sha256(content).digest() if seen.content is None else seen.content == content

    def note(self, path: str, content: bytes, page: Page | None = WHOLE) -> None:
        """Without a `page`, this is the agent's own change. What was known whole stays so."""
        self._add(path, sha256(content).digest(), content, page)

    def note_file(self, path: str, file: BinaryIO, page: Page | None = WHOLE) -> None:
        """Like `note`, in flat memory."""
        head = file.read(LARGEST_COPY + 1)
        digest = sha256(head)
        while chunk := file.read(LARGEST_COPY):
            digest.update(chunk)
        self._add(path, digest.digest(), head, page)

    def _add(self, path: str, digest: bytes, content: bytes, page: Page | None) -> None:
        with self._lock:
            old = self.get(path)
            pages = old.pages if old and old.digest == digest else ()
            # Other pages end with a change, which may move unread lines into them.
            page = page or (WHOLE if old and old.is_whole else None)
            pages += (page,) if page and page not in pages else ()
            self._keep(path, Seen(digest, content if len(content) <= LARGEST_COPY else None, pages))

    def export(self, paths: Iterable[str]) -> dict[str, Any]:
        return {path: [seen.digest.hex(), seen.pages] for path in paths if (seen := self.get(path))}

    def take_in(self, exported: dict[str, Any]) -> None:
        for path, (digest, pages) in exported.items():
            self._keep(path, Seen(bytes.fromhex(digest), None, tuple(Page(*page) for page in pages)))

    def carry(self, source: str, target: str) -> None:
        """What was seen at or under `source` is now at `target` too."""
        for path in list(self._digests):
            if is_within(path, source) and (seen := self.get(path)):
                self._keep(target + path[len(source) :], seen)

    def _keep(self, path: str, seen: Seen) -> None:
        with self._lock:
            self._forget(path)
            self._digests[path] = seen.digest
            self._pages[path] = seen.pages
            if seen.content is not None:
                self._copies[path] = seen.content
                self._copied_bytes += len(seen.content)
            while self._copied_bytes > ALL_COPIES:
                self._copied_bytes -= len(self._copies.pop(next(iter(self._copies))))
            if len(self._digests) > MOST_FILES:
                self._forget(next(iter(self._digests)))

    def _forget(self, path: str) -> None:
        self._digests.pop(path, None)
        self._pages.pop(path, None)
        self._copied_bytes -= len(self._copies.pop(path, b""))
