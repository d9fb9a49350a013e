"""What one request of the user's may spend, and has spent."""

import logging
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from handrail.agent.model import Usage
from handrail.agent.updates import Stop, Stopped, Update, UpdateKind, Watcher
from handrail.core.events import Event
from handrail.core.settings import AgentSettings
from handrail.core.wording import count

log = logging.getLogger(__name__)


@dataclass
class Budget:
    """An agent and all its sub-agents draw on the same one."""

    limits: AgentSettings
    turns: int = 0
    calls: int = 0
    tokens: int = 0

    def take_turn(self) -> None:
        limits = self.limits
        if self.turns >= limits.max_turns:
            raise limit_reached(Stop.MAX_TURNS, count(limits.max_turns, "turn"))
        if limits.max_tokens is not None and self.tokens >= limits.max_tokens:
            raise limit_reached(Stop.MAX_TOKENS, count(limits.max_tokens, "token"))
        self.turns += 1

    def take_call(self) -> None:
        if self.limits.max_calls is not None and self.calls >= self.limits.max_calls:
            raise limit_reached(Stop.MAX_CALLS, count(self.limits.max_calls, "call"))
        self.calls += 1


def limit_reached(stop: Stop, amount: str) -> Stopped:
    flag = "--" + stop.replace("_", "-")
    return Stopped(stop, f"Stopped at the limit of {amount}. Raise {flag} (agent.{stop}) to go further.")


@dataclass
class Run:
    """One agent's work on one request."""

    budget: Budget
    watcher: Watcher | None = None
    label: str = ""
    parent: "Run | None" = None
    usage: Usage = field(default_factory=Usage)

    def spend(self, usage: Usage) -> None:
        self.budget.tokens += usage.tokens
        run: Run | None = self
        while run:
            run.usage, run = run.usage.plus(usage), run.parent
        self.tell(UpdateKind.USAGE, **usage._asdict())

    def tell(self, kind: UpdateKind, text: str = "", **data: Any) -> None:
        self.pass_on(Update(kind, text, {"agent": self.label} | data if self.label else data))

    def pass_on(self, event: Event | Update) -> None:
        try:
            if self.watcher:
                self.watcher(event)
        except Exception as error:
            log.warning("A listener failed on a %s event: %r", event.kind, error)


current_run: ContextVar[Run | None] = ContextVar("current_run", default=None)
"""How a sub-agent or the classifier, which start from within a call, find the run that made the call."""
