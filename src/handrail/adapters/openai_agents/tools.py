"""Handrail's tools as the SDK's function tools. A call that needs approval interrupts the run."""

import json
from contextlib import suppress
from typing import Any

from agents import FunctionTool, RunContextWrapper, ToolApprovalItem, ToolOutputImage, ToolOutputText
from agents.tool_context import ToolContext

from handrail.adapters.openai_agents.calls import Calls, Part
from handrail.core.approval import ApprovalRequest
from handrail.core.images import without_oversize
from handrail.core.result import Result
from handrail.core.tool import Tool
from handrail.toolbox import Toolbox

_MOST_LISTED = 100
"""Chat Completions takes 128 tools, and the agent may have some of its own."""
_NOT_LOADED = "Load it with tool_search first."


class HandrailTools(list[Any]):
    """A list of `FunctionTool`, to give as `Agent(tools=...)`.

    The SDK ends a run at a name that is not listed, so a deferred tool is listed by name until it is loaded.
    """

    def __init__(self, box: Toolbox) -> None:
        self._box = box
        self._calls = Calls(box)
        tools = {tool.name: tool for tool in (*box.tools(), *box.tools(everything=True))}
        super().__init__(self._adapt(tool, place < _MOST_LISTED) for place, tool in enumerate(tools.values()))

    def request_for(self, interruption: ToolApprovalItem) -> ApprovalRequest | None:
        """Its title, diff and reasons. None for another tool's call, and for broken arguments."""
        call_id, name = interruption.call_id or "", interruption.name or ""
        return self._calls.request([Part(call_id, name, _parsed(interruption.arguments))])

    def _adapt(self, tool: Tool, is_named_early: bool) -> FunctionTool:
        def is_enabled(context: RunContextWrapper[Any], agent: object) -> bool:
            if any(each.name == tool.name for each in self._box.tools()):
                adapted.description, adapted.params_json_schema = tool.description, dict(tool.schema)
                return True
            adapted.description, adapted.params_json_schema = (
                _NOT_LOADED,
                {"type": "object", "properties": {}},
            )
            return is_named_early and any(each.name == tool.name for each in self._box.tools(everything=True))

        async def needs_approval(
            context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str
        ) -> bool:
            return await self._calls.need_approval(context, [Part(call_id, tool.name, arguments)])

        async def invoke(context: ToolContext[Any], arguments: str) -> object:
            part = Part(context.tool_call_id, tool.name, _parsed(arguments))
            return _output(await self._calls.run(context, context.tool_name, part))

        adapted = FunctionTool(
            name=tool.name,
            description=tool.description,
            params_json_schema=dict(tool.schema),
            on_invoke_tool=invoke,
            strict_json_schema=False,
            is_enabled=is_enabled,
            needs_approval=needs_approval,
        )
        return adapted


def _parsed(arguments: str | None) -> object:
    """What is no object stays text, for the pipeline to say what is wrong with it."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(arguments or "{}"), dict):
            return parsed
    return arguments


def _output(result: Result) -> object:
    result = without_oversize(result)
    images = [ToolOutputImage(image_url=image.data_url) for image in result.images]
    return [ToolOutputText(text=result.text), *images] if images else result.text
