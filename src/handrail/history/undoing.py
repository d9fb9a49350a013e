"""Chooses the steps to reverse, and lists them."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice

from handrail.core.errors import Failed, Invalid
from handrail.core.paths import shown_from
from handrail.core.ports.history import DELIBERATE_KINDS, MayRead, StepKind, StepSummary
from handrail.core.wording import clipped, listed
from handrail.history import git
from handrail.history.conflicts import ReversalComparison
from handrail.history.diffs import describe
from handrail.history.log import DraftStep, Log, StoredStep
from handrail.history.names import changed_names, shown
from handrail.history.nodes import Deltas, extend, same
from handrail.history.reversal import PlannedReversal
from handrail.history.storage import Storage, reason

_SHARED = (
    "\nAnother session ran a command at the same time, so some of its changes may have gone too. "
    "Redo brings them back."
)


class Undoing:
    """An undo is a step too. It notes which steps it turned off, so reversing it turns them on again."""

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def plan_undo(self, step: int | None, back_to: int | None, force: bool) -> PlannedReversal:
        if step is not None and back_to is not None:
            raise Invalid("Give step or back_to, not both.")
        with self._log() as log:
            if back_to is not None:
                return self._plan_going_back(log, back_to, force)
            entry = self._first_reachable(log.calls_in_force()) if step is None else log.entry(step)
            if entry is None:
                raise Failed("There is nothing to undo.")
            if entry.undone:
                raise Failed(f"Step {entry.id} is undone already. `history` lists the steps.")
            return self._plan_one(entry, force, "undo" if step is None else f"undo {step}")

    def plan_redo(self, force: bool) -> PlannedReversal:
        with self._log() as log:
            if entry := self._first_reachable(log.undos_in_force()):
                return self._plan_one(entry, force, "redo")
        raise Failed("There is nothing to redo: nothing has been undone since the last change.")

    def steps(self, limit: int) -> list[StepSummary]:
        with self._log() as log:
            return [_summary(log, entry) for entry in islice(log.newest_first(), limit)]

    def step(self, step: int) -> StepSummary:
        with self._log() as log:
            return _summary(log, log.entry(step))

    def diff(self, step: int, may_read: MayRead) -> str:
        with self._log() as log:
            return describe(self._storage.archive, self._reachable(log.entry(step)), may_read)

    @contextmanager
    def _log(self) -> Iterator[Log]:
        try:
            with self._storage, self._storage.archive.database:
                yield self._storage.archive.log
        except (OSError, sqlite3.Error) as error:
            name = getattr(error, "filename", None)
            what = shown_from(self._storage.names.workspace, name) if isinstance(name, str) else "the history"
            raise Failed(f"Nothing was changed. Cannot use {what}: {reason(error)}") from error

    def _plan_one(self, entry: StoredStep, force: bool, command: str) -> PlannedReversal:
        if entry.kind is not StepKind.UNDO:
            subject = f"step {entry.id}: {clipped(entry.title, 120)}"
            summary = f"Undid {subject}{_SHARED * entry.shared}"
            return self._plan([entry], StepKind.UNDO, f"Undo {subject}", summary, force, command)
        undone = entry.title.removeprefix("Undo ")
        subject = undone if undone != entry.title else f"what step {entry.id} undid"
        return self._plan([entry], StepKind.REDO, f"Redo {subject}", f"Redid {subject}", force, command)

    def _plan_going_back(self, log: Log, step: int, force: bool) -> PlannedReversal:
        if step != 0:
            log.entry(step)
        elif log.span()[0] > 1:
            oldest = min((entry.id for entry in log.newest_first()), default=None)
            advice = f" The oldest to go back to is {oldest}." if oldest else ""
            raise Failed(f"The first steps have been pruned.{advice}")
        later = [entry for entry in log.newest_first(after=step) if entry.kind in DELIBERATE_KINDS]
        if not later:
            raise Failed(f"There is nothing to undo after step {step}.")
        where = f"step {step}" if step else "the start"
        title, summary = f"Go back to {where}", f"Went back to {where}."
        return self._plan(later[::-1], StepKind.UNDO, title, summary, force, f"undo --to {step}")

    def _plan(
        self, entries: list[StoredStep], kind: StepKind, title: str, summary: str, force: bool, command: str
    ) -> PlannedReversal:
        """`command` is how a person asks for the same."""
        archive = self._storage.archive
        recorded, gaps = self._combined(entries)
        comparison = ReversalComparison(archive, recorded, gaps, is_undo=kind is StepKind.UNDO)
        if comparison.conflicts and not force:
            names = listed(sorted(map(shown, comparison.conflicts)), 20)
            raise Failed(
                f"Nothing was changed. These have changed since, and that work would be lost: {names}.\n"
                f"Undo the later steps first, or overwrite them with `handrail {command} --force`."
            )
        flips: frozenset[int] = frozenset()
        for entry in entries:
            flips ^= entry.flips | {entry.id}

        def check() -> None:
            if any(archive.log.entry(entry.id) != entry for entry in entries):
                raise Failed("Nothing was changed. Another session has just reversed this step.")

        return PlannedReversal(self._storage, DraftStep(kind, title, flips=flips), summary, comparison, check)

    def _first_reachable(self, entries: Iterable[StoredStep]) -> StoredStep | None:
        """Passes over steps in the /tmp of an earlier session, and those that came to nothing."""
        return next((entry for entry in entries if entry.flips or self._reachable(entry)), None)

    def _reachable(self, entry: StoredStep) -> Deltas:
        deltas = self._storage.archive.log.deltas(entry.id)
        return {key: delta for key, delta in deltas.items() if self._storage.names.is_reachable(key)}

    def _combined(self, entries: list[StoredStep]) -> tuple[Deltas, set[str]]:
        """The sum of steps, the oldest first, and the paths that someone changed between two of them."""
        total: Deltas = {}
        gaps = set()
        read = self._storage.archive.store.read
        for deltas in map(self._reachable, entries):
            for key in deltas.keys() & total.keys():
                left, found = total[key].after, deltas[key].before
                if not (same(left, found) or git.only_refreshed(key, left, found, read)):
                    gaps.add(key)
            extend(total, deltas.items())
        return total, gaps


def _summary(log: Log, entry: StoredStep) -> StepSummary:
    return StepSummary(*entry[:5], changed_names(log.deltas(entry.id)))
