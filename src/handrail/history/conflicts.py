"""Works out what a reversal would change now, and where that would cost someone their work."""

import os
from collections.abc import Collection

from handrail.files import nofollow
from handrail.files.walk import entries_under, list_folder
from handrail.history import git
from handrail.history.archive import Archive
from handrail.history.nodes import Delta, Deltas, Node, is_folder, same
from handrail.history.recorder import Recorder
from handrail.history.scan.ignoring import IgnoreRules


class ReversalComparison:
    """`edits` lead from what is there now to what was there before, as if every conflict were forced."""

    def __init__(self, archive: Archive, recorded: Deltas, gaps: Collection[str], *, is_undo: bool) -> None:
        """`gaps` are paths that someone changed between two of the steps that make up `recorded`."""
        self._archive = archive
        self._real = archive.names.real
        self._recorder = Recorder(archive)
        self._rules = IgnoreRules(archive.workspace)
        self.edits: Deltas = {}
        self.conflicts: set[str] = set()
        self.left: set[str] = set()
        """Folders that stay, because they hold something that history does not cover."""
        for key, delta in recorded.items():
            # Git names objects by their content, so a later commit may rely on one that this step wrote.
            if not (is_undo and delta.before is None and git.object_store_of(key)):
                self._compare(key, delta, key in gaps)
        for key, (current, wanted) in sorted(self.edits.items(), reverse=True):
            if is_folder(current) and not is_folder(wanted):
                self._clear_folder(key, must_go=wanted is not None)
        for key in [key for key, edit in self.edits.items() if edit.after]:
            self._provide_parents(key)

    def _compare(self, key: str, recorded: Delta, has_gap: bool) -> None:
        current = self._recorder.node(self._real(key))
        if same(current, recorded.before):
            return
        if has_gap or not self._is_as_left(key, current, recorded.after):
            if git.is_scratch_note(key) or self._only_refreshed(key, current, recorded.before):
                return
            self.conflicts.add(key)
        self._edit(key, current, recorded.before)

    def _is_as_left(self, key: str, current: Node | None, left: Node | None) -> bool:
        if left and left.is_file and not left.is_restorable:
            status = nofollow.status_of(self._real(key))
            current = status and Node.unread(status)
        return same(current, left) or self._only_refreshed(key, current, left)

    def _only_refreshed(self, key: str, one: Node | None, other: Node | None) -> bool:
        return git.only_refreshed(key, one, other, self._archive.store.read)

    def _edit(self, key: str, current: Node | None, wanted: Node | None) -> None:
        if current and not current.is_restorable:
            self.conflicts.add(key)
        self.edits[key] = Delta(current, wanted)

    def _clear_folder(self, key: str, *, must_go: bool) -> None:
        """Deal with what is in a folder that is to go, but was not put there by the step."""
        try:
            with list_folder(self._real(key)) as listing:
                children = [f"{key}/{entry.name}" for entry in listing.entries]
        except PermissionError:
            self._leave(key)
            return
        strangers = [child for child in children if child not in self.edits]
        staying = set() if must_go else set(filter(self._is_uncovered, strangers))
        for child in strangers:
            if child not in staying:
                self._remove_stranger(child)
        if staying:
            self._leave(key)

    def _leave(self, key: str) -> None:
        del self.edits[key]
        self.left.add(key)

    def _remove_stranger(self, key: str) -> None:
        repository = git.repository_of(key)
        is_leftover = git.object_store_of(key) or git.is_scratch_note(key) or git.is_lock(key)
        if not (is_leftover and repository in self.edits):
            self.conflicts.add(key)
        self._edit(key, current := self._recorder.node(self._real(key)), None)
        for inner in entries_under(self._real(key)) if is_folder(current) else ():
            self._edit(f"{key}/{inner}", self._recorder.node(self._real(f"{key}/{inner}")), None)

    def _is_uncovered(self, key: str) -> bool:
        if key in self.left:
            return True
        if key.startswith("/"):
            return False
        if row := self._archive.index.get(key):
            return row.is_uncovered
        return os.path.isdir(self._real(key)) and self._rules.ignores(key, True)

    def _provide_parents(self, key: str) -> None:
        """A folder that someone has removed or replaced since is a conflict, as a file is."""
        while (key := key.rpartition("/")[0]) and not (key in self.edits and self.edits[key].after):
            current = self._recorder.node(self._real(key))
            if is_folder(current):
                return
            self.conflicts.add(key)
            self._edit(key, current, Node(0o40755, os.getuid(), os.getgid(), 0, b""))
