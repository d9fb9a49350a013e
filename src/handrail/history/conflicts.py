"""Works out what a reversal would change now, and where that would cost someone their work."""

import os
import stat
from collections.abc import Collection
from contextlib import suppress

from handrail.core.paths import holder_in, is_within
from handrail.files import nofollow
from handrail.files.disk import look
from handrail.files.walk import list_folder
from handrail.history import git
from handrail.history.archive import Archive
from handrail.history.churn import is_cache, is_shared_memory, rebuildable_top
from handrail.history.nodes import Delta, Deltas, Node, Part, Parts, is_folder, same, size_of
from handrail.history.recorder import Recorder
from handrail.sandbox.supervisor.saved.contents import has_writer

_TO_LOOK_IN = stat.S_IRUSR | stat.S_IXUSR
_SQLITE_START = b"SQLite format 3\0"
_SQLITE_LOGS = ("-wal", "-journal")


class ReversalComparison:
    """`parts` lead from what is there now to what was there before, as if every conflict were forced.

    Each keeps the recorded source and target, so it is to be moved from the second to the first.
    """

    def __init__(self, archive: Archive, recorded: Parts, gaps: Collection[str], *, is_undo: bool) -> None:
        """`gaps` are paths that someone changed between two of the steps that make up `recorded`."""
        self._archive = archive
        self._real = archive.names.real
        self._recorder = Recorder(archive)
        self._gaps = gaps
        self._is_undo = is_undo
        self.conflicts: set[str] = set()
        self.lost: set[str] = set()
        """What cannot be put back, and is left as it is."""
        self.to_rebuild: set[str] = set()
        """The same, for folders that a tool makes."""
        self.unsaved: set[str] = set()
        """What would be destroyed with no copy for a redo."""
        self.replaced: set[str] = set()
        """What was moved, where something else may stand now."""
        self.in_use: set[str] = set()
        """What a program has open for writing, and would go on writing unseen."""
        present = [part for part in recorded if not part.target or self._is_there(part)]
        self._moves = {part.source: part.target for part in present if part.source}
        self.parts = [self._compare_part(part) for part in present]

    def _is_there(self, moved: Part) -> bool:
        if not (status := nofollow.status_of(self._real(moved.target))):
            self.lost.add(moved.source)
        elif moved.size not in (None, size_of(status)):
            self.replaced.add(moved.target)
        return status is not None

    def _compare_part(self, part: Part) -> Part:
        inner = (target for target in self._moves.values() if target != part.target)
        self._lifted = {target for target in inner if not part.target or is_within(target, part.target)}
        self._recorded = part.deltas
        self._edits: Deltas = {}
        self._unlisted = {key for key, (_, after) in part.deltas.items() if after and after.is_unread}
        # What moves back needs its old place, which lies in the part that held it.
        homes = [
            part.target + source[len(part.source) :]
            for source in self._moves
            if (holder_in(self._moves, source.rpartition("/")[0]) or "") == part.source
        ]
        for key, delta in (dict.fromkeys(homes, Delta(None, None)) | part.deltas).items():
            # Git names objects by their content, so a later commit may rely on one that this step wrote.
            if not (self._is_undo and delta.before is None and git.object_store_of(key)):
                self._compare(key, delta)
        self._leave_what_is_lost()
        self._leave_out_what_has_no_folder()
        self._mind_other_programs()
        for key, (current, wanted) in sorted(self._edits.items(), reverse=True):
            if is_folder(current) and not is_folder(wanted):
                self._remove_strangers(key)
        for key in [*homes, *(key for key, edit in self._edits.items() if edit.after)]:
            self._provide_parents(key)
        for key, edit in self._edits.items():
            if (going := self._archive.loss_in(edit)) and not going.rebuildable:
                self.unsaved.add(key)
        return part._replace(deltas=self._edits)

    def _node(self, key: str) -> Node | None:
        return None if self._lifted and holder_in(self._lifted, key) else self._recorder.node(self._real(key))

    def _compare(self, key: str, recorded: Delta) -> None:
        current, (wanted, left) = self._node(key), recorded
        if current and wanted and left and left.attributes in (None, wanted.attributes):
            wanted = wanted._replace(attributes=None)  # The step left them alone, and so does this.
        if current and wanted and wanted.is_file and wanted.is_unread and self._is_like(key, current, wanted):
            return
        if recorded.keeps_content and wanted and current and left and self._is_like(key, current, left):
            wanted = wanted._replace(content=current.content)
        if not Delta(current, wanted).is_change:
            return
        if key in self._gaps or not self._is_like(key, current, left):
            is_scratch = git.is_scratch_note(key) or is_shared_memory(self._real(key))
            if is_scratch or self._is_like(key, current, wanted):
                return
            if not is_cache(key, current or wanted):
                self.conflicts.add(key)
        self._edits[key] = Delta(current, wanted)

    def _is_like(self, key: str, current: Node | None, recorded: Node | None) -> bool:
        if current and recorded and recorded.is_unread:
            status = nofollow.status_of(self._real(key))
            return current.is_folder if recorded.is_folder else same(status and Node.unread(status), recorded)
        if current and recorded and current.is_file and current.is_unread:
            return current.seems_like(recorded)
        if (
            current
            and recorded
            and current.is_folder
            and current.mode & ~_TO_LOOK_IN == recorded.mode & ~_TO_LOOK_IN
        ):
            # A sweep opens a folder that a command has closed, and so does a person who wants to undo that.
            current = current._replace(mode=current.mode & recorded.mode)
        return same(current, recorded) or git.only_refreshed(key, current, recorded, self._archive.store.read)

    def _leave_what_is_lost(self) -> None:
        """Half of a rebuildable folder would be worse than none."""
        leaving: set[str] = set()
        for key, (current, wanted) in self._edits.items():
            if node := self._archive.loss_in(Delta(wanted, current)):
                top = rebuildable_top(key, node)
                leaving.add(top or key)
                if not is_cache(key, node):
                    (self.to_rebuild if top else self.lost).add(top or key)
        for key in [key for key in self._edits if leaving and holder_in(leaving, key)]:
            del self._edits[key]
            self.conflicts.discard(key)

    def _leave_out_what_has_no_folder(self) -> None:
        """Someone put it, between two of the steps, into a folder that is to become a file again."""
        files = {key for key, (_, wanted) in self._edits.items() if wanted and not wanted.is_folder}
        for key, (current, wanted) in list(self._edits.items()):
            if wanted and holder_in(files, key.rpartition("/")[0]):
                self.conflicts.add(key)
                self._edits[key] = Delta(current, None)

    def _mind_other_programs(self) -> None:
        for key, edit in list(self._edits.items()):
            if edit.before and edit.before.is_file and not (edit.before.rebuildable or edit.keeps_content):
                is_in_use, is_database = _inspect(self._real(key))
                if is_in_use:
                    self.in_use.add(key)
                if is_database:
                    self._remove_later_logs(key)

    def _remove_later_logs(self, database: str) -> None:
        """SQLite would play them into the old database, and so ruin it."""
        left = self._recorded[database].after if database in self._recorded else None
        for log in (f"{database}{suffix}" for suffix in _SQLITE_LOGS):
            status = log not in self._recorded and look(self._real(log))
            is_later = status and status.st_ctime_ns >= (left.version if left else 0)
            if status and is_later and status.st_size and stat.S_ISREG(status.st_mode):
                self.conflicts.add(log)
                self._edits[log] = Delta(self._node(log), None)

    def _remove_strangers(self, folder: str) -> None:
        """What is in a folder that is to go, but was not put there by the step."""
        waiting = [folder]
        while waiting:
            with list_folder(self._real(key := waiting.pop())) as listing:
                children = [f"{key}/{entry.name}" for entry in listing.entries]
            for child in children:
                if child not in self._edits and (current := self._node(child)):
                    if key == folder and not self._goes_with_its_folder(child, current):
                        self.conflicts.add(child)
                    self._edits[child] = Delta(current, None)
                    waiting += [child] if current.is_folder else []

    def _goes_with_its_folder(self, key: str, node: Node) -> bool:
        is_leftover = git.object_store_of(key) or git.is_scratch_note(key) or git.is_lock(key)
        is_of_git = bool(is_leftover) and not self._edits.keys().isdisjoint(
            (git.repository_of(key), git.object_store_of(key))
        )
        return is_of_git or is_cache(key, node) or key.rpartition("/")[0] in self._unlisted

    def _provide_parents(self, key: str) -> None:
        """A folder that someone has removed or replaced since is a conflict. So is one that was to go."""
        while (key := key.rpartition("/")[0]) and not (key in self._edits and self._edits[key].after):
            status = nofollow.status_of(self._real(key))
            is_staying = key not in self._edits and not holder_in(self._lifted, key)
            if status and stat.S_ISDIR(status.st_mode) and is_staying:
                return
            self.conflicts.add(key)
            self._edits[key] = Delta(self._node(key), Node(0o40755, os.getuid(), os.getgid(), 0, b""))


def _inspect(path: str) -> tuple[bool, bool]:
    """Whether a program has it open for writing, and whether it is an SQLite database."""
    with (
        suppress(OSError),
        nofollow.Parent(path) as (folder, name),
        open(nofollow.open_regular(folder, name)[0], "rb", buffering=0) as file,
    ):
        return bool(has_writer(file.fileno())), file.read(len(_SQLITE_START)) == _SQLITE_START
    return False, False
