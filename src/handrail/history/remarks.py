"""Says what could not be saved."""

import errno
import os
from collections.abc import Container, Mapping

from handrail.core.outline import is_in_cache
from handrail.core.wording import listed, on_one_line, size
from handrail.history.archive import Archive
from handrail.history.churn import is_cache, rebuildable_top
from handrail.history.names import shown
from handrail.history.nodes import Parts


def remarks_on(
    archive: Archive, parts: Parts, refused: Mapping[str, int], carried: Container[str] = ()
) -> list[str]:
    """What a job has `carried` from an earlier step was saved there, or was remarked on."""
    lost: set[str] = set()
    rebuildable: set[str] = set()
    for part in parts:
        for key, delta in part.deltas.items():
            if (node := archive.loss_in(delta)) and not is_cache(key, node) and key not in carried:
                top = rebuildable_top(key, node)
                (rebuildable if top else lost).add(f"{shown(top)}/" if top else shown(key))
    rebuildable = {name for name in rebuildable if not is_in_cache(name)}
    remarks = [_refusal(archive, refused, number) for number in sorted(set(refused.values()))]
    if lost:
        remarks.append(f"Changed without a saved copy, so undo cannot bring back: {_names(lost)}.")
    if rebuildable:
        remarks.append(f"Not saved for undo, since a tool can rebuild it: {_names(rebuildable)}.")
    return remarks


def _refusal(archive: Archive, refused: Mapping[str, int], number: int) -> str:
    causes = {
        errno.EFBIG: f"one step may hold {size(archive.settings.max_bytes)} (history.max_bytes)",
        errno.ENOSPC: "the disk of Handrail's state is too full",
        errno.EACCES: "it cannot be read",
    }
    names = _names({key for key, met in refused.items() if met == number})
    return (
        f"The sandbox refused to change {names}, because undo could not save it first: "
        f"{causes.get(number) or os.strerror(number)}. To go on without undo, run it again with "
        'escalate={"no_undo": true}, or use `handrail exec --no-undo`.'
    )


def _names(names: set[str]) -> str:
    return on_one_line(listed(sorted(names), 5))
