"""The protected paths, by name, since most of them do not exist."""

from __future__ import annotations

import stat

from .drafting import Question
from .place import Place
from .stop import Stop, mark_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_GIT_LOCKS = ("/index.lock", "/config.lock")
"""Git takes one before it looks at the files, and renames it when it has finished with them."""


class Protected:
    def __init__(self, covers: Callable[[str | None], bool]) -> None:
        self._covers = covers
        self._paths: tuple[str, ...] = ()
        self._above: set[str] = set()
        self._plain_folder: str | None = None
        self.drafting: set[int] = set()
        """The marks of the commands whose drafts the host has yet to judge."""

    def apply(self, paths: list[str]) -> None:
        """In lower case, which some disks do not tell apart."""
        self._plain_folder = None
        self._paths = tuple(f"{path.lower()}/" for path in paths)
        self._above = {path[:at] for path in self._paths for at, char in enumerate(path[:-1]) if char == "/"}

    def holds(self, place: Place) -> bool:
        path = place.path
        return path is not None and self.may_concern(path) and self._holds(path) and self._covers(path)

    def lies_above(self, place: Place) -> bool:
        return f"{place.path}".lower() in self._above and self._covers(place.path)

    def may_concern(self, path: str) -> bool:
        """It is asked for nearly every call, and most follow one in the same folder."""
        if (folder := path.rpartition("/")[0]) != self._plain_folder:
            if folder.lower() in self._above or self._holds(folder):
                return self._holds(path) or path.lower() in self._above or path.endswith(_GIT_LOCKS)
            self._plain_folder = folder
        return path.endswith(_GIT_LOCKS)

    def concerns_entry(self, place: Place, is_folder: bool, stop: Stop) -> bool:
        """A folder above a protected path stays on disk when drafts have emptied it, or removed it too."""
        return self.holds(place) or (is_folder and self.lies_above(place) and self._has_drafts(stop))

    def concerns_rename(self, source: Place, target: Place, exchange: bool) -> bool:
        """A folder or a link that lands above a protected path can bring that with it."""
        if self.holds(source) or self.holds(target) or (exchange and self.lies_above(source)):
            return True
        is_file = source.status is not None and stat.S_ISREG(source.status.st_mode)
        return self.lies_above(target) and (exchange or not is_file)

    def before_git_looks(self, place: Place, stop: Stop, is_git_done: bool) -> None:
        if (
            self.drafting
            and f"{place.path}".endswith(_GIT_LOCKS)
            and not stop.heard
            and self._has_drafts(stop)
        ):
            raise Question(("judge", place.path, is_git_done))

    def _holds(self, path: str) -> bool:
        return f"{path.lower()}/".startswith(self._paths)

    def _has_drafts(self, stop: Stop) -> bool:
        return bool(self.drafting) and mark_of(stop.thread) in self.drafting
