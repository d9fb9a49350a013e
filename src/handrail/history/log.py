"""The steps, and what each one changed."""

import os
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from handrail.core.errors import Failed
from handrail.core.ports.history import StepKind
from handrail.core.wording import clipped, encodable
from handrail.history.database import HistoryDatabase
from handrail.history.nodes import Delta, Deltas, decode, encode, extend

_LONGEST_TITLE = 300
_NOT_VACATED = "(kind != 'overlap' OR EXISTS (SELECT 1 FROM changes WHERE step = id))"


class StoredStep(NamedTuple):
    id: int
    time: float
    kind: StepKind
    title: str
    undone: bool
    flips: frozenset[int]
    """The steps that an undo or a redo turned from done to undone, or back."""
    shared: bool
    """Whether another session's command ran beside it, whose changes it may therefore hold."""


@dataclass(eq=False)
class DraftStep:
    """A step that is still growing. It gets its row with its first change."""

    kind: StepKind
    title: str
    call_id: str = ""
    flips: Iterable[int] = ()
    id: int | None = None


class Log:
    def __init__(self, database: HistoryDatabase, session: str) -> None:
        self._database = database
        self._session = session

    def record(self, draft: DraftStep, deltas: Deltas, token: str = "") -> int | None:
        """Gives the step's id, for the caller to put in `draft` once the transaction has ended well.

        It is a new step if the draft's own can grow no more.
        `token` names the journal of the change, which has landed if and only if this is stored.
        """
        write = self._database.write
        step = draft.id
        if not deltas and draft.kind not in (StepKind.UNDO, StepKind.REDO):
            return step
        if step is not None and self._may_grow(step, deltas):
            write("UPDATE steps SET token = ? WHERE id = ?", (token, step))
            deltas = self._merged(step, deltas)
        else:
            step = self._add(draft, token)
        for key, (before, after) in deltas.items():
            row = (step, os.fsencode(key), encode(before), encode(after))
            write("INSERT INTO changes VALUES (?, ?, ?, ?)", row)
        return step

    def has_landed(self, token: str) -> bool:
        return bool(self._database.number("SELECT count(*) FROM steps WHERE token = ?", (token,)))

    def overlaps_since(self, moment: float) -> list[int]:
        query = f"SELECT id FROM steps WHERE kind = 'overlap' AND time >= ? AND {_NOT_VACATED}"
        return [step for (step,) in self._database.read(query, (moment,))]

    def assign(self, step: int, draft: DraftStep) -> None:
        """Make it one of this session's, as if `draft` had recorded it."""
        statement = "UPDATE steps SET kind = ?, title = ?, call_id = ?, session = ? WHERE id = ?"
        self._database.write(statement, (*self._heading(draft), step))

    def vacate(self, step: int) -> None:
        """Its changes have joined another step. A hidden row stays, since a missing one means pruning."""
        self._database.write("UPDATE steps SET kind = 'overlap' WHERE id = ?", (step,))
        self._database.write("DELETE FROM changes WHERE step = ?", (step,))

    def mark_shared(self, step: int) -> None:
        self._database.write("UPDATE steps SET shared = 1 WHERE id = ?", (step,))

    def deltas(self, step: int) -> Deltas:
        rows = self._database.read("SELECT path, before, after FROM changes WHERE step = ?", (step,))
        return {os.fsdecode(row[0]): _delta(row[1], row[2]) for row in rows}

    def entry(self, step: int) -> StoredStep:
        for entry in self._select("id = ?", (min(max(step, 0), 1 << 62),)):
            return entry
        raise Failed(f"There is no step {step}; it may have been pruned. `history` lists the steps.")

    def newest_first(self, after: int = 0) -> Iterator[StoredStep]:
        return self._select("id > ?", (after,))

    def calls_in_force(self) -> Iterator[StoredStep]:
        """This session's own come first, so that it does not undo another that works beside it."""
        in_force = "kind = 'call' AND NOT undone"
        yield from self._select(f"{in_force} AND session = ?", (self._session,))
        yield from self._select(f"{in_force} AND session != ?", (self._session,))

    def undos_in_force(self) -> Iterator[StoredStep]:
        """A new call ends what can be redone, as in an editor. Another session's call does not."""
        last_call = "SELECT coalesce(max(id), 0) FROM steps WHERE kind = 'call'"
        in_force = "kind = 'undo' AND NOT undone AND id >"
        own = (self._session, self._session)
        yield from self._select(f"{in_force} ({last_call} AND session = ?) AND session = ?", own)
        yield from self._select(f"{in_force} ({last_call})", ())

    def span(self) -> tuple[int, int]:
        number = self._database.number
        return number("SELECT min(id) FROM steps"), number("SELECT max(id) FROM steps")

    def last_older_than(self, moment: float) -> int:
        return self._database.number("SELECT max(id) FROM steps WHERE time < ?", (moment,))

    def drop(self, first: int, last: int) -> None:
        self._database.write("DELETE FROM steps WHERE id BETWEEN ? AND ?", (first, last))
        self._database.write("DELETE FROM changes WHERE step BETWEEN ? AND ?", (first, last))

    def _heading(self, draft: DraftStep) -> tuple[str, str, str, str]:
        title = encodable(clipped(draft.title, _LONGEST_TITLE))
        return draft.kind.value, title, encodable(draft.call_id), self._session

    def _may_grow(self, step: int, deltas: Deltas) -> bool:
        """Not past a later step's change to the same path, which undoing this one would then revert too."""
        if not any(not entry.undone for entry in self._select("id = ?", (step,))):
            return False
        later = self._database.read("SELECT path FROM changes WHERE step > ?", (step,)).fetchall()
        return not any(os.fsdecode(path) in deltas for (path,) in later)

    def _add(self, draft: DraftStep, token: str) -> int:
        values = (time.time(), *self._heading(draft), token, " ".join(map(str, draft.flips)))
        for flipped in draft.flips:
            self._database.write("UPDATE steps SET undone = NOT undone WHERE id = ?", (flipped,))
        statement = "INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, 0, 0)"
        return self._database.write(statement, values).lastrowid or 0

    def _merged(self, step: int, later: Deltas) -> Deltas:
        """Take the step's rows for these paths out, and give what is to stand in their place."""
        merged: Deltas = {}
        for key in later:
            where = (step, os.fsencode(key))
            query = "SELECT before, after FROM changes WHERE step = ? AND path = ?"
            if row := self._database.read(query, where).fetchone():
                merged[key] = _delta(*row)
                self._database.write("DELETE FROM changes WHERE step = ? AND path = ?", where)
        extend(merged, later.items())
        return merged

    def _select(self, condition: str, values: tuple[object, ...]) -> Iterator[StoredStep]:
        columns = "id, time, kind, title, undone, flips, shared"
        query = f"SELECT {columns} FROM steps WHERE {condition} AND {_NOT_VACATED} ORDER BY id DESC"
        for step, moment, kind, title, undone, flips, shared in self._database.read(query, values).fetchall():
            flipped = frozenset(map(int, flips.split()))
            yield StoredStep(step, moment, StepKind(kind), title, bool(undone), flipped, bool(shared))


def _delta(before: bytes | None, after: bytes | None) -> Delta:
    return Delta(decode(before) if before else None, decode(after) if after else None)
