"""The steps, and what each one changed."""

import os
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from handrail.core.errors import Failed
from handrail.core.ports.history import StepKind
from handrail.core.wording import clipped, encodable
from handrail.history.database import HistoryDatabase
from handrail.history.nodes import Delta, Node, Part, Parts, decode, encode
from handrail.history.tally import combined

_LONGEST_TITLE = 300
# A step that has grown to nothing keeps its row, for its token and so that its number is not given again.
_STEPS = """(
    SELECT * FROM steps WHERE EXISTS (SELECT 1 FROM changes WHERE step = id)
    OR EXISTS (SELECT 1 FROM moves WHERE step = id) OR kind IN ('undo', 'redo')
)"""


class StoredStep(NamedTuple):
    id: int
    time: float
    kind: StepKind
    title: str
    undone: bool
    flips: frozenset[int]
    """The steps that an undo or a redo turned from done to undone, or back."""
    is_shared: bool
    order: float | None
    session: str
    since: int | None


@dataclass(eq=False)
class DraftStep:
    """A step that gets its row with its first change."""

    kind: StepKind
    title: str
    call_id: str = ""
    flips: Iterable[int] = ()
    id: int | None = None
    order: float | None = None
    """Where its call stands among the calls: at its first step, or else just after the step before it.

    A job's steps have that of the call which started it. Those of a server have none.
    """
    is_shared: bool = False
    """Whether a scan found it while others may have been at work, whose changes it may therefore hold."""
    session: str = ""
    """Where it is not this one."""
    since: int | None = None
    """The newest step when its command began. Those after that one were made while it ran."""


class Log:
    def __init__(self, database: HistoryDatabase, session: str) -> None:
        self._database = database
        self._session = session

    def record(self, draft: DraftStep, parts: Parts, token: str = "", may_grow: bool = False) -> None:
        """With `may_grow`, the changes join the draft's step if no other has come since.

        `token` names the journal or log of the change, which has landed if and only if this is stored.
        """
        write = self._database.write
        if not parts and draft.kind not in (StepKind.UNDO, StepKind.REDO):
            return
        if may_grow and draft.id and self._is_newest_and_own(draft.id):
            write("UPDATE steps SET token = ?, shared = ? WHERE id = ?", (token, draft.is_shared, draft.id))
            parts = combined(self.parts(draft.id), parts)
            self._forget_changes(draft.id, draft.id)
            draft.id = draft.id if parts else None
        else:
            draft.id = self._add(draft, token)
        for number, (deltas, source, target, size) in enumerate(parts):
            if number:
                move = (draft.id, number, os.fsencode(source), os.fsencode(target), size)
                write("INSERT INTO moves VALUES (?, ?, ?, ?, ?)", move)
            for key, (before, after) in deltas.items():
                row = (draft.id, number, os.fsencode(key), encode(before), encode(after))
                write("INSERT INTO changes VALUES (?, ?, ?, ?, ?)", row)

    def retitle(self, step: int, title: str) -> None:
        self._database.write("UPDATE steps SET title = ? WHERE id = ?", (_stored_title(title), step))

    def has_landed(self, token: str) -> bool:
        return bool(self._database.number("SELECT count(*) FROM steps WHERE token = ?", (token,)))

    def parts(self, step: int) -> Parts:
        read = self._database.read
        moves = read("SELECT source, target, size FROM moves WHERE step = ? ORDER BY part", (step,))
        parts = [Part({}), *(Part({}, os.fsdecode(old), os.fsdecode(new), size) for old, new, size in moves)]
        for part, path, *nodes in read(
            "SELECT part, path, before, after FROM changes WHERE step = ?", (step,)
        ):
            parts[part].deltas[os.fsdecode(path)] = Delta(*(node and decode(node) for node in nodes))
        return parts if parts[0].deltas or parts[1:] else []

    def saved_files(self) -> Iterator[tuple[int, str, Node]]:
        """Each file that a step changed, as it was before."""
        query = "SELECT step, path, before FROM changes WHERE before IS NOT NULL"
        for step, path, before in self._database.read(query):
            if (node := decode(before)).is_file:
                yield step, os.fsdecode(path), node

    def names_of(self, inodes: Collection[int]) -> list[tuple[int, str]]:
        """Where the files with these numbers were, when steps changed them."""
        return [(node.inode, key) for _, key, node in self.saved_files() if node.inode in inodes]

    def entry(self, step: int) -> StoredStep:
        """Also one that has grown to nothing, whose number a caller may have."""
        for entry in self._select("id = ?", (min(max(step, 0), 1 << 62),), "steps"):
            return entry
        raise Failed(f"There is no step {step}; it may have been pruned. `history` lists the steps.")

    def newest_first(self, after: int = 0) -> Iterator[StoredStep]:
        return self._select("id > ?", (after,))

    def calls_in_force(self) -> Iterator[list[StoredStep]]:
        """The steps of each, the oldest first. Own calls lead, so as not to undo a session beside this."""
        query = (
            "SELECT call_order, session FROM steps WHERE call_order IS NOT NULL AND NOT undone "
            "ORDER BY session = ? DESC, call_order DESC, session DESC LIMIT 1 OFFSET ?"
        )
        passed = 0
        while calls := self._database.read(query, (self._session, passed)).fetchall():
            steps = list(self._select("call_order = ? AND session = ? AND NOT undone", calls[0]))
            passed += len(steps) or 1  # Asking each row whether it is empty would slow a long history.
            if steps:
                yield steps[::-1]

    def undos_in_force(self) -> Iterator[StoredStep]:
        """A new call ends what can be redone, as in an editor. Another session's call does not."""
        last_call = f"SELECT coalesce(max(id), 0) FROM {_STEPS} WHERE kind = 'call'"
        in_force = "kind = 'undo' AND NOT undone AND id >"
        own = (self._session, self._session)
        yield from self._select(f"{in_force} ({last_call} AND session = ?) AND session = ?", own)
        yield from self._select(f"{in_force} ({last_call})", ())

    def oldest(self) -> int:
        return self._database.number(f"SELECT (SELECT id FROM {_STEPS} ORDER BY id LIMIT 1)")

    def newest(self) -> int:
        return self._database.number(f"SELECT (SELECT id FROM {_STEPS} ORDER BY id DESC LIMIT 1)")

    def last_dropped(self) -> int:
        return self._database.number("SELECT step FROM dropped")

    def last_older_than(self, moment: float) -> int:
        return self._database.number("SELECT max(id) FROM steps WHERE time < ?", (moment,))

    def drop_up_to(self, last: int) -> None:
        self._database.write("DELETE FROM steps WHERE id <= ?", (last,))
        self._database.write("UPDATE dropped SET step = ?", (last,))
        self._forget_changes(0, last)

    def _forget_changes(self, first: int, last: int) -> None:
        for table in ("changes", "moves"):
            self._database.write(f"DELETE FROM {table} WHERE step BETWEEN ? AND ?", (first, last))

    def _is_newest_and_own(self, step: int) -> bool:
        """A draft keeps its number when the transaction that gave it is rolled back."""
        return [(each.id, each.session) for each in self.newest_first(step - 1)] == [(step, self._session)]

    def _add(self, draft: DraftStep, token: str) -> int:
        step = self._database.number("SELECT max(id) FROM steps") + 1
        if draft.order is None and draft.kind in (StepKind.CALL, StepKind.INTERRUPTED):
            draft.order = step
        for flipped in draft.flips:
            self._database.write("UPDATE steps SET undone = NOT undone WHERE id = ?", (flipped,))
        title, flips = _stored_title(draft.title), " ".join(map(str, draft.flips))
        heading = (draft.kind.value, title, encodable(draft.call_id), draft.session or self._session)
        values = (step, time.time(), *heading, token, flips, draft.is_shared, draft.order, draft.since)
        self._database.write("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?)", values)
        return step

    def _select(
        self, condition: str, values: tuple[object, ...], table: str = _STEPS
    ) -> Iterator[StoredStep]:
        columns = "id, time, kind, title, undone, flips, shared, call_order, session, since"
        query = f"SELECT {columns} FROM {table} WHERE {condition} ORDER BY id DESC"
        rows = self._database.read(query, values)
        for step, moment, kind, title, undone, flips, shared, *call in rows.fetchall():
            flipped = frozenset(map(int, flips.split()))
            yield StoredStep(step, moment, StepKind(kind), title, bool(undone), flipped, bool(shared), *call)


def _stored_title(title: str) -> str:
    return encodable(clipped(title, _LONGEST_TITLE))
