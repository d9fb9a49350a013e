"""Keeps the index current, and hands what has changed to every call and job that is being scanned."""

from collections.abc import Sequence
from contextlib import suppress

from handrail.core.paths import holder_in
from handrail.core.wording import listed, visible
from handrail.files.disk import look
from handrail.files.walk import pass_over, walk
from handrail.files.watcher import WorkspaceFeed
from handrail.history.archive import Archive
from handrail.history.churn import is_cache
from handrail.history.nodes import Node, Parts, unmoved
from handrail.history.pending import PendingLog
from handrail.history.scan.index import Index, node_at
from handrail.history.scan.moved_in import without_arrivals
from handrail.history.scan.noticed import Noticed, is_in_scope, open_scans
from handrail.history.scan.scan import UNLISTED, Scan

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
        return [key for key in self._index.unsaved() if is_in_scope(key, others)]

    def overlaps(self, log: PendingLog) -> bool:
        """Whether another session's scan has been open meanwhile."""
        session, steps = log.heading.session, self._archive.log.newest_first(log.heading.since)
        still_open = [other.heading.session for other in open_scans(self._logs)]
        return any(
            other != session for other in (*still_open, *(step.session for step in steps if step.is_shared))
        )

    def take(self, log: PendingLog) -> tuple[Parts, list[str]]:
        """What has changed since the log began and is in no other step, with remarks."""
        archive = self._archive
        others = (archive.log.parts(step.id) for step in archive.log.newest_first(log.heading.since))
        moved = {key for parts in others for part in parts[1:] for key in (part.source, part.target)}
        noticed = Noticed(archive.database, log).take()
        own = {key: delta for key, delta in noticed.items() if not holder_in(moved, key)}
        deltas, arrivals = without_arrivals(archive.names.real, own, log.status.st_ctime_ns)
        remark = visible(f"Undo will leave what was moved in from out of its sight: {listed(arrivals, 5)}.")
        return unmoved(deltas), [remark] if arrivals else []

    def _run(self, scan: Scan, seconds: float | None = None, watched: bool = False) -> bool:
        with self._archive.database:
            finished = scan.run(seconds)
            for log in open_scans(self._logs):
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
            is_churn = is_cache(key, before or node_at(self._archive.database, key))
            if is_in_scope(key, log.heading.scanned) and not is_churn:
                Noticed(self._archive.database, log).add(key, before)


def _was_touched(folder: str, since_ns: int) -> bool:
    """Stands in for the watcher, where it could not say what happened in a folder that is not indexed."""
    if (found := look(folder)) and found.st_ctime_ns >= since_ns:
        return True
    for listing in walk(folder, on_error=pass_over, limit=_MOST_ENTRIES_TRIED):
        with suppress(OSError):
            if any(status.st_ctime_ns >= since_ns for status in listing.statuses().values()):
                return True
    return False
