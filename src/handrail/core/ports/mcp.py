"""The MCP servers that a session uses. What they say is passed on as plain data, in the protocol's shape."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from handrail.core.context import Context

Json = dict[str, Any]

READ_RESOURCE = "resources/read"
GET_PROMPT = "prompts/get"
"""In a rule, these two stand in the place of a tool's name."""


@dataclass(frozen=True)
class Offer:
    tools: tuple[Json, ...] = ()
    prompts: tuple[Json, ...] = ()
    resources: tuple[Json, ...] = ()
    templates: tuple[Json, ...] = ()
    instructions: str = ""


class McpServer(Protocol):
    """Each request needs its `External` effect approved, and starts the server again if it has died."""

    name: str
    offer: Offer
    """What it last listed. This outlasts its death."""

    async def call_tool(self, context: Context, tool: str, arguments: Json) -> Json: ...

    async def read_resource(self, context: Context, uri: str) -> Json: ...

    async def get_prompt(self, context: Context, prompt: str, arguments: Mapping[str, str]) -> Json: ...

    def without_secrets(self, text: str) -> str:
        """Replies are masked already. This is for text that has been decoded from one."""
