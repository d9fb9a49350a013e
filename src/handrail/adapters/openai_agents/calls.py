"""The SDK first asks whether a call needs approval. It runs the call later, perhaps in another process."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple

from agents import Agent, RunContextWrapper, ToolApprovalItem

from handrail.adapters.approvals import call_key
from handrail.core.approval import Answer, ApprovalRequest, Choice
from handrail.core.effects import Escalate
from handrail.core.result import Result
from handrail.pipeline.prepared import Prepared
from handrail.toolbox import Toolbox

_MOST_UNASKED = 1000
_TICKETS = "handrail_ticket"
_NO_AGENT = Agent[Any](_TICKETS)
_NOT_SHOWN = Answer(
    Choice.DENY, "this was not part of what they were shown. Make the call again, on its own."
)
_NOT_FOR_GOOD = Answer(
    Choice.DENY, "leaving the sandbox needs a person each time, and this tool is always approved."
)


class Part(NamedTuple):
    """One of our calls. One of the SDK's has several if it lists several commands."""

    call_id: str
    tool: str
    arguments: Any
    position: int = 0

    @property
    def key(self) -> str:
        return call_key("openai_agents", *self)


class Calls:
    def __init__(self, box: Toolbox) -> None:
        self._box = box
        self._unasked: dict[str, Prepared] = {}

    def request(self, parts: Sequence[Part]) -> ApprovalRequest | None:
        """All that is asked about them, as one."""
        records = (self._box.kept_calls.records.get(part.key) for part in parts)
        tickets = [record.value for record in records if record and record.value]
        asked = list(filter(None, map(self._box.request_for, tickets)))
        if not asked:
            return None
        return asked[0]._replace(
            title="\n".join(each.title for each in asked),
            diff="".join(each.diff for each in asked),
            effects=tuple(effect for each in asked for effect in each.effects),
            reasons=tuple(dict.fromkeys(reason for each in asked for reason in each.reasons)),
            grants=tuple(dict.fromkeys(grant for each in asked for grant in each.grants)),
        )

    async def need_approval(self, context: RunContextWrapper[Any], parts: Sequence[Part]) -> bool:
        # The SDK asks again at each resume. A new plan must not take the place of one that was shown.
        if any(_ticket_in(context, part) for part in parts):
            return True
        prepared = {part.key: await self._prepare(part) for part in parts}
        pauses = any(each.request for each in prepared.values())
        for key, each in prepared.items():
            if pauses:
                _put_ticket_in(context, key, each.ticket)
                self._box.kept_calls.records.put(key, each.ticket)  # `request_for` is given no context.
                self._box.kept_calls.hand_over(each)
            else:
                self._unasked[key] = each
        while len(self._unasked) > _MOST_UNASKED:  # Their runs have ended early.
            self._box.discard(self._unasked.pop(next(iter(self._unasked))))
        return pauses

    async def run(self, context: RunContextWrapper[Any] | None, name: str, part: Part) -> Result:
        """`name` is the tool's in the SDK."""
        if prepared := self._unasked.pop(part.key, None):
            return await self._box.execute(prepared)
        if not (context and context.is_tool_approved(name, part.call_id)):
            return await self._box.call(part.tool, part.arguments, call_id=part.call_id)
        # What approves a call that was never made is `always_approve`.
        for_good = bool(context.is_tool_approved(name, secrets.token_hex()))
        if ticket := _ticket_in(context, part):
            return await self._box.resume(ticket, _yes(self._box.request_for(ticket), for_good))
        prepared = await self._box.attempt(part.tool, part.arguments, call_id=part.call_id)
        return await self._box.execute(prepared, _yes(prepared.request, True) if for_good else _NOT_SHOWN)

    async def _prepare(self, part: Part) -> Prepared:
        if part.key in self._unasked:
            return self._unasked.pop(part.key)
        return await self._box.prepare(part.tool, part.arguments, call_id=part.call_id)


def _put_ticket_in(context: RunContextWrapper[Any], key: str, ticket: str | None) -> None:
    """As the reason for refusing a call that was never made: a saved run has no other room for it."""
    call = {"type": "custom_tool_call", "call_id": key, "name": _TICKETS, "input": ""}
    context.reject_tool(ToolApprovalItem(_NO_AGENT, call, tool_name=_TICKETS), rejection_message=ticket)


def _ticket_in(context: RunContextWrapper[Any], part: Part) -> str | None:
    return context.get_rejection_message(_TICKETS, part.key)


def _yes(request: ApprovalRequest | None, for_good: bool) -> Answer:
    leaves = request and any(isinstance(each, Escalate) and each.unsandboxed for each in request.effects)
    return _NOT_FOR_GOOD if for_good and leaves else Answer(Choice.ONCE)
