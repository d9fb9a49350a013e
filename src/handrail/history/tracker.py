"""Follows the workspace from call to call, and decides whose step each change belongs to."""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress

from handrail.core.events import Notify
from handrail.core.paths import join
from handrail.core.ports.history import StepKind
from handrail.files.watcher import WorkspaceFeed
from handrail.history import git
from handrail.history.archive import Archive
from handrail.history.gathering import gather
from handrail.history.index import Cover
from handrail.history.log import DraftStep
from handrail.history.nodes import Deltas, extend
from handrail.history.presence import Presence
from handrail.history.scan.coverage import was_touched
from handrail.history.scan.moved_in import without_arrivals
from handrail.history.scan.scan import Scan
from handrail.history.store import INLINE_BYTES

_QUICK_PATHS = 24
_FEW_ENTRIES = 200


class Checkpoint(DraftStep):
    """A step that is open while a command runs."""

    def __init__(self, title: str, call_id: str) -> None:
        super().__init__(StepKind.CALL, title, call_id)
        self.began = time.time()
        self.depth = 1
        self.deltas: Deltas = {}
        self.uncovered: dict[str, int] = {}
        self.met_others = False
        self.parts: set[int] = set()
        """Its steps. There are several only if another session changed one of its files meanwhile."""

    def grow(self, step: int | None, deltas: Deltas) -> None:
        """Take note of changes that have been recorded."""
        self.id = step
        self.parts.update([step] if step else [])
        extend(self.deltas, deltas.items())


class Tracker:
    """The caller holds the workspace's lock."""

    def __init__(self, archive: Archive, feed: WorkspaceFeed, presence: Presence, notify: Notify) -> None:
        self._archive = archive
        self._feed = feed
        self._presence = presence
        self._notify = notify
        self._waiting: set[str] | None = set()
        self._interrupted: DraftStep | None = None
        self.checkpoint: Checkpoint | None = None
        self.is_surveyed = False
        """Whether this session has looked at the whole workspace."""
        archive.index.count()

    def is_behind(self) -> bool:
        """Whether catching up would take more than a moment."""
        pending = self._feed.pending()
        if pending is None or self._waiting is None or pending + len(self._waiting) > _QUICK_PATHS:
            return True
        if pending:
            self._waiting = self._take()
        return self._waiting is None or any(map(self._is_heavy, self._waiting))

    def is_busy(self) -> bool:
        """Whether changes are now owed to some command's step."""
        return bool(self.checkpoint or self._presence.last_title())

    def was_interrupted(self) -> bool:
        return not self.checkpoint and self.is_busy() and not self._presence.others_running()

    def survey(self) -> Scan:
        """The scan of everything that a session starts with."""
        self._take()
        scan = Scan(self._archive, by_agent=False)
        scan.add(None)
        return scan

    def run_slice(self, scan: Scan, seconds: float) -> bool:
        draft = self._owner(jobs_running=False)
        finished = self._run(scan, draft, seconds)
        if finished:
            self.is_surveyed = True
            self._forget_interruption()
        return finished

    def catch_up(self, jobs_running: bool) -> None:
        """Take in what has changed. With no command or job to own it, it is a person's and makes no step."""
        keys = self._take()
        if keys is None or keys:
            owner = self._owner(jobs_running)
            scan = Scan(self._archive, by_agent=self.checkpoint is not None or jobs_running)
            scan.add(keys)
            self._run(scan, owner)
            if keys and self._may_have_used_a_link(scan):
                scan.add(None)
                # The watcher has told what happened in ignored folders, which may be huge.
                self._run(scan, owner, covered_only=True)
        if self.is_surveyed and not self.checkpoint:
            self._forget_interruption()

    def absorb(self, keys: Iterable[str]) -> None:
        """Take in changes that have been recorded already, within the caller's transaction."""
        scan = Scan(self._archive, by_agent=True)
        scan.add(key for key in keys if not key.startswith("/"))
        scan.run()

    def begin(self, title: str, call_id: str, jobs_running: bool) -> Checkpoint:
        self.catch_up(jobs_running)
        if self.checkpoint:
            self.checkpoint.depth += 1
            return self.checkpoint
        checkpoint = Checkpoint(title, call_id)
        checkpoint.met_others = bool(self._presence.last_title())
        self._presence.enter(title)
        self.checkpoint = checkpoint
        return checkpoint

    def finish(self, checkpoint: Checkpoint) -> None:
        self.catch_up(jobs_running=False)
        self._gather(checkpoint)
        is_last = checkpoint.depth == 1
        if is_last:
            self._presence.leave()
        is_alone = is_last and not self._presence.others_running()
        checkpoint.met_others |= is_last and not is_alone
        if checkpoint.met_others:
            with self._archive.database:
                for step in checkpoint.parts:
                    self._archive.log.mark_shared(step)
        self.release(checkpoint)
        if is_alone:
            # The step is safe. A title left behind costs no more than a needless step later.
            with suppress(OSError):
                self._presence.clear()

    def release(self, checkpoint: Checkpoint) -> None:
        """Without `finish`, the title stays, and the next catch-up records the command as interrupted."""
        checkpoint.depth -= 1
        if not checkpoint.depth:
            self.checkpoint = None
            self._presence.leave()

    def _gather(self, checkpoint: Checkpoint) -> None:
        log = self._archive.log
        overlaps = log.overlaps_since(checkpoint.began)
        if not overlaps and len(checkpoint.parts) < 2:
            return
        with self._archive.database:
            steps = gather(log, checkpoint, checkpoint.parts.union(overlaps))
        checkpoint.met_others |= bool(overlaps)
        checkpoint.id, checkpoint.parts = max(steps, default=None), set(steps)
        checkpoint.deltas = {key: delta for deltas in steps.values() for key, delta in deltas.items()}

    def _run(
        self, scan: Scan, draft: DraftStep | None, seconds: float | None = None, *, covered_only: bool = False
    ) -> bool:
        try:
            with self._archive.database:
                finished = scan.run(seconds)
                if self.checkpoint and not covered_only:
                    self._note_uncovered(self.checkpoint, scan)
                deltas = self._without_churn(scan.deltas) if draft else {}
                step = self._archive.log.record(draft, deltas) if draft else None
        except BaseException:
            self._waiting = None
            raise
        if self.checkpoint:
            self.checkpoint.grow(step, deltas)
        elif draft:
            draft.id = step
        return finished

    def _owner(self, jobs_running: bool) -> DraftStep | None:
        if self.checkpoint:
            return self.checkpoint
        if title := self._presence.last_title():
            if self._presence.others_running():
                return DraftStep(StepKind.OVERLAP, title)
            self._interrupted = self._interrupted or DraftStep(StepKind.INTERRUPTED, title)
            return self._interrupted
        return DraftStep(StepKind.JOB, "Changes while a job ran") if jobs_running else None

    def _forget_interruption(self) -> None:
        if self._interrupted and (step := self._interrupted.id):
            self._notify(
                f"The end of an earlier command ({self._interrupted.title}) was not recorded. "
                f"What has changed since it began is step {step}, which is undone only when named."
            )
        self._interrupted = None
        if self._presence.last_title() and not self._presence.others_running():
            self._presence.clear()

    def _take(self) -> set[str] | None:
        drained, waiting, self._waiting = self._feed.drain(), self._waiting, set()
        if drained is None or waiting is None:
            return None
        return drained.union(waiting, self._archive.linked_and_changed())

    def _is_heavy(self, key: str) -> bool:
        try:
            status = os.lstat(join(self._archive.workspace, key))
        except OSError:
            row = self._archive.index.get(key)
            return row is not None and row.node.is_folder
        return stat.S_ISDIR(status.st_mode) or status.st_size > INLINE_BYTES or git.is_index(key)

    def _may_have_used_a_link(self, scan: Scan) -> bool:
        """Any name may have been a hard link for a while. Only a small workspace can afford to check."""
        query = f"SELECT count(*) FROM (SELECT 1 FROM files LIMIT {_FEW_ENTRIES})"
        return scan.saw_names_change and self._archive.database.number(query) < _FEW_ENTRIES

    def _note_uncovered(self, checkpoint: Checkpoint, scan: Scan) -> None:
        if not (scan.uncovered or scan.ignored_folders):
            return
        workspace, since = self._archive.workspace, self._presence.entered_at()
        touched = [key for key in scan.ignored_folders if was_touched(join(workspace, key), since)]
        if found := scan.uncovered | {f"{key}/": Cover.IGNORED for key in touched}:
            scan.deltas, arrivals = without_arrivals(workspace, scan.deltas, since, scan.known_inodes)
            checkpoint.uncovered |= found | dict.fromkeys(arrivals, Cover.ARRIVED)

    def _without_churn(self, deltas: Deltas) -> Deltas:
        read = self._archive.store.read
        kept = {key: delta for key, delta in deltas.items() if not git.only_refreshed(key, *delta, read)}
        only_adds_objects = all(not delta.before and git.object_store_of(key) for key, delta in kept.items())
        return {} if only_adds_objects else kept
