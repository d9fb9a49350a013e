"""Joins the steps in which a command's changes were recorded while other sessions worked."""

from collections.abc import Collection

from handrail.history.log import DraftStep, Log
from handrail.history.nodes import Deltas, extend, same


def gather(log: Log, command: DraftStep, parts: Collection[int]) -> dict[int, Deltas]:
    """Gives the steps that the command consists of afterwards, the oldest first.

    The changes to a path must stay in the order in which they happened, or undoing one would revert
    another. So a part keeps its place if a step that does not join has changed one of its paths since.
    """
    joined: Deltas = {}
    apart: dict[int, Deltas] = {}
    changed_since: set[str] = set()
    for entry in log.newest_first(after=min(parts) - 1):
        deltas = log.deltas(entry.id)
        is_part = entry.id in parts
        if is_part and not entry.undone and changed_since.isdisjoint(deltas) and _lead_to(deltas, joined):
            extend(deltas, joined.items())
            joined = deltas
            log.vacate(entry.id)
            continue
        changed_since.update(deltas)
        if is_part:
            log.assign(entry.id, command)
            apart[entry.id] = deltas
    if step := log.record(DraftStep(command.kind, command.title, command.call_id), joined):
        apart[step] = joined
    return dict(sorted(apart.items()))


def _lead_to(earlier: Deltas, later: Deltas) -> bool:
    return all(same(earlier[key].after, later[key].before) for key in earlier.keys() & later.keys())
