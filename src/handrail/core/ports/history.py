"""The steps that changed the workspace, and their reversal."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Protocol

from handrail.core.changes import ChangeSet, Version
from handrail.core.context import Context
from handrail.core.effects import Write
from handrail.core.result import Result
from handrail.core.wording import encodable, listed, on_one_line, one_line

MayRead = Callable[[str], bool]
"""Given an absolute path, whether its content may be shown."""


class StepKind(StrEnum):
    CALL = "call"
    JOB = "job"
    """What a command changed after its call had returned."""
    INTERRUPTED = "interrupted"
    """What a command changed before Handrail was killed."""
    OVERLAP = "overlap"
    """Only in steps of format 2: what one session saw of another's command."""
    UNDO = "undo"
    REDO = "redo"


DELIBERATE_KINDS = (StepKind.CALL, StepKind.UNDO, StepKind.REDO)


@dataclass(frozen=True)
class StepSummary:
    id: int
    time: float
    kind: StepKind
    title: str
    undone: bool
    changed: tuple[str, ...]

    def to_dict(self) -> dict[str, object]:
        return asdict(self) | {"kind": self.kind.value, "changed": list(map(encodable, self.changed))}

    def __str__(self) -> str:
        marks = [self.kind.value] * (self.kind not in DELIBERATE_KINDS) + ["undone"] * self.undone
        title = one_line(self.title, 80) + "".join(f" ({mark})" for mark in marks)
        return f"{title}  [{on_one_line(listed(self.changed, 4))}]" if self.changed else title


class Reversal(Protocol):
    """An undo or a redo that has been worked out, and has changed nothing yet."""

    @property
    def title(self) -> str: ...

    @property
    def writes(self) -> tuple[Write, ...]: ...

    def diff(self, may_read: MayRead) -> str: ...

    def outcome(self, path: str) -> Version | None:
        """What a path among its writes would hold. Raises `LookupError` if that cannot be told."""

    def apply(self, context: Context) -> Result:
        """All of it or none. Fails if a file has changed since it was worked out."""


class Followed(Protocol):
    """A command whose changes become steps."""

    log: str | None
    """The name of the log that its listener is to write."""

    def started(self, cut: Callable[[str], None]) -> None:
        """`cut` has the listener go on in another log."""

    def ended(self) -> None:
        """All of its processes are gone."""


class Follower(Protocol):
    """The history, as what runs commands knows it."""

    def logs(self) -> str | None:
        """The folder of the logs. None if no history is kept."""

    def follow(
        self, title: str, is_listened: bool, is_helper: bool, absent: Sequence[str]
    ) -> Followed | None:
        """A helper is a hook or a server. `absent` are paths that the sandbox may make for the command."""

    def attend(self, command: Followed) -> None:
        """What this job changes from now on belongs to the open call."""

    def land(self, changes: ChangeSet, command: Followed | None) -> None:
        """Commit these for a command, after all that it has changed itself. Files keep their inodes."""

    def has_jobs(self) -> bool: ...

    def catch_up(self) -> None:
        """Make steps of what jobs have changed. It may block."""

    def unscannable(self, others: Sequence[str]) -> tuple[str, ...]:
        """The files, here and in `others`, that a scan cannot keep a copy of. It may block."""


class Undoer(Protocol):
    """Every method may block. A conflict, or nothing to reverse, is raised as `Failed`."""

    def plan_undo(self, step: int | None = None, back_to: int | None = None, force: bool = False) -> Reversal:
        """Reverse the last call, or `step`, or all that came after `back_to`."""

    def plan_redo(self, force: bool = False) -> Reversal: ...

    def steps(self, limit: int) -> list[StepSummary]:
        """The newest first."""

    def step(self, step: int) -> StepSummary: ...

    def diff(self, step: int, may_read: MayRead) -> str: ...

    def diff_of_sessions(self, sessions: Sequence[str], may_read: MayRead) -> str:
        """What their steps come to, less those that are undone."""
