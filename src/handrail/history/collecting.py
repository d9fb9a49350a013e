"""Makes steps of what this session's commands have changed, and of what a killed session left behind."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count

from handrail.core.events import Notify
from handrail.core.ports.history import StepKind
from handrail.history import pending
from handrail.history.churn import without_churn
from handrail.history.following import Checkpoint, FollowedCommand
from handrail.history.log import DraftStep
from handrail.history.nodes import unmoved
from handrail.history.pending import Heading, PendingLog
from handrail.history.remarks import remarks_on
from handrail.history.replay import Found, Replay
from handrail.history.storage import FAULTS, Storage, reason
from handrail.history.tally import combined
from handrail.sandbox.supervisor.saved import records

_JUST_AFTER, _TIE = 0.5, 1e-7


class Collector:
    """The caller holds the workspace's lock, but for `follow`."""

    def __init__(self, storage: Storage, notify: Notify) -> None:
        self._storage = storage
        self._notify = notify
        self.checkpoint: Checkpoint | None = None
        self.commands: list[FollowedCommand] = []
        self._job_scans: list[tuple[PendingLog, list[FollowedCommand]]] = []
        self._serial = count(1)
        self._newest = 0
        """The newest step when a call last began."""

    def begin(self, title: str, call_id: str, no_undo: bool) -> Checkpoint:
        if self.checkpoint:
            self.checkpoint.depth += 1
            return self.checkpoint
        checkpoint = Checkpoint(title, call_id, no_undo)
        self._newest = self._storage.archive.log.newest()
        self.checkpoint = checkpoint
        return checkpoint

    def follow(
        self, title: str, is_listened: bool, is_helper: bool, absent: Sequence[str]
    ) -> FollowedCommand:
        checkpoint = self.checkpoint
        draft = DraftStep(StepKind.JOB, title, is_shared=not is_listened)
        if checkpoint and not is_helper:
            self._assign(draft, checkpoint)
        log = None
        if is_listened:
            name = f"{records.new_mark() | records.RECORDED:x}"
            heading = self._heading(checkpoint or draft, self._newest)
            log = PendingLog.create(self._storage.logs, name, heading._replace(order=draft.order))
            for path in absent:
                log.note_absent(path)
        command = FollowedCommand(log, draft, is_helper)
        if log:
            self.commands.append(command)
        if checkpoint:
            checkpoint.commands.append(command)
        return command

    def attend(self, job: FollowedCommand) -> None:
        """What it does from now on answers the open call."""
        if checkpoint := self.checkpoint:
            checkpoint.include([job])
            self._assign(job.draft, checkpoint)

    def attend_servers(self) -> None:
        """What they do during the open call belongs to it."""
        if self.checkpoint:
            self.checkpoint.include([each for each in self.commands if each.is_helper])

    def start_scan(self, checkpoint: Checkpoint, others: Sequence[str]) -> None:
        if not checkpoint.scan:
            self.collect_commands(checkpoint)
            checkpoint.scan = self._open_scan(checkpoint, others)

    def collect_so_far(self, checkpoint: Checkpoint) -> None:
        self.collect_commands(checkpoint)
        if log := checkpoint.scan:
            checkpoint.notes += self._collect_scan(log, checkpoint)
            checkpoint.scan = self._open_scan(checkpoint, log.heading.scanned or ())

    def hand_over(self, checkpoint: Checkpoint, kind: StepKind, title: str, call_id: str) -> None:
        checkpoint.start_anew(kind, title, call_id)
        self._newest = self._storage.archive.log.newest()
        checkpoint.commands = [each for each in checkpoint.commands if each.current or not each.has_ended]
        for command in checkpoint.commands:
            if not command.is_helper:
                # An undo in another session, and the recovery from a crash, go by the log's heading.
                self._assign(command.draft, checkpoint)
                checkpoint.notes += self._collect(command, checkpoint, even_if_empty=True)

    def finish(self, checkpoint: Checkpoint) -> None:
        checkpoint.depth -= 1
        try:
            self.collect_commands(checkpoint)
            if not checkpoint.depth:
                self._finish_scan(checkpoint)
        finally:
            if not checkpoint.depth:
                self.checkpoint = None
        for command in checkpoint.commands:
            if checkpoint.order and not command.is_helper and command.draft.call_id == checkpoint.call_id:
                command.draft.order = checkpoint.order

    def abandon(self, checkpoint: Checkpoint) -> None:
        """It could not be finished. Its logs stay, and become steps when that is possible."""
        if self.checkpoint is checkpoint:
            self.checkpoint = None
        if checkpoint.scan:
            checkpoint.scan.close()

    def has_jobs(self) -> bool:
        return bool(self._jobs() or self._job_scans)

    def is_behind(self) -> bool:
        """Whether `catch_up` has anything to do."""
        has_news = any(
            each.has_ended or (each.current and not each.current.is_empty()) for each in self._jobs()
        )
        return has_news or bool(self._job_scans) or any(self._others_logs(only_abandoned=True))

    def catch_up(self, strict: bool = False) -> None:
        """Make steps of all that is not the open call's. Unless `strict`, a failure is left for later."""
        try:
            for log in sorted(
                self._others_logs(only_abandoned=True, keep=True), key=lambda log: log.status.st_mtime_ns
            ):
                with closing(log):
                    self._recover(log)
            for command in self._jobs():
                self._tell(command, self._collect(command, command.draft))
            if not (self.checkpoint and self.checkpoint.scan):
                self._collect_job_scans()
        except FAULTS:
            if strict:
                raise

    def running_logs(self) -> Iterator[PendingLog]:
        """Those of every session's commands that still run."""
        yield from (command.current for command in self.commands if command.current)
        yield from self._others_logs(only_abandoned=False)

    def close(self) -> None:
        for command in self.commands:
            command.ended()
        for _, commands in self._job_scans:
            for command in commands:
                command.ended()

    def let_go(self) -> None:
        for log in (*(command.current for command in self.commands), *(log for log, _ in self._job_scans)):
            if log:
                log.close()

    def _assign(self, draft: DraftStep, checkpoint: Checkpoint) -> None:
        draft.title, draft.call_id = checkpoint.title, checkpoint.call_id
        draft.order = self._newest + _JUST_AFTER + next(self._serial) * 2 * _TIE

    def _tell(self, job: FollowedCommand, remarks: list[str]) -> None:
        for remark in remarks:
            if remark not in job.told:
                job.told.add(remark)
                self._notify(remark)

    def _jobs(self) -> list[FollowedCommand]:
        attended = self.checkpoint.commands if self.checkpoint else ()
        return [command for command in self.commands if command not in attended]

    def _others_logs(self, only_abandoned: bool, keep: bool = False) -> Iterator[PendingLog]:
        own = {command.current.name for command in self.commands if command.current}
        for name in pending.log_names(self._storage.logs):
            if name not in own and (log := PendingLog.open(self._storage.logs, name)):
                is_wanted = log.is_abandoned() == only_abandoned
                try:
                    yield from [log] * is_wanted
                finally:
                    if not (keep and is_wanted):
                        log.close()

    def _heading(self, draft: DraftStep, since: int) -> Heading:
        storage = self._storage
        no_undo = isinstance(draft, Checkpoint) and draft.no_undo
        named = storage.names.workspace, storage.session, draft.title, draft.call_id
        return Heading(*named, draft.order, since, storage.settings.max_bytes, no_undo)

    def collect_commands(self, checkpoint: Checkpoint) -> None:
        for command in checkpoint.commands:
            checkpoint.notes += self._collect(command, checkpoint)

    def _collect(self, command: FollowedCommand, draft: DraftStep, even_if_empty: bool = False) -> list[str]:
        log = command.take_log(self._storage.archive.log.newest, even_if_empty)
        if command.has_ended and not command.current and command in self.commands:
            self.commands.remove(command)
        if not log:
            return []
        with closing(log):
            if log.is_empty():
                log.discard()
                return []
            with self._storage.archive.database:
                found = Replay(self._storage.archive, log, command.current).run()
                notes = self._record(draft, found, log, has_ended=not command.current)
            log.discard()
        return notes

    def _open_scan(self, draft: DraftStep, others: Sequence[str]) -> PendingLog:
        storage = self._storage
        storage.scanner.update(others)
        heading = self._heading(draft, storage.archive.log.newest())._replace(scanned=tuple(others))
        return PendingLog.create(storage.logs, f"{pending.SCAN}{time.time_ns():016x}", heading)

    def _collect_scan(self, log: PendingLog, draft: DraftStep) -> list[str]:
        scanner = self._storage.scanner
        scanner.update(log.heading.scanned or ())
        with self._storage.archive.database:
            parts, notes = scanner.take(log)
            draft.is_shared |= scanner.overlaps(log)
            notes += self._record(draft, Found(parts), log)
        log.discard()
        return notes

    def _finish_scan(self, checkpoint: Checkpoint) -> None:
        if not (log := checkpoint.scan):
            return
        self.catch_up()
        checkpoint.notes += self._collect_scan(log, checkpoint)
        checkpoint.scan = None
        unseen = (each for each in checkpoint.commands if not (each.log or each.has_ended or each.is_helper))
        known = [command for _, commands in self._job_scans for command in commands]
        if jobs := [command for command in unseen if command not in known]:
            self._job_scans.append((self._open_scan(jobs[0].draft, log.heading.scanned or ()), jobs))

    def _collect_job_scans(self) -> None:
        for log, jobs in self._job_scans[::-1]:
            have_ended = all(job.has_ended for job in jobs)
            self._tell(jobs[0], self._collect_scan(log, jobs[0].draft))
            self._job_scans.remove((log, jobs))
            if not have_ended:
                self._job_scans.insert(0, (self._open_scan(jobs[0].draft, log.heading.scanned or ()), jobs))

    def _recover(self, log: PendingLog) -> None:
        archive, heading = self._storage.archive, log.heading
        draft = DraftStep(StepKind.INTERRUPTED, heading.title, heading.call_id, session=heading.session)
        draft.order, draft.is_shared = heading.order, heading.scanned is not None
        newest = archive.log.newest()
        if heading.scanned is not None and not archive.log.has_landed(log.name):
            self._collect_scan(log, draft)
        elif not archive.log.has_landed(log.name):
            with archive.database:
                self._record(draft, Replay(archive, log, was_cut_short=True).run(), log)
        log.discard()
        pending.drop_leftovers(log.folder)
        if (step := archive.log.newest()) != newest:
            self._notify(
                f"An earlier command ({heading.title}) was cut short. What it changed is step {step}."
            )

    def _record(self, draft: DraftStep, found: Found, log: PendingLog, has_ended: bool = True) -> list[str]:
        archive, draft.since = self._storage.archive, log.heading.since
        if found.earlier:
            order = draft.order and draft.order - _TIE
            before = DraftStep(draft.kind, draft.title, draft.call_id, order=order, session=draft.session)
            self._storage.record(replace(before, since=draft.since), unmoved(found.earlier))
        parts = without_churn(found.parts, archive.store, archive.names.real, has_ended)
        parts = self._storage.record(draft, parts, log.name, may_grow=isinstance(draft, Checkpoint))
        if isinstance(draft, Checkpoint):
            draft.parts = combined(draft.parts, parts)
        return remarks_on(archive, parts, found.refused, found.carried)


def not_recorded(error: BaseException) -> str:
    return (
        f"What this command changed is saved, but could not be made a step yet: {reason(error)} "
        "Undo will wait until it can."
    )
