"""A call that is under way, and the commands that can change files."""

from collections.abc import Callable

from handrail.core.errors import SandboxError
from handrail.core.ports.history import StepKind
from handrail.history.log import DraftStep
from handrail.history.nodes import Parts
from handrail.history.pending import PendingLog


class Checkpoint(DraftStep):
    """A step that is open while a call runs."""

    def __init__(self, title: str, call_id: str, no_undo: bool = False) -> None:
        super().__init__(StepKind.CALL, title, call_id)
        self.no_undo = no_undo
        self.depth = 1
        self.commands: list[FollowedCommand] = []
        self.scan: PendingLog | None = None
        self.parts: Parts = []
        self.notes: list[str] = []

    def start_anew(self, kind: StepKind, title: str, call_id: str) -> None:
        """Its commands run on, and what they change from now on is another call's."""
        self.kind, self.title, self.call_id, self.parts = kind, title, call_id, []
        self.id = self.order = None
        self.is_shared = kind is StepKind.JOB

    def include(self, commands: list["FollowedCommand"]) -> None:
        self.commands += [each for each in commands if each not in self.commands]


class FollowedCommand:
    """Implements `Followed`. Without a log, only a scan sees what it changes."""

    def __init__(self, log: PendingLog | None, draft: DraftStep, is_helper: bool) -> None:
        self.current = log
        self.log = log.name if log else None
        self.draft = draft
        """For what it does outside of any call."""
        self.is_helper = is_helper
        self.has_ended = False
        self._cut: Callable[[str], None] | None = None
        self._cuts = 0
        self.told: set[str] = set()

    def started(self, cut: Callable[[str], None]) -> None:
        self._cut = cut

    def ended(self) -> None:
        self.has_ended = True

    def is_quick(self) -> bool:
        """Whether `take_log` gives nothing that takes long."""
        return not self.current or self.current.is_empty() or (self.has_ended and self.current.is_quick())

    def take_log(self, newest_step: Callable[[], int], even_if_empty: bool = False) -> PendingLog | None:
        """That of what it has done so far. If it still runs, it goes on in a new one."""
        old = self.current
        if self.has_ended or not old:
            self.current = None
            return old
        if not self._cut or (old.is_empty() and not even_if_empty):
            return None
        self._cuts += 1
        draft = self.draft
        heading = old.heading._replace(
            title=draft.title, call_id=draft.call_id, order=draft.order, since=newest_step()
        )
        new = PendingLog.create(old.folder, f"{self.log}.{self._cuts}", heading)
        try:
            self._cut(new.name)
        except SandboxError:
            new.discard()
            self.has_ended = True
            return self.take_log(newest_step)
        except OSError:
            new.discard()
            raise
        except BaseException:
            new.close()
            raise
        self.current = new
        return old
