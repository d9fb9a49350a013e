"""A pydantic-ai toolset. A call that needs approval raises `ApprovalRequired`."""

from typing import Any

from pydantic_ai import ApprovalRequired, BinaryContent, RunContext, ToolDefinition, ToolReturn
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool
from pydantic_core import SchemaValidator, core_schema

from handrail.adapters.approvals import KeptCalls, call_key, request_to_dict
from handrail.core.approval import Choice
from handrail.core.images import without_oversize
from handrail.toolbox import Toolbox

# The pipeline validates, and tells the model how to mend a call.
_ANY_ARGUMENTS = SchemaValidator(core_schema.any_schema())


class HandrailToolset(AbstractToolset[Any]):
    """The request's title, diff and reasons are in `DeferredToolRequests.metadata`, by call id.

    To remember an approval, resume with the metadata `{"answer": "session"}` or `{"answer": "always"}`.
    """

    def __init__(self, box: Toolbox) -> None:
        self._box = box
        self._asked = KeptCalls(box)

    @property
    def id(self) -> str:
        return "handrail"

    async def get_instructions(self, ctx: RunContext[Any]) -> str:
        return self._box.instructions()

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = {}
        for schema in self._box.schemas("mcp"):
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
        key = call_key(ctx.tool_call_id, name, tool_args)
        prepared = self._asked.pop(key, None) if ctx.tool_call_approved else None
        prepared = prepared or await self._box.attempt(name, tool_args, call_id=ctx.tool_call_id)
        if prepared.request and not ctx.tool_call_approved:
            self._asked.keep(key, prepared)
            raise ApprovalRequired(request_to_dict(prepared.request))
        result = await self._box.execute(prepared, (ctx.tool_call_metadata or {}).get("answer", Choice.ONCE))
        result = without_oversize(result)
        images = [BinaryContent(image.content, media_type=image.media_type) for image in result.images]
        return ToolReturn(result.text, content=images or None, metadata=result.to_dict())
