"""What each open scan has seen change, and is in no step yet. A row holds the path as it was."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing

from handrail.core.paths import within_any
from handrail.history import git, pending
from handrail.history.database import HistoryDatabase
from handrail.history.nodes import Delta, Deltas, Node, decode, encode, same
from handrail.history.pending import PendingLog
from handrail.history.scan.index import node_at


def open_scans(logs: str) -> Iterator[PendingLog]:
    """The oldest first."""
    for name in sorted(pending.log_names(logs)):
        if name.startswith(pending.SCAN) and (log := PendingLog.open(logs, name)):
            with closing(log):
                yield log


def is_in_scope(key: str, others: Sequence[str] | None) -> bool:
    return not key.startswith("/") or within_any(key, others or ())


class Noticed:
    def __init__(self, database: HistoryDatabase, log: PendingLog) -> None:
        self._database, self._log = database, log

    def add(self, key: str, before: Node | None, on_conflict: str = "IGNORE") -> None:
        values = (self._log.name, os.fsencode(key), encode(before))
        self._database.write(f"INSERT OR {on_conflict} INTO noticed VALUES (?, ?, ?)", values)

    def take(self) -> Deltas:
        """Some may have come to nothing."""
        database, deltas = self._database, Deltas()
        for path, before in database.read(
            "SELECT path, before FROM noticed WHERE scan = ?", (self._log.name,)
        ):
            delta = Delta(before and decode(before), node_at(database, key := os.fsdecode(path)))
            if not _is_one_file(*delta):
                deltas[key] = delta
        database.write("DELETE FROM noticed WHERE scan = ?", (self._log.name,))
        return deltas

    def give_way(self, step: Deltas) -> Deltas:
        """Go on from what this step leaves. Gives the scan's own changes, on which the step has built."""
        own = Deltas()
        for key, (before, after) in step.items():
            is_passed_over = git.is_lock(key) or any(node and node.rebuildable for node in (before, after))
            if is_passed_over or not is_in_scope(key, self._log.heading.scanned):
                continue
            start = self._start(key)
            # A command's step comes when it ends, so it may be older than the scan.
            if not any(same(start, node) or _is_one_file(start, node) for node in (before, after)):
                own[key] = Delta(start, before)
            self.add(key, after, "REPLACE")
        return own

    def _start(self, key: str) -> Node | None:
        query = "SELECT before FROM noticed WHERE scan = ? AND path = ?"
        for (before,) in self._database.read(query, (self._log.name, os.fsencode(key))).fetchall():
            return decode(before) if before else None
        return node_at(self._database, key)


def _is_one_file(one: Node | None, other: Node | None) -> bool:
    """Read the one time, and not the other."""
    return bool(one and other and one.is_file and one.is_unread != other.is_unread and one.seems_like(other))
