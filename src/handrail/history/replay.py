"""Works out from a command's log what the command changed, and stores what is needed to undo that."""

import os
import stat
from contextlib import suppress
from dataclasses import dataclass, field, replace

from handrail.core.paths import join, lineage
from handrail.files import nofollow
from handrail.files.disk import look
from handrail.files.walk import names_of_inodes
from handrail.history.archive import Archive
from handrail.history.nodes import Delta, Deltas, Node, Parts, same
from handrail.history.pending import PendingLog
from handrail.history.store import INLINE_BYTES
from handrail.history.tally import Tally, TallyEntry
from handrail.sandbox.supervisor.saved import contents, records
from handrail.sandbox.supervisor.saved.records import State

_LARGEST_DIFFED = 8 * 1024 * 1024
_UNSEEN_NS = 1_000_000_000
"""How long a command may have lived after the last sign of it in its log."""
_SOMEONE_ELSES, _NOT_SAVED = b"changed since", b"not saved"


@dataclass
class Found:
    """What a command, or a job since it was last asked, has done."""

    parts: Parts = field(default_factory=list)
    earlier: Deltas = field(default_factory=dict)
    """Its changes to files that someone else changed next, and that it then changed once more."""
    carried: set[str] = field(default_factory=set)
    """What it had open for writing when this log began."""
    refused: dict[str, int] = field(default_factory=dict)
    """What it was kept from changing, each with the error that saving met."""


@dataclass
class _Seen:
    before: State | None
    digest: bytes | None = None
    """Of the content that the log itself held."""
    only_mode: bool = False
    is_settled: bool = False
    left: State | None = None


class Replay:
    def __init__(
        self,
        archive: Archive,
        log: PendingLog,
        following: PendingLog | None = None,
        was_cut_short: bool = False,
    ) -> None:
        """`following` is where the same command goes on."""
        self._archive, self._log = archive, log
        self._reader = archive.reader(archive.settings.max_bytes)
        self._prefix = join(log.heading.workspace, "")
        self._last_alive = log.status.st_mtime_ns + _UNSEEN_NS if was_cut_short else None
        self._tally, self._found = Tally(), Found()
        self._seen: dict[TallyEntry, _Seen] = {}
        self._linked: dict[int, _Seen] = {}
        self._devices: dict[int, int] = {}
        self._undecided: dict[str, tuple[str, int, bool]] = {}
        self._digests: dict[str, bytes | None] = {}
        self._carried: dict[str, State | None] = {}
        for kind, path, value in following.records() if following else ():
            if kind != records.CARRIED:
                break
            self._carried[self._key(path)] = value

    def run(self) -> Found:
        for kind, path, value in self._log.records():
            self._take_in(kind, self._key(path), value)
        for source, (target, inode, exchange) in self._undecided.items():
            if (now := look(self._archive.names.real(self._key(target)))) and now.st_ino == inode:
                self._tally.move(source, self._key(target), exchange)
        self._find_other_names()
        self._carry_other_names()
        for entry, seen in self._seen.items():
            if delta := self._delta(entry.path(), seen):
                self._tally.put(entry, delta)
        self._leave_out_others_writes()
        self._found.parts = self._tally.parts()
        return self._found

    def _leave_out_others_writes(self) -> None:
        """A file that a job holds open shows also what calls have written to it, which is in their steps."""
        log, since = self._archive.log, self._log.heading.since
        for step in reversed(list(log.newest_first(since))) if self._found.carried else ():
            for part in log.parts(step.id)[:1]:
                for key in self._found.carried & part.deltas.keys():
                    entry, theirs = self._tally.at(key), part.deltas[key]
                    if entry.delta and _is_one_version(entry.delta.before, theirs.before):
                        self._tally.put(entry, Delta(theirs.after, entry.delta.after))

    def _key(self, path: str) -> str:
        return path.removeprefix(self._prefix)

    def _take_in(self, kind: str, key: str, value: State | tuple[str, int, bool] | int | None) -> None:
        if isinstance(value, int):
            self._found.refused[key] = value
        elif isinstance(value, tuple):
            self._undecided[key] = value
            if kind != records.MOVING:
                del self._undecided[key]
            if kind == records.MOVED:
                self._tally.move(key, self._key(value[0]), value[2])
        elif kind in (records.BEFORE_LINKED, records.BEFORE_LINKED_MODE):
            assert value
            self._note_linked(key, value, kind == records.BEFORE_LINKED_MODE)
        elif kind in (records.AFTER, records.AGAIN):
            seen = self._seen[self._tally.at(key)]
            seen.is_settled, seen.left = kind == records.AFTER, value
        else:
            self._found.carried.update([key] if kind == records.CARRIED else [])
            if kind == records.CARRIED and value and value.has_other_names:
                self._note_linked(key, State(*value.fields()), False)
            state = value and self._with_first_mode(value)
            self._note_before(self._tally.at(key), self._saved(state, kind == records.BEFORE_MODE))

    def _note_linked(self, key: str, state: State, only_mode: bool) -> None:
        if state.inode not in self._linked or self._linked[state.inode].only_mode:
            self._linked[state.inode] = self._saved(self._with_first_mode(state), only_mode)
            above = (look(path) for path in lineage(self._archive.names.real(key)))
            self._devices[state.inode] = next((found.st_dev for found in above if found), 0)

    def _carry_other_names(self) -> None:
        linked = {state.inode: state for state in self._carried.values() if state and state.has_other_names}
        for key in filter(None, map(TallyEntry.path, self._seen)) if linked else ():
            if (now := look(self._archive.names.real(key))) and now.st_ino in linked:
                self._carried.setdefault(key, State(*linked[now.st_ino].fields()))

    def _with_first_mode(self, state: State) -> State:
        """It may have been changed through another name."""
        if (linked := self._linked.get(state.inode)) and linked.before:
            _copy_mode(linked.before, state)
        return state

    def _saved(self, state: State | None, only_mode: bool = False) -> _Seen:
        seen = _Seen(state, only_mode=only_mode)
        if state and isinstance(state.content, bytes):
            is_file = stat.S_ISREG(state.mode)
            seen.digest = self._archive.store.add_bytes(state.content) if is_file else state.content
            state.content = None
        return seen

    def _note_before(self, entry: TallyEntry, new: _Seen) -> None:
        old = self._seen.setdefault(entry, new)
        if old.only_mode and old.before and new.before and old is not new:
            _copy_mode(old.before, new.before)
            self._seen[entry] = new
        elif old.is_settled:
            delta = Delta(self._before(old), _as_left(old.left))
            if entry.origin and delta.is_change:
                first = self._found.earlier.get(entry.origin, delta)
                self._found.earlier[entry.origin] = Delta(first.before, delta.after)
            self._seen[entry] = new

    def _find_other_names(self) -> None:
        """A change through one name has changed what is under all."""
        for inode, path in names_of_inodes(self._archive.workspace, self._linked):
            entry, linked = self._tally.at(self._archive.names.key(path)), self._linked[inode]
            is_twin = (now := look(path)) and now.st_dev == self._devices[inode]
            if is_twin and (entry not in self._seen or self._seen[entry].only_mode):
                assert linked.before
                self._note_before(entry, replace(linked, before=State(*linked.before.fields())))

    def _delta(self, key: str | None, seen: _Seen) -> Delta | None:
        if key is None:
            return Delta(self._before(seen), None)
        if not (seen.before or seen.left or key in self._carried or look(self._archive.names.real(key))):
            return Delta(None, None)
        if self._is_untouched(key, seen):
            return None
        if seen.only_mode:
            return self._mode_delta(key, seen)
        before = self._before(seen)
        if key in self._carried:
            return Delta(before, self._before(self._saved(self._carried[key])))
        real = self._archive.names.real(key)
        # The new content is only for the diff. An undo saves it again, for a redo.
        is_worth_showing = not self._reader.rebuildables.depth(real, False)
        after = self._reader.node(real, is_worth_showing * (_LARGEST_DIFFED if before else INLINE_BYTES))
        if seen.is_settled and not _is_as_left(real, after, seen.left):
            is_unchanged = seen.before and seen.left and _stamp(seen.before) == _stamp(seen.left)
            return None if is_unchanged else Delta(before, _as_left(seen.left))
        if after and after.is_file and not seen.is_settled and self._changed_after_its_death(real):
            after = after if same(before, after) else after._replace(content=_SOMEONE_ELSES)
        if before and before.is_unread and same(before, after):
            before = before._replace(content=_NOT_SAVED)  # It was written, and then given its old time.
        return Delta(before, after)

    def _mode_delta(self, key: str, seen: _Seen) -> Delta | None:
        assert seen.before
        after = self._reader.node(self._archive.names.real(key), keep=0)
        if not after or stat.S_IFMT(after.mode) != stat.S_IFMT(seen.before.mode):
            return None
        if seen.is_settled and seen.left and not after.is_shared:
            after = after._replace(mode=seen.left.mode)
        return Delta(Node.of(seen.before, after.content), after)

    def _is_untouched(self, key: str, seen: _Seen) -> bool:
        """For a large file, so that it need not be read."""
        state = seen.before
        if not state or not stat.S_ISREG(state.mode) or seen.digest or seen.only_mode:
            return False
        kept = look(self._log.path_of(state))
        if carried := self._carried.get(key):
            again = look(self._log.path_of(carried))
            is_same_copy = kept and again and os.path.samestat(kept, again)
            return bool(is_same_copy) and _mode_of(carried) == _mode_of(state)
        now = look(real := self._archive.names.real(key))
        if not now or (now.st_mode, now.st_gid, contents.attributes_of(real)) != _mode_of(state):
            return False
        if kept and now.st_ctime_ns == state.changed:
            self._log.keep_spare(state)
            return True
        if kept:
            return os.path.samestat(kept, now)
        return _stamp(State.of(now)) == _stamp(state) and state.changed in (0, now.st_ctime_ns)

    def _before(self, seen: _Seen) -> Node | None:
        state = seen.before
        if state and isinstance(state.content, str):
            if state.content not in self._digests:
                self._digests[state.content] = self._store_kept(state)
            return Node.of(state, self._digests[state.content])
        return Node.of(state, seen.digest) if state else None

    def _store_kept(self, state: State) -> bytes | None:
        """None if it is gone or has been altered, as a kept link can be."""
        self._log.drop_spare(state)
        kept = look(path := self._log.path_of(state))
        if not kept or (kept.st_size, kept.st_mtime_ns) != (state.size, state.modified):
            return None
        return self._archive.store.adopt(path, is_alone=kept.st_nlink == 1 or kept.st_ino != state.inode)

    def _changed_after_its_death(self, path: str) -> bool:
        return self._last_alive is not None and bool(
            (now := look(path)) and now.st_ctime_ns > self._last_alive
        )


def _is_one_version(one: Node | None, other: Node | None) -> bool:
    return bool(one and other and one.is_file and same(one, other) and one.version == other.version)


def _mode_of(state: State) -> tuple[int, int, bytes]:
    return state.mode, state.gid, state.attributes


def _copy_mode(source: State, target: State) -> None:
    if stat.S_IFMT(source.mode) == stat.S_IFMT(target.mode):
        target.mode, target.gid, target.attributes = _mode_of(source)


def _stamp(state: State) -> tuple[int, ...]:
    return state.mode, state.inode, state.size, state.modified


def _as_left(state: State | None) -> Node | None:
    if state is None:
        return None
    content = state.content if isinstance(state.content, bytes) else None
    return Node.of(state, content)._replace(attributes=None)


def _is_as_left(path: str, now: Node | None, left: State | None) -> bool:
    if not now or not left:
        return not now and not left
    if now.is_file and left.has_other_names:
        return True  # The command may have gone on with it under another name.
    if same(now, _as_left(left)):
        return True
    with suppress(OSError), nofollow.Parent(path) as (folder, name):
        file, _ = nofollow.open_regular(folder, name)
        with open(file, "rb", buffering=0):
            return now.mode == left.mode and contents.glance(file) == left.content
    return False
