"""Passes on the prompts and resources of the session's MCP servers. Each use goes through the gate."""

from collections.abc import Awaitable, Callable
from typing import Any

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from handrail.core.ports.mcp import GET_PROMPT, READ_RESOURCE, Json, Offer
from handrail.core.result import Result
from handrail.core.tool import Tool
from handrail.toolbox import Toolbox

RequestContext = ServerRequestContext[Any, Any]
Resumable = types.CallToolRequestParams | types.GetPromptRequestParams | types.ReadResourceRequestParams
Caller = Callable[[RequestContext, Resumable, str, Json], Awaitable[Result | types.InputRequiredResult]]


class Gateway:
    """A prompt is named SERVER:PROMPT. A resource keeps its URI, since results link to it."""

    def __init__(self, box: Toolbox, call: Caller) -> None:
        self._box = box
        self._call = call

    def handlers(self) -> dict[str, Any]:
        return {
            "on_list_prompts": self._list_prompts,
            "on_get_prompt": self._get_prompt,
            "on_list_resources": self._list_resources,
            "on_list_resource_templates": self._list_templates,
            "on_read_resource": self._read_resource,
        }

    async def _list_prompts(self, context: RequestContext, params: object) -> types.ListPromptsResult:
        prompts = [prompt | {"name": name} for name, (_, prompt) in (await self._prompts()).items()]
        return types.ListPromptsResult.model_validate({"prompts": prompts})

    async def _list_resources(self, context: RequestContext, params: object) -> types.ListResourcesResult:
        resources = [each for _, offer in await self._offers(READ_RESOURCE) for each in offer.resources]
        return types.ListResourcesResult.model_validate({"resources": resources})

    async def _list_templates(
        self, context: RequestContext, params: object
    ) -> types.ListResourceTemplatesResult:
        templates = [each for _, offer in await self._offers(READ_RESOURCE) for each in offer.templates]
        return types.ListResourceTemplatesResult.model_validate({"resourceTemplates": templates})

    async def _get_prompt(
        self, context: RequestContext, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        if not (found := (await self._prompts()).get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"There is no prompt {params.name}. List the prompts again.")
        tool, prompt = found
        arguments = {"name": prompt["name"], "arguments": params.arguments or {}}
        outcome = await self._call(context, params, tool.name, arguments)
        if isinstance(outcome, Result):
            return types.GetPromptResult.model_validate(_part_of(outcome, "messages"))
        return outcome

    async def _read_resource(
        self, context: RequestContext, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult | types.InputRequiredResult:
        offers = await self._offers(READ_RESOURCE)
        best = max(offers, key=lambda pair: _claim(pair[1], params.uri), default=None)
        if not best or not _claim(best[1], params.uri):
            raise MCPError(types.INVALID_PARAMS, f"No server has the resource {params.uri}. List them again.")
        outcome = await self._call(context, params, best[0].name, {"uri": params.uri})
        if isinstance(outcome, Result):
            return types.ReadResourceResult.model_validate(_part_of(outcome, "contents"))
        return outcome

    async def _prompts(self) -> dict[str, tuple[Tool, Json]]:
        return {
            f"{tool.server}:{prompt['name']}": (tool, prompt)
            for tool, offer in await self._offers(GET_PROMPT)
            for prompt in offer.prompts
        }

    async def _offers(self, real_name: str) -> list[tuple[Tool, Offer]]:
        """Only of servers for which the catalog has that tool, so that what is denied is not listed."""
        offers = await self._box.mcp_offers()
        tools = self._box.tools(everything=True)
        return [(tool, offers[tool.server]) for tool in tools if tool.server and tool.real_name == real_name]


def _claim(offer: Offer, uri: str) -> int:
    """How well the URI fits a server: best if it is listed, else by how much of a template it begins with."""
    if any(resource["uri"] == uri for resource in offer.resources):
        return len(uri) + 1
    starts = [template["uriTemplate"].partition("{")[0] for template in offer.templates]
    starts += [resource["uri"].partition(":")[0] + ":" for resource in offer.resources]
    return max((len(start) for start in starts if uri.startswith(start)), default=0)


def _part_of(result: Result, key: str) -> Json:
    if not result.ok or key not in result.data:
        raise MCPError(types.INVALID_REQUEST, result.text, {"handrail/status": result.status.value})
    return {key: result.data[key]}
