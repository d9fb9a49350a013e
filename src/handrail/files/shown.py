"""The results that have shown some of a file's text, such as those of `cat`, `grep` and a patch.

Noting one costs a hash of the file. Which lines it showed is worked out only when an edit asks.
"""

import threading
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from itertools import count, islice
from typing import NamedTuple

from handrail.core.encodings import decode
from handrail.core.paths import is_within
from handrail.core.text import with_line_feeds

MOST_FILES = 20_000
ALL_CHARACTERS = 8 * 1024 * 1024
_MOST_RESULTS_OF_A_FILE = 32
# What programs put between a name, a number or a diff's mark, and the line itself.
_PREFIX_ENDS = ":-+|> \t\ufeff"


class ShownLines:
    def __init__(self, texts: Iterable[str]) -> None:
        # Reversed and sorted, the lines that end alike lie together.
        self._reversed = sorted(line[::-1] for text in texts for line in lines_of(text))

    def times(self, line: str) -> int:
        """How often this line of `lines_of` was shown, by itself or after a prefix."""
        return sum(1 for _ in self._places(line))

    def _places(self, line: str) -> Iterator[int]:
        ending, length = line[::-1], len(line)
        first, last = (bisect_left(self._reversed, ending + after) for after in ("", "\U0010ffff"))
        return (at for at in range(first, last) if self._reversed[at][length : length + 1] in _PREFIX_ENDS)

    def has_part(self, part: str) -> bool:
        backwards = part[::-1]
        return any(backwards in shown for shown in self._reversed)

    def has_all(self, text: str) -> bool:
        """A shown line stands for one line, the longest that fits: `# a` does not show `a` too."""
        used: set[int] = set()
        for line, times in sorted(Counter(lines_of(text)).items(), key=lambda each: -len(each[0])):
            places = list(islice((at for at in self._places(line) if at not in used), times))
            if len(places) < times:
                return False
            used.update(places)
        return True


def lines_of(text: str) -> Iterator[str]:
    """Those that are not blank, without the blanks around them."""
    return filter(None, (line.strip().removeprefix("\ufeff") for line in with_line_feeds(text).split("\n")))


class _Version(NamedTuple):
    digest: bytes
    results: tuple[int, ...]
    changed_at: int = -1
    """The results before this number are older than the agent's last change."""


class ShownRecord:
    """Bounded: the oldest results and files are dropped."""

    def __init__(self) -> None:
        self._versions: dict[str, _Version] = {}
        self._results: dict[int, str] = {}
        self._numbers = count()
        self._characters = 0
        self._written: dict[str, bytes] = {}
        self._lock = threading.RLock()

    def note(self, text: str, digests: Mapping[str, bytes]) -> None:
        """The text may quote these files, as they are with these digests."""
        with self._lock:
            number = next(self._numbers)
            self._results[number] = text
            self._characters += len(text)
            while self._characters > ALL_CHARACTERS:
                self._characters -= len(self._results.pop(next(iter(self._results))))
            for path, digest in digests.items():
                old = self._versions.pop(path, None)
                same = old if old and old.digest == digest else _Version(digest, ())
                # To see the first of two like lines twice is not to see both.
                others = [each for each in same.results if self._results.get(each, text) != text]
                self._versions[path] = same._replace(results=(*others[-_MOST_RESULTS_OF_A_FILE:], number))
            while len(self._versions) > MOST_FILES:
                del self._versions[next(iter(self._versions))]

    def knows(self, path: str) -> bool:
        return path in self._versions

    def lines(self, path: str, content: bytes) -> ShownLines | None:
        """None unless a result has named the file while it held this."""
        with self._lock:
            version = self._current(path, content)
            return version and ShownLines(self._results.get(number, "") for number in version.results)

    def has_all(self, path: str, content: bytes) -> bool:
        """Only by results since the agent's last change, which may have touched more than it had seen."""
        with self._lock:
            if not (version := self._current(path, content)):
                return False
            texts = [self._results.get(each, "") for each in version.results if each > version.changed_at]
        return bool(texts) and ShownLines(texts).has_all(decode(content))

    def start_commit(self) -> None:
        self._written = {}

    def follow(self, path: str, before: bytes, after: bytes) -> None:
        """The agent has changed the file itself, and so knows the new lines too."""
        with self._lock:
            self._written[path] = after
            if version := self._current(path, before):
                digest = sha256(after).digest()
                self._versions[path] = version._replace(digest=digest)
                added = Counter(lines_of(decode(after))) - Counter(lines_of(decode(before)))
                self.note("\n".join(added.elements()), {path: digest})
                self._versions[path] = self._versions[path]._replace(changed_at=next(self._numbers))

    def is_just_written(self, path: str) -> bool:
        return path in self._written and self._current(path, self._written[path]) is not None

    def reformatted(self, path: str, content: bytes) -> None:
        with self._lock:
            if version := self._versions.get(path):
                self._versions[path] = version._replace(digest=sha256(content).digest())

    def carry(self, source: str, target: str) -> None:
        """What was shown at or under `source` is now at `target` too."""
        with self._lock:
            for path, version in list(self._versions.items()):
                if is_within(path, source):
                    self._versions[target + path[len(source) :]] = version

    def _current(self, path: str, content: bytes) -> _Version | None:
        version = self._versions.get(path)
        return version if version and version.digest == sha256(content).digest() else None
