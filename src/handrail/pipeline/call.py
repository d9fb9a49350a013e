"""One call, and what is known about it as it moves along."""

import logging
import threading
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, Protocol

from handrail.core.approval import Approver
from handrail.core.decision import Confinement, Decision, Finding
from handrail.core.effects import Effect, Execute, Read, Write
from handrail.core.events import Event, EventKind, Listener
from handrail.core.hooks import HookInput
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.ports.shell import Attachment
from handrail.core.settings import HookEvent
from handrail.core.tool import Tool
from handrail.pipeline.audit import Caller
from handrail.pipeline.dialects.model import Form
from handrail.pipeline.hooks.runner import HookOutcome
from handrail.pipeline.parts import Agent, SessionParts
from handrail.policy.decide import Query
from handrail.secrets.masking import Masker

if TYPE_CHECKING:
    from opentelemetry.trace import Span

log = logging.getLogger(__name__)

KEPT_OUTPUT = 8000


class Resumed(Protocol):
    """Holds a call to what a person was shown, perhaps by another process."""

    def ensure_as_shown(self) -> None:
        """Raises `Failed` unless its plan and its files are still those."""

    def note_changes(self) -> None:
        """It has run."""


@dataclass(eq=False)
class Call:
    session: SessionParts
    agent: Agent
    id: str
    name: str
    """As sent, until it has been looked up; then our name for the tool."""
    arguments: Any
    """As sent, until they have been validated; then a dict."""
    listener: Listener | None = None
    approver: Approver | None = None
    """Asked about this call, beside the session's approvers."""
    by_person: bool = False
    attachment: Attachment | None = None
    variant: Tool | None = None
    """Takes the place of the tool of that name, for a program that wants bytes. Rules and hooks stay."""
    resumed: Resumed | None = None

    tool: Tool = field(init=False)
    step_aside: Callable[[], Awaitable[None]] | None = None
    """Set while it runs, if it may go on beside other calls."""
    form: Form | None = None
    """Set if it was made under another agent's name."""
    most_characters: int | None = None
    """Of its result, if it asked for fewer than the setting allows."""
    input: Any = field(init=False)
    before_hooks: Any = None
    """The arguments of a kept shell's command before a hook could rewrite them."""
    plan: Plan = field(init=False)
    hook_finding: Finding | None = None
    protected: dict[str, bool] = field(default_factory=dict)
    """As in `Query`."""
    decision: Decision | None = None
    later_decisions: dict[Effect, Decision] = field(default_factory=dict)
    """On the effects that it asked for while it ran."""
    confinement: Confinement = field(default_factory=Confinement)
    notes: list[str] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)
    """With `notes`, what the pipeline adds to the tool's result."""
    output: str = ""
    """The end of what it has printed, which is all that a cancelled call can show."""
    diff_emitted: bool = False
    running: bool = False
    committed: bool = False
    audited: bool = False
    interrupted: bool = False
    span: "Span | None" = None
    started: float = field(default_factory=time.monotonic)
    cancelled: threading.Event = field(default_factory=threading.Event)

    @cached_property
    def caller(self) -> Caller:
        # A model's ids may repeat from turn to turn, and the audit log needs one that does not.
        serial = f"{self.session.id}-{next(self.session.serial)}"
        return Caller(serial, self.session.id, self.agent.turn_id, self.agent.label)

    @property
    def query(self) -> Query:
        return Query(
            self.name, self.arguments, self.plan.effects, self.hook_finding, self.by_person, self.protected
        )

    @property
    def writes(self) -> list[Target]:
        return [effect.target for effect in self.plan.effects if isinstance(effect, Write)]

    @property
    def masker(self) -> Masker:
        """The secrets of a file that the call names are left to the verdict on that."""
        effects = self.plan.effects if hasattr(self, "plan") else ()
        named = (effect.target.path for effect in effects if isinstance(effect, Read | Write))
        return self.session.secrets.masker_for(chain(named, self.confinement.opened))

    @property
    def title(self) -> str:
        """As it is kept. Only an approver gets the plan's own, since a mask could hide code."""
        return self.session.secrets.masker.hide_in_record(self.plan.title)

    @property
    def runs_commands(self) -> bool:
        return any(isinstance(effect, Execute) for effect in self.plan.effects)

    @property
    def watched(self) -> bool:
        return bool(self.listener or self.session.listeners)

    def emit(self, kind: EventKind, text: str, **data: Any) -> None:
        if kind is EventKind.OUTPUT:
            self.output = (self.output + text[-KEPT_OUTPUT:])[-KEPT_OUTPUT:]
        if not self.watched:
            return
        agent = {"agent": self.agent.label} if self.agent.label else {}
        masker = self.masker
        hide = masker.hide_in_record if kind in (EventKind.TITLE, EventKind.DECISION) else masker.hide
        event = Event(kind, self.id, self.name, hide(text), agent | masker.hide_within(data), time.time())
        for listener in filter(None, (self.listener, *self.session.listeners)):
            try:
                listener(event)
            except Exception as error:
                log.warning("A listener failed on a %s event: %r", kind, error)

    def heed(self, outcome: HookOutcome) -> None:
        self.notes += [note for note in outcome.notes if note not in self.notes]
        if outcome.halt:
            self.data["halt"] = outcome.halt

    def hook_input(self, event: HookEvent, **more: Any) -> HookInput:
        session, agent = self.session, self.agent
        return HookInput(
            event,
            self.name,
            self.arguments,
            session.workspace,
            agent.policy.current.mode,
            session.id,
            self.id,
            agent.turn_id,
            agent.depth,
            mcp_tool=(self.tool.server, self.tool.real_name) if self.tool.server else None,
            **more,
        )
