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
from handrail.core.result import Result, Status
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
        known = tuple(schema["name"] for schema in listed)
        # A wrapper may have put a prefix before our names.
        called = {call.tool_name for _, call in _calls_in(ctx)}.difference(known)
        others = self._box.schemas("mcp", everything=True) if called else []
        return listed + [
            schema
            for schema in others
            if schema["name"] not in known and any(name.endswith(schema["name"]) for name in called)
        ]

    async def _attempt(self, name: str, arguments: dict[str, Any], ctx: RunContext[Any]) -> Result:
        prepared = await self._box.attempt(name, arguments, call_id=ctx.tool_call_id)
        if prepared.request:
            kept = {"ticket": prepared.ticket, "arguments": call_key(arguments)}
            self._box.kept_calls.records.put(_key(ctx), kept)
            self._box.kept_calls.hand_over(prepared)
            raise ApprovalRequired(request_to_dict(prepared.request) | {"question": kept})
        return await self._box.execute(prepared)

    async def _resume(self, name: str, arguments: dict[str, Any], ctx: RunContext[Any]) -> Result | None:
        """None if the yes was not to a question of ours, which is then asked."""
        given, record = ctx.tool_call_metadata or {}, self._box.kept_calls.records.get(_key(ctx))
        if not (kept := given.get("question") or (record and record.value)):
            return None
        ticket, answer = kept["ticket"], given.get("answer", Choice.ONCE)
        _, sent = _this_call(ctx)
        if call_key(arguments) == kept["arguments"] or (sent and arguments == sent.args_as_dict()):
            return await self._box.resume(ticket, answer)
        # The person has written these arguments, with `override_args`, in place of those that were shown.
        refusal = await self._box.kept_calls.refusal_for_changed_files(ticket)
        withdrawn = await self._box.resume(ticket, Answer(Choice.DENY, "they changed the arguments."))
        if refusal or withdrawn.status is not Status.DENIED:
            return refusal or withdrawn
        prepared = await self._box.attempt(name, arguments, call_id=ctx.tool_call_id)
        return await self._box.execute(prepared, answer)


def _calls_in(ctx: RunContext[Any]) -> Iterator[tuple[ModelResponse, ToolCallPart]]:
    """The newest first."""
    responses = (message for message in reversed(ctx.messages) if isinstance(message, ModelResponse))
    return ((response, call) for response in responses for call in response.tool_calls)


def _this_call(ctx: RunContext[Any]) -> tuple[ModelResponse, ToolCallPart] | tuple[None, None]:
    return next((pair for pair in _calls_in(ctx) if pair[1].tool_call_id == ctx.tool_call_id), (None, None))


def _key(ctx: RunContext[Any]) -> str:
    """Where the call's ticket is kept, since pydantic-ai does not itself hand a request's metadata back."""
    response, call = _this_call(ctx)
    conversation = (response and response.conversation_id) or ctx.conversation_id
    sent = [call.tool_name, call.args_as_dict()] if call else [ctx.tool_name]
    return call_key("pydantic_ai", conversation, ctx.tool_call_id, sent)
