"""Keeps the index current, and hands what has changed to every call and job that is being scanned."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress

from handrail.core.paths import holder_in, within_any
from handrail.core.wording import listed, visible
from handrail.files.disk import look
from handrail.files.walk import pass_over, walk
from handrail.files.watcher import WorkspaceFeed
from handrail.history import pending
from handrail.history.archive import Archive
from handrail.history.churn import is_cache
from handrail.history.nodes import Delta, Deltas, Node, Part, decode, encode, same, unmoved
from handrail.history.pending import PendingLog
from handrail.history.replay import Found
from handrail.history.scan.index import Index
from handrail.history.scan.moved_in import without_arrivals
from handrail.history.scan.scan import UNLISTED, Scan
from handrail.history.tally import Tally, combined

_MOST_ENTRIES_TRIED = 20_000
_AS_IT_WAS = b"as it was"


class Scanner:
    """The caller holds the workspace's lock."""

    def __init__(self, archive: Archive, feed: WorkspaceFeed, logs: str) -> None:
        self._archive = archive
        self._feed = feed
        self._logs = logs
        self._index = Index(archive.database)
        self._first: Scan | None = None
        self._has_lost_news = False
        self.is_surveyed = False
        """Whether this session has looked at the whole workspace."""

    def is_new(self) -> bool:
        return self._index.is_empty()

    def survey(self, seconds: float) -> tuple[int, int]:
        """Go on with the first look for a while. Gives the files that were read, and the total so far."""
        if not self._first:
            self._feed.drain()
            self._first = Scan(self._archive, self._index)
            self._first.add(None)
        self.is_surveyed = self._run(scan := self._first, seconds)
        return scan.done, scan.done + scan.waiting

    def update(self, others: Sequence[str]) -> None:
        keys = self._feed.drain()
        scan = Scan(self._archive, self._index)
        scan.add(
            None
            if keys is None or self._has_lost_news
            else keys.union(self._index.changed_links(self._archive.names.real))
        )
        scan.add_outside(others)
        self._has_lost_news = True
        self._run(scan)
        # Any name may have been a hard link for a while. Only a small workspace can afford to check.
        if keys and scan.saw_names_change and self._index.is_small():
            scan.add(None)
            self._run(scan, watched=True)
        self._has_lost_news = False

    def uncovered(self, others: Sequence[str]) -> list[str]:
        return [key for key in self._index.unsaved() if _is_in_scope(key, others)]

    def overlaps(self, log: PendingLog) -> bool:
        """Whether another session's scan has been open meanwhile."""
        session, steps = log.heading.session, self._archive.log.newest_first(log.heading.since)
        still_open = [other.heading.session for other in self._open_scans()]
        return any(
            other != session for other in (*still_open, *(step.session for step in steps if step.is_shared))
        )

    def take(self, log: PendingLog) -> tuple[Found, list[str]]:
        """What has changed since the log began and is in no other step, with remarks."""
        database = self._archive.database
        deltas: Deltas = {}
        for path, before in database.read("SELECT path, before FROM noticed WHERE scan = ?", (log.name,)):
            row = self._index.get(key := os.fsdecode(path))
            if (delta := Delta(before and decode(before), row and row.node)).is_change:
                deltas[key] = delta
        database.write("DELETE FROM noticed WHERE scan = ?", (log.name,))
        found = self._less_other_steps(deltas, log.heading.since)
        if not found.parts:
            return found, []
        deltas, arrivals = without_arrivals(
            self._archive.names.real, found.parts[0].deltas, log.status.st_ctime_ns
        )
        found.parts = unmoved(deltas)
        remark = visible(f"Undo will leave what was moved in from out of its sight: {listed(arrivals, 5)}.")
        return found, [remark] if arrivals else []

    def _less_other_steps(self, deltas: Deltas, since: int) -> Found:
        log, found = self._archive.log, Found()
        steps = [(step.is_shared, log.parts(step.id)) for step in log.newest_first(since)][::-1]
        tally = Tally.of(parts for _, parts in steps)
        theirs, gaps = tally.parts() or [Part({})], tally.gaps()
        # Other scans may be out of order. Where that shows, only the steps that are exact count.
        for part in combined(*(parts for is_shared, parts in steps if not is_shared))[:1]:
            theirs[0].deltas.update({key: part.deltas[key] for key in gaps & part.deltas.keys()})
        moved = {key for part in theirs[1:] for key in (part.source, part.target)}
        own: Deltas = {}
        for key, delta in deltas.items():
            if not (other := theirs[0].deltas.get(key)):
                own |= {} if holder_in(moved, key) else {key: delta}
                continue
            first, last = Delta(delta.before, other.before), Delta(other.after, delta.after)
            if not same(*last):
                own[key] = last
            if not same(*first):
                (found.earlier if key in own else own)[key] = first
        found.parts = unmoved(own)
        return found

    def _run(self, scan: Scan, seconds: float | None = None, watched: bool = False) -> bool:
        with self._archive.database:
            finished = scan.run(seconds)
            for log in self._open_scans():
                self._hand_over(scan, log, watched)
        return finished

    def _hand_over(self, scan: Scan, log: PendingLog, watched: bool) -> None:
        real, since = self._archive.names.real, log.status.st_ctime_ns
        passed_over = [key for key in scan.passed_over if not watched and _was_touched(real(key), since)]
        befores: dict[str, Node | None] = {}
        for key in (*scan.touched, *passed_over):
            if (row := self._index.get(key)) and row.node.content == UNLISTED:
                befores[key] = row.node._replace(content=_AS_IT_WAS)
        for key, before in (befores | scan.befores).items():
            row = self._index.get(key)
            if _is_in_scope(key, log.heading.scanned or ()) and not is_cache(
                key, before or (row and row.node)
            ):
                values = (log.name, os.fsencode(key), encode(before))
                self._archive.database.write("INSERT OR IGNORE INTO noticed VALUES (?, ?, ?)", values)

    def _open_scans(self) -> Iterator[PendingLog]:
        for name in pending.log_names(self._logs):
            if name.startswith(pending.SCAN) and (log := PendingLog.open(self._logs, name)):
                with closing(log):
                    yield log


def _is_in_scope(key: str, others: Sequence[str]) -> bool:
    return not key.startswith("/") or within_any(key, others)


def _was_touched(folder: str, since_ns: int) -> bool:
    """Stands in for the watcher, where it could not say what happened in a folder that is not indexed."""
    if (found := look(folder)) and found.st_ctime_ns >= since_ns:
        return True
    for listing in walk(folder, on_error=pass_over, limit=_MOST_ENTRIES_TRIED):
        with suppress(OSError):
            if any(status.st_ctime_ns >= since_ns for status in listing.statuses().values()):
                return True
    return False
