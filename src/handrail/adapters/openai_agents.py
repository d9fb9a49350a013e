"""Tools for the OpenAI Agents SDK. A call that needs approval interrupts the run."""

import json
import secrets
from contextlib import suppress
from typing import Any

from agents import FunctionTool, RunContextWrapper, ToolApprovalItem, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext

from handrail.adapters.approvals import KeptCalls, call_key
from handrail.core.approval import Answer, ApprovalRequest, Choice
from handrail.core.effects import Escalate
from handrail.core.images import without_oversize
from handrail.core.result import Result
from handrail.core.tool import Tool
from handrail.toolbox import Toolbox


class HandrailTools(list[Any]):
    """A list of `FunctionTool`, to give as `Agent(tools=...)`. Deferred ones are enabled once loaded."""

    def __init__(self, box: Toolbox) -> None:
        self._box = box
        self._prepared = KeptCalls(box)
        tools = {tool.name: tool for tool in (*box.tools(), *box.tools(everything=True))}
        super().__init__(map(self._adapt, tools.values()))

    def request_for(self, interruption: ToolApprovalItem) -> ApprovalRequest | None:
        """Its title, diff and reasons. None for another tool's or session's, and for broken arguments."""
        key = call_key(interruption.call_id, interruption.name or "", _parsed(interruption.arguments))
        prepared = self._prepared.get(key)
        return prepared.request if prepared else None

    def _adapt(self, tool: Tool) -> FunctionTool:
        async def needs_approval(
            context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
        ) -> bool:
            key = call_key(call_id, tool.name, arguments)
            if key not in self._prepared:
                self._prepared.keep(key, await self._box.prepare(tool.name, arguments, call_id=call_id))
            return self._prepared[key].request is not None

        async def invoke(context: ToolContext[Any], arguments: str) -> object:
            call_id = context.tool_call_id
            prepared = self._prepared.pop(call_key(call_id, tool.name, _parsed(arguments)), None)
            prepared = prepared or await self._box.prepare(tool.name, arguments, call_id=call_id)
            answer = _answer(context, prepared.request) if prepared.request else None
            return _output(await self._box.execute(prepared, answer))

        return FunctionTool(
            name=tool.name,
            description=tool.description,
            params_json_schema=dict(tool.schema),
            on_invoke_tool=invoke,
            strict_json_schema=False,
            is_enabled=lambda context, agent: any(each.name == tool.name for each in self._box.tools()),
            needs_approval=needs_approval,
        )


def _parsed(arguments: str | None) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(arguments or "{}")
    return arguments


def _answer(context: ToolContext[Any], request: ApprovalRequest) -> Answer:
    if not context.is_tool_approved(context.tool_name, context.tool_call_id):
        return Answer(Choice.DENY)
    # What approves a call that was never made is `always_approve`.
    blanket = context.is_tool_approved(context.tool_name, secrets.token_hex())
    if blanket and any(isinstance(effect, Escalate) and effect.unsandboxed for effect in request.effects):
        return Answer(
            Choice.DENY, "leaving the sandbox needs a person each time, and this tool is always approved."
        )
    return Answer(Choice.ONCE)


def _output(result: Result) -> object:
    result = without_oversize(result)
    images = [ToolOutputImage(image_url=image.data_url) for image in result.images]
    return [ToolOutputText(text=result.text), *images] if images else result.text
