"""One session of the editor's: its prompts, its permission requests and its updates, in order."""

import asyncio
import logging
from collections import deque
from collections.abc import Sequence
from typing import Any

import acp
from acp import schema

from handrail.agent.model import Reply, UserMessage
from handrail.agent.updates import Stop
from handrail.core.approval import ApprovalRequest, Choice
from handrail.core.errors import HandrailError
from handrail.core.events import Event, EventKind
from handrail.core.wording import encodable, visible
from handrail.servers.acp.cards import Cards
from handrail.servers.acp.content import fenced, read_prompt, text_block
from handrail.servers.acp.unsaved import UnsavedText
from handrail.servers.showing import commands_in, cut_arguments, escalations_in, sendable
from handrail.toolbox import Toolbox

log = logging.getLogger(__name__)

_STOP_REASONS: dict[Stop, Any] = {
    Stop.MAX_TURNS: "max_turn_requests",
    Stop.MAX_CALLS: "max_turn_requests",
    Stop.MAX_TOKENS: "max_tokens",
    Stop.LENGTH: "max_tokens",
    Stop.REFUSAL: "refusal",
    Stop.CANCELLED: "cancelled",
}
_OPTIONS = [
    schema.PermissionOption(option_id=Choice.ONCE.value, name="Allow", kind="allow_once"),
    schema.PermissionOption(
        option_id=Choice.SESSION.value, name="Allow for this session", kind="allow_always"
    ),
    schema.PermissionOption(option_id=Choice.ALWAYS.value, name="Always allow", kind="allow_always"),
    schema.PermissionOption(option_id=Choice.DENY.value, name="Deny", kind="reject_once"),
    schema.PermissionOption(option_id=Choice.NEVER.value, name="Never allow", kind="reject_always"),
]


class EditorSession:
    def __init__(
        self,
        box: Toolbox,
        resume: str | None,
        client: acp.Client,
        files: schema.FileSystemCapabilities,
        folder: str,
    ) -> None:
        self.box = box
        self._client = client
        self._cards = Cards(box, folder, self._send)
        self.loop = box.loop(resume=resume, on_event=self._cards.show)
        self.id = self.loop.thread.id
        self._unsent: deque[Any] = deque()
        self._sending: asyncio.Task[None] | None = None
        self._prompting = asyncio.Lock()
        self._unsaved = UnsavedText(
            client, self.id, bool(files.write_text_file), self._cards.editor_path, self._choose
        )
        box.add_approver(self._approve)
        box.add_change_guard(self._cards.note_changes)
        if files.read_text_file:
            box.add_change_guard(self._unsaved.guard)

    async def prompt(self, blocks: Sequence[object]) -> schema.PromptResponse:
        task, attached, images = read_prompt(blocks)
        async with self._prompting:
            try:
                outcome = await self.loop.run(task, attached=attached, images=images)
            finally:
                self._cards.drop_drafts()
                self._unsaved.end_turn()
            if outcome.stop not in (Stop.DONE, Stop.CANCELLED, Stop.ERROR):
                self._cards.say(f"\n\n{outcome.reason}")
            await self._flush()
        if outcome.stop is Stop.ERROR:
            raise HandrailError(outcome.reason)
        return schema.PromptResponse(stop_reason=_STOP_REASONS.get(outcome.stop, "end_turn"))

    async def replay(self) -> None:
        for message in self.loop.thread.messages:
            if isinstance(message, UserMessage):
                self._send(schema.UserMessageChunk(content=text_block(message.request or message.text)))
            elif not isinstance(message, Reply):
                data = {"status": message.status, "data": {}}
                self._cards.show(Event(EventKind.RESULT, message.call_id, message.name, message.text, data))
            elif message.text:
                self._cards.say(message.text)
        await self._flush()

    async def close(self) -> None:
        self.loop.cancel()
        async with self._prompting:
            await self.box.close()
        if self._sending:
            self._sending.cancel()

    async def _approve(self, request: ApprovalRequest) -> str:
        card = self._cards.card(request.call_id, request.tool, request.agent)
        lines = [*commands_in(request), *cut_arguments(request), *escalations_in(request), *request.reasons]
        lines += [f"Session and always would allow: {', '.join(request.grants)}"] if request.grants else []
        call = schema.ToolCallUpdate(
            tool_call_id=card.id,
            title=visible(f"[{request.agent}] " * bool(request.agent) + request.title),
            kind=self._cards.kind_of(request.tool),
            content=[*card.diffs, fenced(visible("\n".join(lines)))],
            raw_input=None if card.diffs else sendable(dict(request.arguments)),
        )
        options = [option for option in _OPTIONS if request.grants or option.kind != "allow_always"]
        return await self._request(call, options) or Choice.DENY

    async def _choose(
        self, call_id: str, question: str, options: list[schema.PermissionOption]
    ) -> str | None:
        card = self._cards.card(call_id, "edit")
        call = schema.ToolCallUpdate(tool_call_id=card.id, title=encodable(question))
        return await self._request(call, options)

    async def _request(
        self, call: schema.ToolCallUpdate, options: list[schema.PermissionOption]
    ) -> str | None:
        await self._flush()
        answer = await self._client.request_permission(session_id=self.id, tool_call=call, options=options)
        chosen = getattr(answer.outcome, "option_id", None)
        return chosen if chosen in [option.option_id for option in options] else None

    def _send(self, update: Any) -> None:
        if self._unsent and _replaces(update, self._unsent[-1]):
            self._unsent.pop()
        self._unsent.append(update)
        if not self._sending or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())

    async def _send_all(self) -> None:
        while self._unsent:
            try:
                await self._client.session_update(session_id=self.id, update=self._unsent.popleft())
            except (OSError, ValueError) as error:
                log.info("An update did not reach the editor: %r", error)

    async def _flush(self) -> None:
        if self._sending:
            await asyncio.shield(self._sending)


def _replaces(update: Any, earlier: Any) -> bool:
    """So that a command that prints faster than the editor reads builds up no queue."""
    if not (isinstance(update, schema.ToolCallProgress) and isinstance(earlier, schema.ToolCallProgress)):
        return False
    return update.tool_call_id == earlier.tool_call_id and earlier.model_fields_set <= update.model_fields_set
