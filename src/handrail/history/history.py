"""A session's way into the history of its workspace, and to the committer."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass

from handrail.core.changes import ChangeSet
from handrail.core.errors import Failed
from handrail.core.events import Notify
from handrail.core.ports.history import Followed, MayRead, Reversal, StepKind, StepSummary
from handrail.core.settings import HistorySettings
from handrail.files.disk import look
from handrail.files.watcher import WorkspaceWatcher
from handrail.history.collecting import Collector, not_recorded
from handrail.history.committing import commit_changes
from handrail.history.following import Checkpoint, FollowedCommand
from handrail.history.log import DraftStep
from handrail.history.names import changed_names
from handrail.history.storage import FAULTS, Storage, reason
from handrail.history.tally import combined
from handrail.history.undoing import Undoing

_SHARED = "Another session ran a command at the same time, so this step may hold some of its changes."


@dataclass(frozen=True)
class Step:
    id: int | None
    """None if nothing was recorded."""
    changed: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class History:
    """Safe from any thread. Implements `Undoer` and `Follower`."""

    def __init__(
        self,
        workspace: str,
        settings: HistorySettings,
        watcher: WorkspaceWatcher,
        notify: Notify,
        progress: Callable[[int, int], None] | None = None,
        is_guarded: Callable[[str], bool] = lambda path: False,
        guarded_under: Callable[[str], Sequence[str]] = lambda folder: (),
        state_dir: str | None = None,
    ) -> None:
        """`is_guarded` and `guarded_under` tell the files that a rule or the floor keeps from changing."""
        self._is_guarded = is_guarded
        self._guarded_under = guarded_under
        self._settings = settings
        self._notify = notify
        self._progress = progress
        self._storage = Storage(workspace, settings, watcher, notify, state_dir)
        self._collector = Collector(self._storage, notify)
        self.session = self._storage.session
        """The name under which this session's steps are stored."""

    def recover(self) -> None:
        """Settle a change that a crash cut short, so that not even a read finds half of one."""
        try:
            self._storage.recover()
        except FAULTS as error:
            self._notify(f"The history cannot be opened: {reason(error)}")

    def close(self) -> None:
        """Call it once all commands have ended."""
        self._collector.close()
        try:
            if self._collector.has_jobs():
                with self._storage:
                    self._collector.catch_up(strict=True)
        except FAULTS as error:
            self._notify(not_recorded(error))
        finally:
            self._collector.let_go()
            self._storage.close()

    def logs(self) -> str | None:
        if not self._settings.enabled:
            return None
        with suppress(*FAULTS):  # The first call that needs the folder reports that.
            self._storage.prepare_logs()
        return self._storage.logs

    def follow(
        self, title: str, is_listened: bool, is_helper: bool, absent: Sequence[str]
    ) -> Followed | None:
        if not self._settings.enabled:
            return None
        with _before_running():
            return self._collector.follow(title, is_listened, is_helper, absent)

    def attend(self, command: Followed) -> None:
        assert isinstance(command, FollowedCommand)
        self._collector.attend(command)

    def attend_servers(self) -> None:
        self._collector.attend_servers()

    def has_jobs(self) -> bool:
        return self._collector.has_jobs()

    def catch_up(self) -> None:
        """What fails here is tried again before any undo."""
        with suppress(*FAULTS), self._storage:
            self._collector.catch_up()
            self._storage.prune()

    def begin_if_quick(self, title: str, call_id: str, no_undo: bool) -> Checkpoint | None:
        """As `begin`, but None where that would have to wait, or to catch up first."""
        with self._if_ready() as is_ready, suppress(*FAULTS):
            if is_ready and not self._collector.is_behind():
                self._storage.require_workspace()
                return self._collector.begin(title, call_id, no_undo)
        return None

    def finish_if_quick(self, checkpoint: Checkpoint) -> Step | None:
        with self._if_ready() as is_ready:
            if is_ready and not checkpoint.scan and all(each.is_quick() for each in checkpoint.commands):
                return self._finish(checkpoint, nullcontext())
        return None

    def commit_would_block(self, changes: ChangeSet) -> bool:
        """Whether a `commit` that is small in itself would be slow now. Finding hard links takes a walk."""
        found = (look(change.target.real) for change in changes)
        if any(status and status.st_nlink > 1 for status in found):
            return True
        with self._if_ready() as is_ready, suppress(*FAULTS):
            return self._settings.enabled and (not is_ready or self._collector.is_behind())
        return True

    def begin(self, title: str, call_id: str, no_undo: bool = False) -> Checkpoint:
        """Raises `Failed` rather than let a command run that could not be undone."""
        if not self._settings.enabled:
            return Checkpoint(title, call_id)
        self._storage.require_workspace()
        with _before_running(), self._storage:
            self._collector.catch_up()
            return self._collector.begin(title, call_id, no_undo)

    def start_scan(self, checkpoint: Checkpoint, others: Sequence[str] = ()) -> None:
        """From now on find changes by comparing, for no listener sees them. `others` lie outside."""
        if self._settings.enabled:
            with _before_running():
                self._storage.survey(self._progress)
                with self._storage:
                    self._collector.start_scan(checkpoint, others)

    def unscannable(self, others: Sequence[str]) -> tuple[str, ...]:
        if not self._settings.enabled:
            return ()
        self._storage.survey(self._progress)
        with self._storage:
            self._storage.scanner.update(others)
            return tuple(map(self._storage.names.real, self._storage.scanner.uncovered(others)))

    def finish(self, checkpoint: Checkpoint) -> Step:
        """A failure is told in the notes, since the command has run."""
        return self._finish(checkpoint, self._storage) if self._settings.enabled else Step(None)

    def keep_as_call(self, checkpoint: Checkpoint) -> list[FollowedCommand]:
        """Its commands outlast it, but until `end_call` their steps are those of a call, and not of a job."""
        commands = [each for each in checkpoint.commands if not each.is_helper and checkpoint.depth == 1]
        for command in commands:
            command.draft.kind = StepKind.CALL
        return commands

    def end_call(self, commands: Sequence[FollowedCommand]) -> int | None:
        """Gives the last step that they have made."""
        self.catch_up()
        for command in commands:
            command.draft.kind = StepKind.JOB
        return max((each.draft.id for each in commands if each.draft.id), default=None)

    def unrecorded_bytes(self) -> int:
        """Of the open call's logs. It grows while commands change files."""
        commands = self._collector.checkpoint.commands if self._collector.checkpoint else []
        return sum(each.current.written for each in commands if each.current)

    def step_so_far(self) -> Step:
        """Record what the open call has changed until now. It stays open, and its step can still grow."""
        if not (checkpoint := self._collector.checkpoint):
            return Step(None)
        with _before_running(), self._storage:
            self._collector.collect_so_far(checkpoint)
            self._storage.prune()
        return _step_of(checkpoint)

    def hand_over(self, title: str, call_id: str) -> None:
        """What the open call's commands change from now on is another call's, or without an id no one's."""
        if checkpoint := self._collector.checkpoint:
            # Between calls, a scan finds mostly the user's own work.
            kind = StepKind.JOB if checkpoint.scan and not call_id else StepKind.CALL
            with _before_running(), self._storage:
                self._collector.hand_over(checkpoint, kind, title, call_id)

    def retitle(self, step: int, title: str) -> None:
        with suppress(*FAULTS), self._storage, self._storage.archive.database:
            self._storage.archive.log.retitle(step, title)

    def commit(self, changes: ChangeSet, title: str, call_id: str) -> Step:
        """Make all of the changes, or raise `Failed` with none made."""
        self._storage.require_workspace()
        checkpoint = self._collector.checkpoint
        draft = checkpoint or DraftStep(StepKind.CALL, title, call_id)
        parts, notes = commit_changes(
            self._storage, changes, draft, self._collector.catch_up, self._is_guarded
        )
        if checkpoint:
            checkpoint.parts = combined(checkpoint.parts, parts)
        return Step(draft.id if parts else None, changed_names(parts), tuple(notes))

    def land(self, changes: ChangeSet, command: Followed | None) -> None:
        assert command is None or isinstance(command, FollowedCommand)
        checkpoint = self._collector.checkpoint
        if command and not (checkpoint and command in checkpoint.commands):
            checkpoint = None
        draft = checkpoint or (
            command.draft if command else DraftStep(StepKind.JOB, "Change protected files")
        )

        def catch_up() -> None:
            self._collector.catch_up()
            if checkpoint:
                self._collector.collect_commands(checkpoint)

        parts, _ = commit_changes(self._storage, changes, draft, catch_up, self._is_guarded, in_place=True)
        if checkpoint:
            checkpoint.parts = combined(checkpoint.parts, parts)

    def plan_undo(self, step: int | None = None, back_to: int | None = None, force: bool = False) -> Reversal:
        return self._undoing().plan_undo(step, back_to, force)

    def plan_redo(self, force: bool = False) -> Reversal:
        return self._undoing().plan_redo(force)

    def steps(self, limit: int) -> list[StepSummary]:
        return self._undoing().steps(limit)

    def step(self, step: int) -> StepSummary:
        return self._undoing().step(step)

    def diff(self, step: int, may_read: MayRead) -> str:
        return self._undoing().diff(step, may_read)

    def diff_of_sessions(self, sessions: Sequence[str], may_read: MayRead) -> str:
        return self._undoing().diff_of_sessions(sessions, may_read)

    def _finish(self, checkpoint: Checkpoint, lock: AbstractContextManager[None]) -> Step:
        try:
            if checkpoint.scan:
                self._storage.claim_workspace()
            with lock:
                self._collector.finish(checkpoint)
                self._storage.prune()
        except FAULTS as error:
            self._collector.abandon(checkpoint)
            return Step(None, (), (not_recorded(error),))
        return _step_of(checkpoint)

    @contextmanager
    def _if_ready(self) -> Iterator[bool]:
        """Holds the lock if it is free, and says whether a small step would now take only a moment."""
        is_locked = self._settings.enabled and self._storage.try_lock()
        try:
            yield is_locked and self._storage.is_ready()
        finally:
            if is_locked:
                self._storage.unlock()

    def _undoing(self) -> Undoing:
        if not self._settings.enabled:
            raise Failed("History is off, so there are no steps. Set history.enabled = true to turn it on.")
        return Undoing(self._storage, self._collector, self._guarded_under)


def _step_of(checkpoint: Checkpoint) -> Step:
    notes, checkpoint.notes = checkpoint.notes, []
    if not checkpoint.parts:
        return Step(None, (), tuple(notes))
    is_shared = checkpoint.is_shared and checkpoint.kind is StepKind.CALL
    return Step(checkpoint.id, changed_names(checkpoint.parts), (*notes, *[_SHARED] * is_shared))


@contextmanager
def _before_running() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise Failed(
            f"Not run: the checkpoint for undo failed: {reason(error)} Check the space and the "
            "permissions in Handrail's state folder, or set history.enabled = false to work without undo."
        ) from error
