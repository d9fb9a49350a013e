"""Why a reversal is refused, and what to do about it."""

from collections.abc import Iterable

from handrail.core.errors import Failed
from handrail.core.paths import holder_in, join
from handrail.core.wording import clipped, listed
from handrail.history.conflicts import ReversalComparison
from handrail.history.names import shown
from handrail.history.pending import Heading, PendingLog
from handrail.sandbox.supervisor.saved import records


class RunningCommands:
    """What commands that still run are changing, and is no step yet."""

    def __init__(self, logs: Iterable[PendingLog], session: str) -> None:
        self._session = session
        self._keys: dict[str, Heading] = {}
        self._changing: set[Heading] = set()
        for log in logs:
            for kind, path, _ in log.records():
                if kind != records.REFUSED:
                    self._keys[path.removeprefix(join(log.heading.workspace, ""))] = log.heading
                if kind not in (records.REFUSED, records.CARRIED):
                    self._changing.add(log.heading)

    def among(self, comparison: ReversalComparison) -> list[str]:
        moving = {part.target for part in comparison.parts[1:]}
        edited = {key for part in comparison.parts for key in part.deltas}
        return [key for key in self._keys if key in edited or holder_in(moving, key)]

    def changed_by_others(self) -> list[str]:
        return [key for key, heading in self._keys.items() if heading.session != self._session]

    def refuse_if_later_than(self, order: float | None) -> None:
        for heading in self._changing:
            if heading.session != self._session and (heading.order or 0) > (order or 0):
                raise Failed(
                    f"Nothing was changed. The last call ({clipped(heading.title, 120)}) is still running in "
                    "another session. Wait for it or end it, or name an earlier step."
                )


def refuse_obstacles(comparison: ReversalComparison, running: RunningCommands, command: str) -> None:
    force = f"`handrail {command} --force`"
    obstacles = (
        (comparison.lost, "Undo has no way to bring back: {}.", f"To undo the rest, use {force}."),
        (
            {*running.among(comparison), *comparison.in_use},
            "A program that is still running is at work on: {}.",
            f"End it first, or overwrite them with {force}.",
        ),
        (
            comparison.conflicts,
            "These have changed since, and that work would be lost: {}.",
            f"Undo the later steps first (`--to STEP` takes all after one), or overwrite them with {force}.",
        ),
        (
            comparison.replaced,
            "These were moved, and have been changed or replaced since: {}.",
            f"To move them back as they are now, use {force}.",
        ),
        (
            comparison.unsaved,
            "These would be destroyed, and no copy can be kept for a redo: {}.",
            f"To do without one, use {force}.",
        ),
    )
    if found := [(cause.format(names(keys)), way) for keys, cause, way in obstacles if keys]:
        raise Failed(f"Nothing was changed. {' '.join(cause for cause, _ in found)}\n{found[0][1]}")


def names(keys: Iterable[str]) -> str:
    return listed(sorted(map(shown, keys)), 20)
