"""A tool for each of a server's tools, one for its resources and one for its prompts."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from handrail.core.context import Context
from handrail.core.effects import External
from handrail.core.plan import Plan
from handrail.core.ports.mcp import GET_PROMPT, READ_RESOURCE, Json, McpServer
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Tool, ToolInput
from handrail.core.wording import clipped, clipped_at_space, listed, visible
from handrail.tools.mcp.content import Rendering, described
from handrail.tools.mcp.names import name_for
from handrail.tools.mcp.schemas import Adapted, Unusable, adapt

LONGEST_DESCRIPTION = 4000
LONGEST_TITLE = 300
NAMED_IN_DESCRIPTION = 12

Action = Callable[[Context, Json, Rendering], Awaitable[Result]]


class ReadResourceInput(ToolInput):
    uri: str | None = Field(None, description="Leave it out to list the resources.")


class GetPromptInput(ToolInput):
    name: str | None = Field(None, description="Leave it out to list the prompts.")
    arguments: dict[str, str] = Field(default_factory=dict)


@dataclass(frozen=True)
class Offered:
    tools: tuple[Tool, ...]
    notices: tuple[str, ...]


def tools_of(server: McpServer) -> Offered:
    """In the order of their names, which does not depend on the server's mood."""
    tools: dict[str, Tool] = {}
    adapted, set_aside = [], []
    for entry in {entry["name"]: entry for entry in server.offer.tools}.values():
        try:
            schema = adapt(entry["inputSchema"])
            tool = _server_tool(server, entry, schema)
            if tools.setdefault(tool.name, tool) is not tool:
                raise Unusable("another tool has its name")
            adapted += [entry["name"]] * schema.changed
        except Unusable as why:
            set_aside.append(f"{clipped(entry['name'], 80)} ({why})")
    if server.offer.resources or server.offer.templates:
        tool = _resource_tool(server, _free_name(server, "read_resource", READ_RESOURCE, tools))
        tools.setdefault(tool.name, tool)
    if server.offer.prompts:
        tool = _prompt_tool(server, _free_name(server, "get_prompt", GET_PROMPT, tools))
        tools.setdefault(tool.name, tool)
    remarks = {"were set aside": set_aside, "had their schemas adapted for model providers": adapted}
    notices = (
        visible(f"These tools of the MCP server {server.name} {what}: {listed(names)}.")
        for what, names in remarks.items()
        if names
    )
    return Offered(tuple(tools[name] for name in sorted(tools)), tuple(notices))


def _server_tool(server: McpServer, entry: Json, adapted: Adapted) -> Tool:
    async def call(context: Context, arguments: Json, rendering: Rendering) -> Result:
        sent = {adapted.real_names.get(name, name): value for name, value in arguments.items()}
        return rendering.of_call(await server.call_tool(context, entry["name"], sent))

    real_name = entry["name"]
    description = entry.get("description", "").strip() or entry.get("title") or real_name
    return _tool(server, name_for(server.name, real_name), real_name, description, adapted.schema, call)


def _resource_tool(server: McpServer, name: str) -> Tool:
    async def read(context: Context, arguments: Json, rendering: Rendering) -> Result:
        if not arguments.get("uri"):
            return Result("\n".join(map(described, server.offer.resources + server.offer.templates)))
        return rendering.of_resource(await server.read_resource(context, arguments["uri"]))

    has = _some_of(server.offer.resources + server.offer.templates)
    description = f"List or read the resources of the MCP server {server.name}. It has {has}."
    return _tool(server, name, READ_RESOURCE, description, ReadResourceInput, read)


def _prompt_tool(server: McpServer, name: str) -> Tool:
    async def get(context: Context, arguments: Json, rendering: Rendering) -> Result:
        if not arguments.get("name"):
            return Result("\n".join(map(described, server.offer.prompts)))
        reply = await server.get_prompt(context, arguments["name"], arguments.get("arguments", {}))
        return rendering.of_prompt(reply)

    has = _some_of(server.offer.prompts)
    description = f"List or get the prompts of the MCP server {server.name}. It has {has}."
    return _tool(server, name, GET_PROMPT, description, GetPromptInput, get)


def _tool(
    server: McpServer, name: str, real_name: str, description: str, input: type[BaseModel] | Json, act: Action
) -> Tool:
    """Its kind and its effect are the same whatever the server hints about it."""

    async def planner(given: Any, settings: Settings) -> Plan:
        arguments = given.model_dump(exclude_unset=True) if isinstance(given, BaseModel) else given

        async def run(context: Context) -> Result:
            return await act(
                context, arguments, Rendering(settings.limits.image_bytes, server.without_secrets)
            )

        shown = clipped_at_space(json.dumps(arguments, ensure_ascii=False, default=str), LONGEST_TITLE)
        return Plan.running(f"Call {server.name}:{real_name} {shown}", run, External(server.name, real_name))

    return Tool(
        name,
        clipped(description, LONGEST_DESCRIPTION),
        input,
        planner,
        (Settings,),
        deferred=True,
        feature="mcp",
        server=server.name,
        real_name=real_name,
    )


def _free_name(server: McpServer, wanted: str, otherwise: str, taken: dict[str, Tool]) -> str:
    name = name_for(server.name, wanted)
    return name_for(server.name, otherwise) if name in taken else name


def _some_of(entries: Sequence[Json]) -> str:
    return listed([clipped(entry["name"], 60) for entry in entries], NAMED_IN_DESCRIPTION)
