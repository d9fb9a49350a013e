"""A call in two halves, for a front end that cannot block on a prompt. A ticket can join the two."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from handrail.core.approval import Answer, ApprovalRequest, Choice
from handrail.core.decision import Decision, Verdict
from handrail.core.errors import HandrailError, Invalid
from handrail.core.offload import offload
from handrail.core.result import Result
from handrail.files.sealed import SealedRecords
from handrail.pipeline.asking import Question, Ruling
from handrail.pipeline.call import Call
from handrail.pipeline.deciding import confirm
from handrail.pipeline.pipeline import Pipeline, cancelled, turn_for
from handrail.pipeline.rechecking import plan_again
from handrail.pipeline.session_policy import refusal_text
from handrail.pipeline.tickets import store
from handrail.pipeline.tickets.binding import Resumption, Shown, not_as_shown

MOST_HANDED_OVER = 1000


@dataclass(eq=False)
class Prepared:
    """A call that has been planned and decided, and has not run. It can be executed once."""

    call: Call = field(repr=False)
    request: ApprovalRequest | None = None
    """Set if a person has to answer first."""
    result: Result | None = None
    """Set once the call is over, which for an invalid or denied one is from the start."""
    ticket: str | None = field(default=None, repr=False)
    """For `resume`. None if the call was over from the start."""
    ruling: Ruling | None = field(default=None, repr=False)
    executing: asyncio.Lock = field(default_factory=asyncio.Lock, repr=False)

    @property
    def decision(self) -> Decision | None:
        return self.call.decision


class PreparedCalls:
    def __init__(self, pipeline: Pipeline, records: SealedRecords) -> None:
        self._pipeline = pipeline
        self._records = records
        self._waiting: dict[str | None, Prepared] = {}
        self._handed_over = deque[str | None]()

    async def prepare(self, call: Call, *, run_unless_asked: bool = False) -> Prepared:
        prepared, sent = Prepared(call), store.Sent(call.name, call.arguments, call.id)

        def pauses(ruling: Ruling | None) -> bool:
            prepared.ruling = ruling
            return not (ruling and (run_unless_asked or ruling.refusal))

        async def steps() -> Result | None:
            if result := await self._pipeline.take_steps(call, pauses):
                return result
            assert call.decision
            # Before the request: should a file change in between, the yes is void and not misplaced.
            shown = None if prepared.ruling else await offload(partial(Shown.of, call, call.decision))
            request = await Question.about(call).request(call.decision) if shown else None
            # Calls that need no answer are executed in the order in which they get here, so they keep it.
            issue = partial(store.issue, self._records, sent, request, shown)
            prepared.ticket = await offload(issue, slow=bool(request))
            prepared.request = request
            return None

        if result := await self._pipeline.attempt(call, steps):
            prepared.result = self._pipeline.conclude(call, result)
        else:
            self._waiting[prepared.ticket] = prepared
        return prepared

    async def execute(self, prepared: Prepared, answer: Answer | None) -> Result:
        """Without an answer, an open question goes to the approvers."""
        call = prepared.call
        if not self._waiting.pop(prepared.ticket, None):
            async with prepared.executing:
                return prepared.result or cancelled(call)

        async def steps() -> Result:
            assert call.decision and prepared.ticket
            store.use_up(self._records, prepared.ticket)
            with turn_for(call) as turn:
                if answer and (prepared.request or not Choice(answer.choice).approves):
                    ruling = await Question.about(call).answered(call.decision, answer, prepared.request)
                elif prepared.ruling:
                    ruling = await plan_again(call, turn, prepared.ruling)
                else:
                    ruling = await Question.about(call).ask(call.decision, turn)
                await turn.wait()
                await confirm(call, turn, ruling, stale=True)
                return await self._pipeline.run(call, turn)

        async with prepared.executing:
            prepared.result = self._pipeline.conclude(call, await self._pipeline.attempt(call, steps))
        return prepared.result

    async def resume(
        self, ticket: str, answer: Answer, new_call: Callable[[str, Any, str | None], Call]
    ) -> Result:
        try:
            found = store.find(self._records, ticket)
        except HandrailError as error:
            return self._pipeline.conclude(new_call("resume", {}, None), error.to_result())
        call = new_call(found.sent.tool, found.sent.arguments, found.sent.call_id)
        call.resumed = Resumption(call, found.shown, found.made) if found.shown else None
        prepared = self._waiting.pop(ticket, None) or Prepared(call)
        call.caller, call.span = prepared.call.caller, prepared.call.span  # To its records it is one call.

        async def steps() -> Result | None:
            store.use_up(self._records, ticket)
            is_ordinary = not found.shown and Choice(answer.choice).approves
            answered = None if is_ordinary else partial(_answered, call, found, answer)
            return await self._pipeline.take_steps(call, answered=answered)

        async with prepared.executing:
            prepared.call = call
            prepared.result = self._pipeline.conclude(call, await self._pipeline.attempt(call, steps))
        return prepared.result

    def request_for(self, ticket: str) -> ApprovalRequest | None:
        try:
            return store.find(self._records, ticket).request
        except Invalid:
            return None

    def discard(self, prepared: Prepared) -> Result:
        if prepared.ticket and prepared.ticket in self._waiting:
            try:
                self._records.empty(prepared.ticket)
            except HandrailError as error:
                prepared.call.notes.append(f"Its ticket may still be good. {error}")
        self._forget(prepared.ticket)
        return prepared.result or cancelled(prepared.call)

    def hand_over(self, prepared: Prepared) -> None:
        """Its answer comes by its ticket, or never. So only the newest such calls stay in memory."""
        self._handed_over.append(prepared.ticket)
        if len(self._handed_over) > MOST_HANDED_OVER:
            self._forget(self._handed_over.popleft())

    def close(self) -> None:
        for ticket in list(self._waiting):
            self._forget(ticket)

    def _forget(self, ticket: str | None) -> None:
        """The ticket stays good."""
        if prepared := self._waiting.pop(ticket, None):
            prepared.result = self._pipeline.conclude(prepared.call, cancelled(prepared.call))


async def _answered(call: Call, found: store.Ticketed, answer: Answer, decision: Decision) -> Ruling:
    """The ruling on a call that has been planned anew, from the answer to its first plan."""
    question = Question.about(call)
    if decision.verdict is Verdict.DENY:
        return Ruling(decision, refusal_text(decision))
    if call.resumed and found.shown and Choice(answer.choice).approves:
        await offload(call.resumed.ensure_as_shown)
        if not found.shown.covers(decision):
            raise not_as_shown()
        decision = decision._replace(read_only=decision.read_only or found.shown.read_only)
    return await question.answered(decision, answer, found.request)
