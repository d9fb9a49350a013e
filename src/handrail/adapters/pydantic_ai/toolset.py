"""A pydantic-ai toolset. A call that needs approval raises `ApprovalRequired`."""

from collections.abc import Iterator
from typing import Any

from pydantic_ai import (
    ApprovalRequired,
    BinaryContent,
    ModelResponse,
    RunContext,
    ToolCallPart,
    ToolDefinition,
    ToolReturn,
)
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from handrail.adapters.approvals import call_key, request_to_dict
from handrail.core.approval import Answer, Choice
from handrail.core.images import without_oversize
from handrail.core.result import Result
from handrail.toolbox import Toolbox

# The pipeline validates, and tells the model how to mend a call.
_ANY_ARGUMENTS = SchemaValidator(core_schema.any_schema())


class HandrailToolset(AbstractToolset[Any]):
    """The request's title, diff and reasons are in `DeferredToolRequests.metadata`, by call id.

    To remember an approval, resume with the metadata `{"answer": "session"}` or `{"answer": "always"}`.
    """

    def __init__(self, box: Toolbox) -> None:
        self._box = box

    @property
    def id(self) -> str:
        return "handrail"

    async def get_instructions(self, ctx: RunContext[Any]) -> str:
        return self._box.instructions()

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = {}
        for schema in self._schemas(ctx):
            definition = ToolDefinition(
                name=schema["name"],
                description=schema["description"],
                parameters_json_schema=schema["inputSchema"],
                strict=False,
            )
            tools[definition.name] = ToolsetTool(
                toolset=self, tool_def=definition, max_retries=3, args_validator=_ANY_ARGUMENTS
            )
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> ToolReturn[str]:
        result = await self._resume(name, tool_args, ctx) if ctx.tool_call_approved else None
        result = without_oversize(result or await self._attempt(name, tool_args, ctx))
        images = [BinaryContent(image.content, media_type=image.media_type) for image in result.images]
        return ToolReturn(result.text, content=images or None, metadata=result.to_dict())

    def _schemas(self, ctx: RunContext[Any]) -> list[dict[str, Any]]:
        """A deferred tool that the model has called is listed too: it may wait for a yes in a new session."""
        listed = self._box.schemas("mcp")
        missing = {call.tool_name for _, call in _calls_in(ctx)} - {schema["name"] for schema in listed}
        others = self._box.schemas("mcp", everything=True) if missing else []
        return listed + [schema for schema in others if schema["name"] in missing]

    async def _attempt(self, name: str, arguments: dict[str, Any], ctx: RunContext[Any]) -> Result:
        prepared = await self._box.attempt(name, arguments, call_id=ctx.tool_call_id)
        if prepared.request:
            for key in _keys(ctx):
                self._box.records.put(key, {"ticket": prepared.ticket, "call": call_key(name, arguments)})
            self._box.hand_over(prepared)
            raise ApprovalRequired(request_to_dict(prepared.request))
        return await self._box.execute(prepared)

    async def _resume(self, name: str, arguments: dict[str, Any], ctx: RunContext[Any]) -> Result | None:
        """None if the yes was not to a question of ours, which is then asked."""
        record = next(filter(None, map(self._box.records.get, _keys(ctx, is_resumed=True))), None)
        if not record:
            return None
        ticket, answer = record.value["ticket"], (ctx.tool_call_metadata or {}).get("answer", Choice.ONCE)
        if record.value["call"] == call_key(name, arguments) or not self._box.request_for(ticket):
            return await self._box.resume(ticket, answer)
        # The person has written these arguments, with `override_args`, in place of those that were shown.
        await self._box.resume(ticket, Answer(Choice.DENY, "they changed the arguments."))
        prepared = await self._box.attempt(name, arguments, call_id=ctx.tool_call_id)
        return await self._box.execute(prepared, answer)


def _calls_in(ctx: RunContext[Any]) -> Iterator[tuple[ModelResponse, ToolCallPart]]:
    """The newest first."""
    responses = (message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
    return ((response, call) for response in responses for call in response.tool_calls)


def _keys(ctx: RunContext[Any], *, is_resumed: bool = False) -> list[str]:
    """Where the call's ticket is kept. A history that a program has rebuilt may name no conversation."""
    response, call = next(
        (pair for pair in _calls_in(ctx) if pair[1].tool_call_id == ctx.tool_call_id), (None, None)
    )
    named = response and response.conversation_id
    conversations = [named] if named and is_resumed else [named or ctx.conversation_id, None]
    sent = [call.tool_name, call.args_as_dict()] if call else [ctx.tool_name]
    return [call_key("pydantic_ai", each, ctx.tool_call_id, sent) for each in conversations]
