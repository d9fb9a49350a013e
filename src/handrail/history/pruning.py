"""Keeps the store within its limits, and gives up first what will be missed least."""

import os
import time
from contextlib import suppress

from handrail.core.wording import listed, size, visible
from handrail.history import pending
from handrail.history.archive import Archive
from handrail.history.churn import rebuildable_top
from handrail.history.names import shown
from handrail.history.store import INLINE_BYTES

_PRUNE_TO = 0.9
_DAY = 86_400
_ONLY_FOR_DIFFS, _REBUILDABLE, _LARGE, _NEEDED = range(4)


def prune(archive: Archive, logs: str) -> str | None:
    """Says what can no longer be undone. What the newest step saved of a person's files always stays."""
    store, most = archive.store, archive.settings.max_bytes
    _expire(archive, logs)
    dropped: list[str] = []
    if (used := store.used_bytes()) > most:
        store.drop_unused()
        dropped = _drop_contents(archive, store.used_bytes() - int(most * _PRUNE_TO))
        dropped += _drop_steps(archive, int(most * _PRUNE_TO))
        _give_space_back(archive)
        used = store.used_bytes()
    # Other sessions add too, and rows take room as well, so measure well before the limit.
    store.added_bytes, store.measure_after = 0, max(min(most - used, most // 16) // 2, most // 256)
    if not dropped:
        return None
    return visible(
        f"To keep within history.max_bytes ({size(most)}), undo has dropped {'; and '.join(dropped)}."
    )


def _expire(archive: Archive, logs: str) -> None:
    """A day's worth of steps at a time."""
    log, cutoff = archive.log, time.time() - archive.settings.keep_days * _DAY
    if log.oldest() < log.newest() and log.entry(log.oldest()).time < cutoff - _DAY:
        with archive.database:
            log.drop_up_to(min(log.last_older_than(cutoff), log.newest() - 1))
        archive.store.drop_unused()
        _give_space_back(archive)
    for used_at, _, path in pending.spares(logs):
        if used_at < (time.time() - _DAY) * 1e9:
            with suppress(OSError):
                os.unlink(path)


def _drop_contents(archive: Archive, excess: int) -> list[str]:
    sizes, newest = archive.store.droppable(), archive.log.newest()
    worth = dict.fromkeys(sizes, (_ONLY_FOR_DIFFS, 0, ""))
    for step, key, node in archive.log.saved_files() if excess > 0 else ():
        if node.content in sizes:
            is_large = sizes[node.content] > INLINE_BYTES and step != newest
            top = rebuildable_top(key, node)
            claim = (_REBUILDABLE, step, f"{top}/") if top else (_LARGE if is_large else _NEEDED, step, key)
            worth[node.content] = max(worth[node.content], claim)
    going: list[bytes] = []
    last = (_NEEDED, 0, "")
    for digest in sorted(worth, key=worth.__getitem__):
        # Half of a rebuildable folder is of no use.
        if worth[digest][0] == _NEEDED or (excess <= 0 and (worth[digest] != last or not last[2])):
            break
        going.append(digest)
        excess, last = excess - sizes[digest], worth[digest]
    archive.store.drop(going)
    missed = dict.fromkeys(
        f"{shown(key)} (step {step})" for _, step, key in map(worth.__getitem__, going) if key
    )
    return [f"the old content of {listed(list(missed), 5)}"] if missed else []


def _drop_steps(archive: Archive, most: int) -> list[str]:
    log, first = archive.log, archive.log.oldest()
    while archive.store.used_bytes() > most and (oldest := log.oldest()) < log.newest():
        with archive.database:
            log.drop_up_to(oldest + (log.newest() - oldest) // 8)
        archive.store.drop_unused()
    return [f"the steps before {log.oldest()}"] if log.oldest() > first else []


def _give_space_back(archive: Archive) -> None:
    number = archive.database.number
    if number("PRAGMA freelist_count") * number("PRAGMA page_size") > archive.settings.max_bytes // 16:
        archive.database.read("VACUUM")
    archive.database.read("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
