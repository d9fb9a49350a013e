"""Keeps protected paths as the user left them.

What changes while no command runs is the user's, and is adopted. What changes while one runs is judged.
"""

import os
import stat
import time
from collections.abc import Callable

from handrail.core.paths import is_within, shown_from
from handrail.core.places import Places
from handrail.core.wording import visible
from handrail.host.enclosure import gitconfig, ledger, ordinary, quarantine
from handrail.host.enclosure.disk import (
    entries,
    holder_in,
    is_folder,
    lineage,
    look,
    name_of,
    outermost,
    parent_of,
    remove_tree,
    signature,
)
from handrail.host.enclosure.ledger import Kept, Ledger
from handrail.host.enclosure.repository import CONFIG_NAMES
from handrail.host.enclosure.session import SessionFolders
from handrail.host.enclosure.survey import Survey

_GRACE_SECONDS = 0.5
"""Git makes a repository in several steps. A half-made one gets this long while commands still run."""
_ROUNDS = 4
_BARE_PARTS = frozenset({
    "HEAD", "objects", "refs", "config", "hooks", "info", "description", "branches", "packed-refs", "index",
    "logs", "commondir",
})  # fmt: skip


class Guard:
    def __init__(self, places: Places, folders: SessionFolders, survey: Survey) -> None:
        self._places = places
        self._folders = folders
        self._survey = survey
        began = os.stat(folders.scratch).st_ctime_ns
        self.ledger = Ledger(began, True, {}, set())
        self.unsaved = True
        self.notes: list[str] = []
        self.stuck: set[str] = set()
        """What should have been moved away and could not be."""
        self.closed: set[str] = set()
        """Folders that the user has left unreadable."""
        self._made: dict[str, Kept | None] = {}
        """Git files that commands made, and that were found ordinary."""
        self._half_made: dict[str, float] = {}
        self._is_suspect: Callable[[Kept], bool] = lambda kept: True

    @property
    def unsettled(self) -> bool:
        return bool(self._half_made or self.stuck)

    def adopt(self) -> None:
        """Take the survey's news as the user's doing, unless another session's commands are running."""
        survey = self._survey
        touched, survey.touched = survey.touched, set()
        self.closed = set(survey.unlistable)
        news = {path: self._record(path) for path in touched if not self._is_still_as_made(path)}
        news = {path: kept for path, kept in news.items() if kept != self.ledger.kept.get(path)}
        bare = set(filter(survey.is_bare, survey.git_folders))
        if not news and bare == self.ledger.bare:
            return
        for other in filter(None, map(ledger.load, self._folders.busy_neighbours(alive=True))):
            bare &= other.bare
            if other.masked:
                news = {path: kept for path, kept in news.items() if not kept or path in other.kept}
            else:
                news = {path: other.kept.get(path) for path in news}
        for path, kept in news.items():
            self._keep(path, kept)
        self.ledger = self.ledger._replace(bare=bare)
        self.unsaved = True

    def adopt_only(self, paths: frozenset[str]) -> None:
        """These have just come under guard, or left it. They are taken as they are."""
        for path in paths:
            self._survey.touched.discard(path)
            self._keep(path, self._record(path))

    def set_masked(self, masked: bool) -> None:
        if masked != self.ledger.masked:
            paths, self.ledger = list(self.ledger.kept), self.ledger._replace(masked=masked, kept={})
            self._survey.touched.update(paths)
            self.adopt()

    def save(self) -> None:
        if self.unsaved:
            ledger.save(self.ledger, self._folders.root)
            self.unsaved = False

    def recover(self) -> None:
        """Do the sweep that a killed session owed. What came after its death is the user's."""
        for session in self._folders.busy_neighbours(alive=False):
            if theirs := ledger.load(session):
                self._sweep_for(theirs, ledger.time_of_death(session))
            remove_tree(session)
        self._made.clear()
        self._survey.touched |= self._survey.guarded

    def sweep(self, final: bool) -> None:
        """Judge the survey's news as the doing of commands. With `final`, one has just ended."""
        survey = self._survey
        for folder in survey.unlistable - self.closed if final else ():
            self._attempt(folder, quarantine.open_up)
        self.closed |= survey.unlistable if final else set()
        survey.touched |= self.stuck | self._half_made.keys()
        waited, self._half_made, self.stuck = self._half_made, {}, set()

        def may_wait(path: str) -> bool:
            since = waited.get(path, time.monotonic())
            if not final and time.monotonic() - since < _GRACE_SECONDS:
                self._half_made[path] = since
            return path in self._half_made

        for _ in range(_ROUNDS):
            self._judge_bare_repositories(may_wait)
            # A pointer is only as good as what it points to, which may have changed without it.
            pointers = {path for path in self._made if name_of(path) in (".git", "commondir")}
            touched, survey.touched = survey.touched | pointers, set()
            for path in sorted(touched, key=lambda path: path not in survey.guarded):
                if holder_in(self._half_made, path) is None and path not in self.stuck:
                    self._judge(path, may_wait)
            if not survey.touched:
                break

    def _sweep_for(self, theirs: Ledger, death: int) -> None:
        def is_suspect(kept: Kept) -> bool:
            return theirs.began <= max(entry[3] for entry in kept.signatures.values()) <= death

        ours, self.ledger, self._is_suspect = self.ledger, theirs, is_suspect
        # Whether a command or the user removed a path can no longer be told, so none is put back.
        self._survey.touched = set(self._survey.guarded)
        try:
            self.sweep(final=True)
        finally:
            self.ledger, self._is_suspect = ours, lambda kept: True

    def _judge(self, path: str, may_wait: Callable[[str], bool]) -> None:
        before, now = self.ledger.kept.get(path), self._record(path)
        if now == before:
            self._made.pop(path, None)
        elif before and self._needs_restoring(path, before, now):
            if now is None or self._is_suspect(self._whole(path) or now):
                self._attempt(path, lambda path: self._restore(path, before))
        elif now is None or (before and before.parent == now.parent) or self._was_carried(path, now):
            self._keep(path, now)
        elif (whole := self._whole(path)) and self._is_suspect(whole):
            self._keep(path, None)
            parts = ordinary.unusual_parts(path, self._places, self._survey.git_folders)
            if not parts:
                self._made[path] = whole
            elif name_of(path) not in (".git", "commondir") or not may_wait(path):
                for part in parts:
                    self._attempt(part, self._take)

    def _needs_restoring(self, path: str, before: Kept, now: Kept | None) -> bool:
        if self.ledger.masked and not stat.S_ISLNK(before.signatures[""][1]):
            return False
        if name_of(path) != ".git" and "/.git/" not in path and parent_of(path) not in self.ledger.bare:
            return look(path) is None or now is not None
        # A repository that went as a whole does not get its config back.
        parent = look(parent_of(path))
        return parent is not None and parent.st_ino == before.parent

    def _was_carried(self, path: str, now: Kept) -> bool:
        """Whether it is a git file of the user's whose repository has been moved."""
        name = name_of(path)
        return any(kept == now and name_of(old) == name for old, kept in self.ledger.kept.items()) and (
            name == ".git" or parent_of(path) in self._survey.git_folders
        )

    def _judge_bare_repositories(self, may_wait: Callable[[str], bool]) -> None:
        survey = self._survey
        for folder in sorted(filter(survey.is_bare, survey.git_folders - self.ledger.bare)):
            if folder not in survey.git_folders or ordinary.is_plain_bare_repository(folder, self._places):
                continue
            config = self._record(f"{folder}/config")
            origin = next((parent_of(path) for path, kept in self.ledger.kept.items() if kept == config), "")
            if origin in self.ledger.bare:
                self.ledger.bare.add(folder)
            elif origin.endswith("/.git") and look(origin) is None and is_folder(parent_of(origin)):
                self._move_back(folder, origin)
            elif self._is_suspect(_shape(folder)) and not may_wait(folder):
                self._attempt(folder if self._is_all_new(folder) else f"{folder}/HEAD", self._take_bare)

    def _is_all_new(self, folder: str) -> bool:
        """Without HEAD it is no repository, and the rest of a folder may be the user's."""
        if folder == self._places.workspace or any(e.name not in _BARE_PARTS for e in entries(folder)):
            return False
        whole = ledger.record(folder, deep=True, with_contents=False)
        return whole is not None and all(entry[3] >= self.ledger.began for entry in whole.signatures.values())

    def _move_back(self, folder: str, origin: str) -> None:
        def move(_: str) -> str:
            quarantine.move_back(folder, origin)
            self._survey.update([origin])
            return f"{self._shown(origin)} is protected and may not be moved, so it was put back."

        self._attempt(folder, move)

    def _take_bare(self, path: str) -> str:
        place = self._to_quarantine(path)
        return f"{self._shown(path)} made a bare git repository, so it was moved to quarantine: {place}"

    def _take(self, path: str) -> str:
        if name_of(path) not in CONFIG_NAMES or parent_of(path) not in self._survey.git_folders:
            place = self._to_quarantine(path)
            return f"{self._shown(path)} is protected, and only the user may make it. It was moved to quarantine: {place}"
        harmless = ordinary.harmless_settings(path, self._places)
        place = self._to_quarantine(path)
        quarantine.create(path, stat.S_IFREG | 0o644, os.fsencode(gitconfig.render(harmless)))
        return (
            f"{self._shown(path)} held settings that could make git run code later. It keeps the ordinary "
            f"ones, and the whole file was moved to quarantine: {place}"
        )

    def _restore(self, path: str, before: Kept) -> str | None:
        now = ledger.record(path, deep=not self.ledger.masked, with_contents=True) or Kept(0, {}, {})
        wrong = [suffix for suffix in {*now.signatures, *before.signatures} if _differs(suffix, before, now)]
        displaced = outermost(path + suffix for suffix in wrong if suffix in now.signatures)
        places = [self._to_quarantine(entry) for entry in displaced]
        for folder in reversed([folder for folder in lineage(parent_of(path)) if not is_folder(folder)]):
            places += [self._to_quarantine(folder)] if look(folder) else []
            quarantine.create(folder, stat.S_IFDIR | 0o755, b"")
        for suffix in sorted(before.contents):
            if look(path + suffix) is None:
                quarantine.create(path + suffix, before.signatures[suffix][1], before.contents[suffix])
        self._keep(path, ledger.record(path, deep=not self.ledger.masked, with_contents=True))
        if not wrong:
            return None
        where = f" The changed version is in quarantine: {places[0]}" if places else ""
        return f"{self._shown(path)} is protected, so the change to it was undone.{where}"

    def _attempt(self, path: str, action: Callable[[str], str | None]) -> None:
        try:
            note = action(path)
        except OSError as error:
            note = None
            if look(path) and action is not quarantine.open_up:
                self.stuck.add(path)
                note = f"{self._shown(path)} is protected and could not be put right ({error.strerror}). Check it."
        if note and note not in self.notes:
            self.notes.append(note)
        self._survey.update([path])

    def _keep(self, path: str, kept: Kept | None) -> None:
        self._made.pop(path, None)
        if kept != self.ledger.kept.get(path):
            self.unsaved = self._survey.changed = True
            if kept:
                self.ledger.kept[path] = kept
            else:
                del self.ledger.kept[path]

    def _record(self, path: str) -> Kept | None:
        if path not in self._survey.guarded:
            return None
        return ledger.record(path, deep=not self.ledger.masked, with_contents=not self.ledger.masked)

    def _whole(self, path: str) -> Kept | None:
        return ledger.record(path, deep=True, with_contents=False)

    def _is_still_as_made(self, path: str) -> bool:
        return path in self._made and self._made[path] == self._whole(path)

    def _to_quarantine(self, path: str) -> str:
        if is_within(self._places.workspace, path):
            raise PermissionError(0, "the workspace itself has been replaced")
        return quarantine.move_to_quarantine(path, self._places.workspace, self._folders.quarantine)

    def _shown(self, path: str) -> str:
        return visible(shown_from(self._places.workspace, path))


def _shape(folder: str) -> Kept:
    parts = {name: found for name in _BARE_PARTS if (found := signature(f"{folder}/{name}"))}
    return Kept(0, parts or {"": (0, 0, 0, 0)}, {})


def _differs(suffix: str, before: Kept, now: Kept) -> bool:
    old, new = before.signatures.get(suffix), now.signatures.get(suffix)
    if old == new:
        return False
    if not old or not new or old[1] != new[1]:
        return True
    return suffix not in before.contents or before.contents[suffix] != now.contents.get(suffix)
