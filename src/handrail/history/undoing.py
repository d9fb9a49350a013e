"""Chooses the steps to reverse, and lists them."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from handrail.core.errors import Failed, Invalid
from handrail.core.paths import shown_from
from handrail.core.ports.history import MayRead, StepKind, StepSummary
from handrail.core.wording import clipped, encodable, listed
from handrail.files.disk import look
from handrail.history import git
from handrail.history.collecting import Collector
from handrail.history.conflicts import ReversalComparison
from handrail.history.diffs import describe
from handrail.history.log import DraftStep, Log, StoredStep
from handrail.history.names import changed_names, shown
from handrail.history.nodes import Delta, Deltas, Parts
from handrail.history.obstacles import RunningCommands, refuse_obstacles
from handrail.history.reversal import PlannedReversal
from handrail.history.storage import Storage, reason
from handrail.history.tally import Tally

_SHARED = (
    "\nA scan found these changes while others could be at work, so some of theirs may have gone too. "
    "Redo brings them back."
)

_OPEN_IT = " If a folder above it cannot be entered, give that `chmod u+x`, and try again."


class Undoing:
    """An undo is a step too. It notes which steps it turned off, so reversing it turns them on again."""

    def __init__(
        self, storage: Storage, collector: Collector, guarded_under: Callable[[str], Sequence[str]]
    ) -> None:
        self._storage = storage
        self._collector = collector
        self._guarded_under = guarded_under

    def plan_undo(self, step: int | None, back_to: int | None, force: bool) -> PlannedReversal:
        if step is not None and back_to is not None:
            raise Invalid("Give step or back_to, not both.")
        with self._log() as log:
            if back_to is not None:
                return self._plan_going_back(log, back_to, force)
            if step is None:
                return self._plan_call(self._last_call(log), force, "undo")
            if (entry := log.entry(step)).undone:
                raise Failed(f"Step {entry.id} is undone already. `history` lists the steps.")
            return self._plan_call([entry], force, f"undo {step}")

    def plan_redo(self, force: bool) -> PlannedReversal:
        with self._log() as log:
            for entry in log.undos_in_force():
                return self._plan_call([entry], force, "redo")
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

    def diff_of_sessions(self, sessions: Sequence[str], may_read: MayRead) -> str:
        with self._log() as log:
            own = {entry.id: entry for entry in log.newest_first() if entry.session in sessions}
            # An undo of an own step is accounted for by that step being undone.
            kept = [each for each in own.values() if not (each.undone or each.flips & own.keys())]
            tally = self._tally(kept[::-1])
            diff = describe(self._storage.archive, tally.parts(), may_read)
            if mixed := sorted(key for key in tally.gaps() if not git.repository_of(key)):
                diff += (
                    f"Changed by others too, between these steps: {listed(list(map(shown, mixed)), 10)}.\n"
                )
            if sessions and log.last_dropped() and log.oldest() in own:
                diff += f"Not shown: the steps up to {log.last_dropped()}, which have been pruned.\n"
            return encodable(diff)

    @contextmanager
    def _log(self) -> Iterator[Log]:
        try:
            with self._storage:
                self._collector.catch_up(strict=True)
                with self._storage.archive.database:
                    yield self._storage.archive.log
        except (OSError, sqlite3.Error) as error:
            name = getattr(error, "filename", None)
            what = shown_from(self._storage.names.workspace, name) if isinstance(name, str) else "the history"
            remedy = _OPEN_IT if name and isinstance(error, PermissionError) else ""
            raise Failed(f"Nothing was changed. Cannot use {what}: {reason(error)}{remedy}") from error

    def _last_call(self, log: Log) -> list[StoredStep]:
        """Passes over steps in the /tmp of an earlier session."""
        entries = next((call for call in log.calls_in_force() if any(map(self._reachable, call))), [])
        if not entries or entries[0].session != self._storage.session:
            self._running().refuse_if_later_than(entries[0].order if entries else 0)
        if not entries:
            raise Failed("There is nothing to undo.")
        if unsure := [str(each.id) for each in entries if each.is_shared and each.kind is not StepKind.CALL]:
            raise Failed(
                f"Nothing was changed. The last call ({clipped(entries[0].title, 120)}) went on unseen, so "
                f"step {listed(unsure)} may hold your own changes too. Look at it with `history`, and undo "
                "it by number."
            )
        return entries

    def _plan_call(self, entries: list[StoredStep], force: bool, command: str) -> PlannedReversal:
        first = entries[0]
        if first.kind is not StepKind.UNDO:
            numbers = f"step{'s' * (len(entries) > 1)} {listed([str(entry.id) for entry in entries])}"
            subject = f"{numbers}: {clipped(first.title, 120)}"
            return self._plan(entries, StepKind.UNDO, f"Undo {subject}", f"Undid {subject}", force, command)
        undone = first.title.removeprefix("Undo ")
        subject = undone if undone != first.title else f"what step {first.id} undid"
        return self._plan(entries, StepKind.REDO, f"Redo {subject}", f"Redid {subject}", force, command)

    def _plan_going_back(self, log: Log, step: int, force: bool) -> PlannedReversal:
        if step != 0:
            log.entry(step)
        elif log.last_dropped():
            raise Failed(f"The first steps have been pruned. The oldest to go back to is {log.oldest()}.")
        later = list(log.newest_first(after=step))
        if not later:
            self._running().refuse_if_later_than(0)
            raise Failed(f"There is nothing to undo after step {step}.")
        where = f"step {step}" if step else "the start"
        title, summary = f"Go back to {where}", f"Went back to {where}."
        reversal = self._plan(later[::-1], StepKind.UNDO, title, summary, force, f"undo --to {step}")
        reversal.still_running = self._running().changed_by_others()
        return reversal

    def _plan(
        self, entries: list[StoredStep], kind: StepKind, title: str, summary: str, force: bool, command: str
    ) -> PlannedReversal:
        """`command` is how a person asks for the same."""
        archive = self._storage.archive
        tally = self._tally(entries)
        recorded = tally.parts()
        if kind is StepKind.REDO and recorded:
            recorded[0].deltas.update(self._pruned_objects(entries[0].flips))
        comparison = ReversalComparison(archive, recorded, tally.gaps(), is_undo=kind is StepKind.UNDO)
        if not force:
            refuse_obstacles(comparison, self._running(), command)
        flips: frozenset[int] = frozenset()
        for entry in entries:
            flips ^= entry.flips | {entry.id}

        def check() -> None:
            if any(archive.log.entry(entry.id) != entry for entry in entries):
                raise Failed("Nothing was changed. Another session has just reversed this step.")

        summary += _SHARED * any(entry.is_shared for entry in entries)
        draft = DraftStep(kind, title, flips=flips)
        return PlannedReversal(self._storage, draft, summary, comparison, check, self._guarded_under)

    def _tally(self, entries: Iterable[StoredStep]) -> Tally:
        store = self._storage.archive.store
        tally = Tally(lambda key, delta: git.only_refreshed(key, *delta, store.read))
        for entry in entries:
            tally.add(self._reachable(entry), entry.id, entry.since)
        return tally

    def _pruned_objects(self, steps: Iterable[int]) -> Deltas:
        """Their undo left git's objects in place, but nothing has kept git from removing those since."""
        archive = self._storage.archive
        return {
            key: Delta(after, None)
            for part in (part for step in steps for part in archive.log.parts(step)[:1])
            for key, (before, after) in part.deltas.items()
            if after and not before and git.object_store_of(key) and archive.store.holds(after)
            if not look(archive.names.real(key))
        }

    def _running(self) -> RunningCommands:
        return RunningCommands(self._collector.running_logs(), self._storage.session)

    def _reachable(self, entry: StoredStep) -> Parts:
        return self._storage.names.reachable(self._storage.archive.log.parts(entry.id))


def _summary(log: Log, entry: StoredStep) -> StepSummary:
    return StepSummary(*entry[:5], changed_names(log.parts(entry.id)))
