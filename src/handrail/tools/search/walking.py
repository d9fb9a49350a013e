"""What ls, glob and grep can see in a folder, and what they say of the rest."""

import stat
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from handrail.core.context import Context
from handrail.core.errors import Failed
from handrail.core.os_names import from_os
from handrail.core.paths import Target, is_within, join
from handrail.core.result import Result, Status
from handrail.core.view import Entry, Tracked
from handrail.core.wording import count, encodable, listed, on_one_line
from handrail.tools.search.ignoring import Ignores, Inherited

T = TypeVar("T")

_ROOM_FOR_NOTES = 1000


class Scope:
    """One search of one folder."""

    def __init__(self, context: Context, top: Target, include_ignored: bool) -> None:
        self.view = context.files
        self.top = top
        self.include_ignored = include_ignored
        self.ignored: list[str] = []
        self.names_ignored_files = False
        """Otherwise they are counted, since among the results of a search a name passes for a hit."""
        self.unreadable: set[str] = set()
        self.withheld: set[str] = set()
        self.timed_out = False
        self.has_odd_ignore_file: bool | None = None
        """None until it has been looked for."""
        self.room = max(self.view.limits.result_characters - _ROOM_FOR_NOTES, 100)
        self._ignores: dict[str, Ignores | None] = {}
        """By folder, for `is_ignored`. None for one that is ignored itself."""
        self._visible = self.view.visible_under(top)
        self._cancelled = context.cancelled.is_set
        self._deadline = time.monotonic() + self.view.limits.search_seconds

    @property
    def seconds_left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def in_time(self, items: Iterable[T]) -> Iterator[T]:
        """As many as the search has time for."""
        for item in items:
            if not self.seconds_left or self._cancelled():
                self.timed_out = True
                return
            yield item

    @cached_property
    def inherited(self) -> Inherited:
        return Inherited(self.top.path) if self.include_ignored else Inherited.by(self.view, self.top)

    @cached_property
    def tracked(self) -> Tracked:
        return Tracked() if self.include_ignored else self.view.tracked_under(self.top)

    def is_folder(self) -> bool:
        found = self.view.stat(self.top)
        if found is None:
            raise self.view.missing(self.top)
        return stat.S_ISDIR(found.st_mode)

    def require_folder(self) -> None:
        if not self.is_folder():
            raise Failed(f"{self.top.shown} is not a folder. Use read, or give the folder that it is in.")

    def may_see(self, relative: str, is_folder: bool = False) -> bool:
        """A rule on the name by which the folder was reached holds too."""
        top = self.top
        return self._visible(join(top.path, relative), is_folder) and (
            top.named == top.path or self._visible_by_name(relative, is_folder)
        )

    def _visible_by_name(self, relative: str, is_folder: bool) -> bool:
        named = self.top.named
        return not is_within(named, self.view.root) or self.view.may_read(join(named, relative), is_folder)

    def first_hidden(self, relative: str, is_folder: bool = False) -> str | None:
        """The outermost part of a path that a walk would not pass."""
        steps = relative.split("/")
        for depth in range(1, len(steps) + 1):
            if not self.may_see(part := "/".join(steps[:depth]), is_folder or depth < len(steps)):
                return part
        return None

    def withhold(self, relative: str) -> bool:
        """Count an entry that a walk did not find, and whose kind is not known, if it is hidden."""
        hidden = self.first_hidden(relative) or self.first_hidden(relative, is_folder=True)
        if hidden:
            self.withheld.add(hidden)
        return bool(hidden)

    def is_ignored(self, relative: str) -> bool:
        """Whether a walk would pass over this file. Versions of ripgrep differ on that."""
        if self.include_ignored:
            return False
        if not self._ignores:
            self._ignores[""] = self._entering("", Ignores.above(self.inherited))
        ignores, end = self._ignores[""], 0
        while ignores and (end := relative.find("/", end + 1)) > 0:
            if (folder := relative[:end]) not in self._ignores:
                passed = self._passing(folder, True, ignores)
                self._ignores[folder] = passed and self._entering(folder, passed)
            ignores = self._ignores[folder]
        return not (ignores and self._passing(relative, False, ignores))

    def _passing(self, relative: str, is_folder: bool, ignores: Ignores) -> Ignores | None:
        """The rules that go on to hold under an entry, or None if it is ignored."""
        path = join(self.top.path, relative)
        if not ignores.covers(path, is_folder):
            return ignores
        is_tracked = relative in (self.tracked.folders if is_folder else self.tracked.files)
        if is_tracked and not ignores.covers(path, is_folder, is_tracked=True):
            return replace(ignores, only_tracked=True)
        return None

    def _entering(self, folder: str, ignores: Ignores, entries: list[Entry] | None = None) -> Ignores:
        try:
            names = {name for name, _ in entries or self.view.entries(self.top, folder)}
        except OSError:
            return ignores
        return ignores.entering(self.view, self.top, join(self.top.path, folder).rstrip("/") or "/", names)

    def walk(self, enter: Callable[[str], bool] = lambda folder: True) -> Iterator[Entry]:
        """Entries by relative path, folder by folder. Links are not followed, and `.git` is left out."""
        inherited = {"": Ignores.above(self.inherited)}

        def goes_into(prefix: str) -> bool:
            if prefix and prefix in inherited:
                self.timed_out = not self.seconds_left
                return not (self.timed_out or self._cancelled())
            return not prefix

        for prefix, entries in self.view.walk(self.top, goes_into, self._note_unreadable):
            ignores = inherited.pop(prefix)
            if entries and not self.include_ignored:
                ignores = self._entering(prefix[:-1], ignores, entries)
            for name, kind in entries:
                relative, is_folder = prefix + name, kind == "folder"
                if name == ".git":
                    continue
                if not self.may_see(relative, is_folder):
                    self.withheld.add(relative)
                elif not (passed := self._passing(relative, is_folder, ignores)):
                    self.ignored.append(relative + "/" * is_folder)
                else:
                    if is_folder and enter(relative):
                        inherited[f"{relative}/"] = passed
                    yield Entry(relative, kind)

    def _note_unreadable(self, prefix: str, error: OSError) -> None:
        if not prefix:
            raise error
        self.unreadable.add(prefix[:-1])

    def shown(self, relative: str) -> str:
        return one_line(self.top.child(relative).shown if relative else self.top.shown)

    def fitting(self, lines: Iterable[str]) -> list[str]:
        """As many as a result has room for."""
        kept, room = [], self.room
        for line in lines:
            if (room := room - len(line) - 1) < 0:
                break
            kept.append(line)
        return kept

    def result(self, text: str, notes: list[str], **data: object) -> Result:
        notes = [*notes, *self._omissions()]
        status = Status.TIMED_OUT if self.timed_out else Status.OK
        result = Result(text, {**data, "withheld": len(self.withheld)}, status)
        return result.extended("\n".join(f"[{note}]" for note in notes))

    def _omissions(self) -> Iterator[str]:
        if self.withheld:
            yield f"{count(len(self.withheld), 'entry', 'entries')} withheld by the policy."
        if self.unreadable:
            yield f"Could not be read: {self._few(sorted(self.unreadable))}."
        if self.ignored:
            named = [path for path in self.ignored if self.names_ignored_files or path.endswith("/")]
            files = len(self.ignored) - len(named)
            skipped = "; ".join(filter(None, (self._few(named), count(files, "file") if files else "")))
            yield f"Skipped as ignored: {skipped}. Set include_ignored to see them."
        if self.timed_out:
            yield (
                f"Stopped after {self.view.limits.search_seconds:g} s (limits.search_seconds), "
                "so this is not all. Narrow the path, or simplify the pattern."
            )

    def _few(self, paths: list[str]) -> str:
        return listed([self.shown(path)[-60:] for path in paths[:5]] + paths[5:], 5)


def one_line(name: str) -> str:
    """A file's name must not pass for further results."""
    name = from_os(name)
    return name if name.isprintable() else on_one_line(encodable(name))
