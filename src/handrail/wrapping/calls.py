"""Answers an agent's hooks: each call is judged before it runs, and made a step and explained after it."""

import asyncio
import json
import socket
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from handrail.core.decision import Decision, Finding, Layer, Verdict
from handrail.core.effects import Connect, Execute, External, Read
from handrail.core.errors import HandrailError
from handrail.core.offload import offload
from handrail.core.paths import shown_from
from handrail.core.recipes import RecipeSettings
from handrail.core.result import Result, Status
from handrail.pipeline.call import Call
from handrail.pipeline.outside_steps import OutsideSteps, Span
from handrail.session.session import Session
from handrail.wrapping.effects import describe
from handrail.wrapping.events import HookEvent, Moment

_MOST_OPEN = 256
_KEPT_OUTPUT = 64 * 1024
_IN_SANDBOX = Finding(Verdict.ALLOW, Layer.MODE, "call an MCP server", "The sandbox confines the server.")
_NO_PROMPT = "The user can add a rule with `handrail wrap --allow RULE`, and then resume this conversation."


@dataclass
class _Open:
    event: HookEvent
    call: Call
    span: Span | None


class AgentCalls:
    def __init__(
        self,
        session: Session,
        recipe: RecipeSettings,
        steps: OutsideSteps,
        can_ask: bool,
        take_refusals: Callable[[], Iterable[str]],
    ) -> None:
        """`can_ask`: the agent has a prompt, and the user is there. `take_refusals` gives the proxy's."""
        self._session, self._recipe, self._steps = session, recipe, steps
        self._can_ask, self._take_refusals = can_ask, take_refusals
        self._open: list[_Open] = []
        self._marking = asyncio.Lock()
        self.has_heard = self.has_judged = False
        self.remarks: dict[str, None] = {}
        """For the user, at the end."""

    async def serve(self, subject: str, connection: socket.socket) -> None:
        loop, sent = asyncio.get_running_loop(), bytearray()
        while piece := await loop.sock_recv(connection, _KEPT_OUTPUT):
            sent += piece
            if len(sent) > 2 * self._session.settings.limits.argument_bytes:
                return
        event = HookEvent.parse(bytes(sent))
        self.has_heard = True
        self.has_judged |= event.moment is Moment.BEFORE
        await loop.sock_sendall(connection, json.dumps(await self._answer(event)).encode())

    async def catch_up(self) -> None:
        """Let other terminals see what has changed since the agent last spoke."""
        if self._steps.is_between_calls:
            self._remark(await self._session.shell.sweep())
        if not self._marking.locked() and self._steps.is_due():
            await self._mark(self._steps.record)

    async def _answer(self, event: HookEvent) -> dict[str, Any]:
        if event.moment is Moment.BEFORE:
            return event.verdict_for(self._recipe.hooks or "", *await self._before(event))
        if event.moment is Moment.AFTER and (opened := self._take_open(event)):
            return event.context_for(await self._after(opened, event))
        if event.moment is Moment.IDLE:
            await self._mark(self._steps.end_all)
        return {}

    async def _before(self, event: HookEvent) -> tuple[Verdict | None, str]:
        session = self._session
        if self._steps.is_between_calls:
            # What the agent itself was refused, or has read, is nothing to its model.
            self._remark(self._take_refusals())
            session.runner.secrets.folder.forget_reads()
        agent = replace(session.main, label=event.text("agent_type"))
        call = session.new_call(event.tool, event.input, agent, event.text("tool_use_id"))
        describe(call, event, self._recipe.tools)
        call.hook_finding = _IN_SANDBOX if event.mcp_tool else None
        if refusal := await session.pipeline.admit(call, partial(self._may_ask, call)):
            self._remark([_why_denied(call) or refusal.text])
            return Verdict.DENY, refusal.extended(_NO_PROMPT * ("add the allow rule" in refusal.text)).text
        assert call.decision
        span = _span_of(call)
        if span:
            try:
                await self._mark(partial(self._steps.begin, span))
            except HandrailError as error:
                return Verdict.DENY, str(error)
        self._open = [*self._open[-_MOST_OPEN:], _Open(event, call, span)]
        is_understood = call.plan.effects and not event.mcp_tool
        verdict = call.decision.verdict
        return verdict if is_understood or verdict is Verdict.ASK else None, " ".join(call.decision.reasons)

    def _may_ask(self, call: Call, decision: Decision) -> bool:
        """A command could fake the news of a yes, so none may be needed to open the sandbox."""
        effects = call.plan.effects
        if not self._can_ask or decision.opens or any(isinstance(each, Connect) for each in effects):
            return False
        by_kernel = not all(isinstance(each, Execute | External) for each in effects)
        return not by_kernel or all(each.layer in (Layer.MODE, Layer.HOOK) for each in decision.deciding)

    async def _after(self, opened: _Open, event: HookEvent) -> str:
        session, call, output = self._session, opened.call, event.output
        output = output[: _KEPT_OUTPUT // 2] + output[_KEPT_OUTPUT // 2 :][-_KEPT_OUTPUT // 2 :]
        outcome = Result(output, status=Status.FAILED if event.has_failed else Status.OK)
        await session.pipeline.heed_post_hooks(call, outcome)
        notes = list(self._take_refusals())
        for effect in call.plan.effects:
            if isinstance(effect, Execute):
                notes += await offload(partial(session.runner.explainer.closed_paths, output, effect.cwd))
        if opened.span:
            opened.span.title = call.title
            session.runner.protected.drafting.note_end_of_call()
            notes += await session.shell.sweep()
            if call.arguments.get("background"):
                self._steps.leave_running(opened.span)
            notes += await self._mark(partial(self._steps.end, opened.span))
            call.data |= {"step": opened.span.step} if opened.span.step else {}
        call.notes += notes
        self._remark((*notes, *session.notices))
        call.notes += session.runner.explainer.stand_ins_read()
        return session.pipeline.conclude(call, Result(status=outcome.status)).text

    def _take_open(self, event: HookEvent) -> _Open | None:
        """Gemini CLI gives no id, so its calls are known by their input, or else by their tool."""
        if call_id := event.text("tool_use_id"):
            found = [each for each in self._open if each.event.text("tool_use_id") == call_id]
        else:
            found = [each for each in self._open if each.event.tool == event.tool]
            found = [each for each in found if each.event.input == event.input] or found
        if found:
            self._open.remove(found[-1])
        return found[-1] if found else None

    async def _mark(self, change: Callable[[], None]) -> list[str]:
        async with self._marking:
            await offload(change)
            notes, self._steps.notes = self._steps.notes, []
        self._remark(notes)
        return notes

    def _remark(self, sentences: Iterable[str]) -> None:
        self.remarks |= dict.fromkeys(map(self._session.secrets.masker.hide_in_record, sentences))


def _span_of(call: Call) -> Span | None:
    """None for a call that changes nothing, or only through calls that are announced in turn."""
    effects = call.plan.effects
    assert call.decision
    if all(isinstance(each, Read | Connect) for each in effects):
        return None
    if call.runs_commands and call.decision.commands_only_read:
        return None
    targets = tuple(shown_from(call.session.workspace, target.path) for target in call.writes)
    # Nothing tells of the user's no, and what changes after one is not this call's work.
    title = f"After asking: {call.title}" if call.decision.verdict is Verdict.ASK else call.title
    return Span(call.id, title, targets)


def _why_denied(call: Call) -> str:
    """What is to the point for the user, who knows that there was no one to ask."""
    findings = call.decision.findings if call.decision else ()
    against = [
        each for each in findings if each.verdict is not Verdict.ALLOW and each.layer is not Layer.APPROVER
    ]
    first = max(against, key=lambda each: each.verdict.strictness, default=None)
    return f"Denied. {first.reason} {first.remedy}".strip() if first else ""
