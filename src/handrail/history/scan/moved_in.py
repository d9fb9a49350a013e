"""Finds the files that a command moved in from where the scan does not reach.

They look new, but an undo that removed them would remove the only copy.
"""

from collections.abc import Callable

from handrail.files.disk import look
from handrail.files.identity import born_ns
from handrail.history.nodes import Deltas


def without_arrivals(real: Callable[[str], str], deltas: Deltas, since_ns: int) -> tuple[Deltas, list[str]]:
    """The changes that can be undone, and the files that must stay, as must the folders made for them."""
    saved = {before.inode for before, _ in deltas.values() if before and not before.is_unread}
    arrivals = [
        key
        for key, (before, after) in deltas.items()
        if not before and after and not after.is_folder and not after.is_shared and after.inode not in saved
        if (status := look(real(key))) and 0 < born_ns(real(key), status) < since_ns
    ]
    staying = set()
    for key in arrivals:
        while key in deltas and key not in staying and not deltas[key].before:
            staying.add(key)
            key = key.rpartition("/")[0]
    return {key: delta for key, delta in deltas.items() if delta.is_change and key not in staying}, arrivals
