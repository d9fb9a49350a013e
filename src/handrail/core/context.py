"""What a running tool is given."""

from pathlib import Path
from threading import Event
from typing import Any, Protocol

from handrail.core.changes import Change
from handrail.core.decision import Confinement, Decision
from handrail.core.effects import Effect
from handrail.core.events import EventKind
from handrail.core.view import WorkspaceView


class Context(Protocol):
    """Proof that a call was approved. It permits the approved effects and no others."""

    session_id: str
    turn_id: str
    call_id: str
    confinement: Confinement
    by_person: bool
    """A person made this call, not a model."""

    @property
    def workspace(self) -> Path: ...

    @property
    def cancelled(self) -> Event:
        """Set when the call is cancelled. A plain function should poll it; a coroutine is interrupted."""

    @property
    def files(self) -> WorkspaceView:
        """The workspace, refusing every read that was not approved."""

    def emit(self, kind: EventKind, text: str, **data: Any) -> None:
        """Tell the front end. Safe from any thread."""

    def ensure(self, effect: Effect) -> None:
        """Raise `Denied` unless this effect was approved. Ports call it before they act."""

    async def request(self, effect: Effect) -> Decision:
        """Have an effect judged that came to light while running, such as a redirect's host.

        It may prompt, and raises `Denied` on a no.
        """

    async def commit(self, *changes: Change) -> list[str]:
        """Hand approved changes to the committer. Gives its remarks for the result."""

    async def let_others_run(self) -> None:
        """Its commands have started, so later calls need not wait for their end. Some calls stay alone."""
