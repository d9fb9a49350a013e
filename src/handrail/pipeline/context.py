"""The context that a running tool is given. It permits the approved effects and no others."""

import asyncio
import threading
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from handrail.core.changes import Change, effects_of
from handrail.core.decision import Decision, Verdict
from handrail.core.effects import Effect, Read, Undeclared, Write
from handrail.core.errors import Denied
from handrail.core.events import EventKind
from handrail.core.paths import Target, is_within
from handrail.core.view import WorkspaceView
from handrail.pipeline.asking import Question
from handrail.pipeline.call import Call
from handrail.pipeline.schedule import Turn
from handrail.pipeline.steps import commit


class CallContext:
    def __init__(self, call: Call, turn: Turn) -> None:
        self.cancelled = call.cancelled
        self.session_id = call.session.id
        self.turn_id = call.agent.turn_id
        self.call_id = call.id
        self.confinement = call.confinement
        self.by_person = call.by_person
        self._call = call
        self._turn = turn
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._open = True

    @cached_property
    def workspace(self) -> Path:
        return Path(self._call.session.workspace)

    @cached_property
    def files(self) -> WorkspaceView:
        return self._call.agent.view.guarded(self._ensure_readable)

    @cached_property
    def _approved(self) -> set[object]:
        return set(map(_key, self._call.plan.effects))

    def emit(self, kind: EventKind, text: str, **data: Any) -> None:
        if not self._open:
            return
        if threading.get_ident() == self._thread:
            self._call.emit(EventKind(kind), text, **data)
        else:
            self._loop.call_soon_threadsafe(lambda: self.emit(kind, text, **data))

    def ensure(self, effect: Effect) -> None:
        if not self._open:
            raise Denied(f"The call has ended, so it can no longer {effect}.")
        if _key(effect) not in self._approved:
            raise Denied(f"`{self._call.name}` tried to {effect}, which is not among its approved effects.")

    async def request(self, effect: Effect) -> Decision:
        call = self._call
        # A hook spoke of the call's input, and never saw this effect.
        question = Question(call, replace(call.query, effects=(effect,), hook=None), f"{call.name}: {effect}")
        decision = await question.decide()
        if _key(effect) in self._approved and decision.verdict is not Verdict.DENY:
            return decision
        ruling = await question.without_a_person(decision) or await question.ask(decision, self._turn)
        call.session.audit.record_decision(call.caller, call.name, str(effect), ruling.decision)
        if ruling.refusal:
            raise Denied(ruling.refusal)
        self._approved.add(_key(effect))
        call.later_decisions[effect] = ruling.decision
        return ruling.decision

    async def commit(self, *changes: Change) -> list[str]:
        for change in changes:
            for effect in effects_of(change):
                self.ensure(effect)
        await self._turn.exclude_others()
        return await commit(self._call, changes)

    async def let_others_run(self) -> None:
        if self._call.step_aside:
            await self._call.step_aside()

    def close(self) -> None:
        self._open = False

    def _ensure_readable(self, target: Target) -> None:
        effects = self._call.plan.effects
        searched = any(
            isinstance(e, Read) and e.recursive and is_within(target.path, e.target.path) for e in effects
        )
        undeclared = any(isinstance(effect, Undeclared) for effect in effects)
        if _key(Read(target)) not in self._approved and not (
            (searched or undeclared) and self._call.agent.view.may_read(target.path)
        ):
            self.ensure(Read(target))


def _key(effect: Effect) -> object:
    if isinstance(effect, Read):
        return Read, effect.target.path
    if isinstance(effect, Write):
        return Write, effect.target.path, effect.action == "delete"
    return type(effect), effect
