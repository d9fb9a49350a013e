"""One conversation with a server, on the official SDK, in either era of the protocol."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import mcp_types as types
from mcp import Client
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError

from handrail.core.errors import Failed
from handrail.core.ports.mcp import Json, Offer
from handrail.core.settings import McpServerSettings
from handrail.core.version import VERSION
from handrail.mcp_client.program import Program
from handrail.mcp_client.transports import over_http, over_stdio

MOST_PAGES = 1000
RELISTEN_SECONDS = 5
_SCHEMA_AS_SENT = "handrail/inputSchema"
_LIST_CHANGES = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)

# With no handler at all, the SDK's tracebacks would be printed on the user's terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class McpConnection:
    def __init__(self, settings: McpServerSettings, program: Program | None) -> None:
        self.over = False
        self._news = asyncio.Event()
        self._client = Client(
            over_stdio(program, self.end)
            if program
            else over_http(settings.url or "", settings.headers or {}),
            client_info=types.Implementation(name="handrail", version=VERSION),
            message_handler=self._hear,
            middleware=[_spare_odd_schemas],
            validate_tool_results=False,
            cache=None,
        )

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with self._client, anyio.create_task_group() as tasks:
            if self._client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                tasks.start_soon(self._listen)
            yield
            tasks.cancel_scope.cancel()

    def end(self) -> None:
        self.over = True
        self._news.set()

    async def changed(self) -> bool:
        """Wait until a list has changed (true), or the conversation is over."""
        if not self.over:
            await self._news.wait()
            self._news.clear()
        return not self.over

    async def load(self) -> Offer:
        client, has = self._client, self._client.server_capabilities
        tools = await _all_pages(client.list_tools, "tools") if has.tools else ()
        for tool in tools:
            tool["inputSchema"] = tool.get("_meta", {}).get(_SCHEMA_AS_SENT, tool["inputSchema"])
        return Offer(
            tools,
            await _if_served(client.list_prompts, "prompts") if has.prompts else (),
            await _if_served(client.list_resources, "resources") if has.resources else (),
            await _if_served(client.list_resource_templates, "resource_templates") if has.resources else (),
            client.instructions or "",
        )

    async def request(self, send: Callable[[Client], Awaitable[BaseModel]]) -> Json:
        """A `ConnectionError` says that it is over, and a `ConnectionRefusedError` that nothing was done."""
        try:
            return _plain(await send(self._client))
        except SessionNotFoundError:
            self.end()
            raise ConnectionRefusedError("it has forgotten the session") from None
        except ConnectionClosedError as error:
            self.end()
            raise ConnectionResetError(str(error.__cause__ or "")) from None
        except (MCPError, RuntimeError) as error:
            raise Failed(str(error)) from None
        except ValidationError as error:
            raise Failed(f"its reply is not valid MCP ({error.errors()[0]['msg']})") from None

    async def _hear(self, message: object) -> None:
        if isinstance(message, _LIST_CHANGES):
            self._news.set()

    async def _listen(self) -> None:
        """In the newer era, changes come only to a client that subscribes."""
        with suppress(MCPError):
            while True:
                with suppress(SubscriptionLost):
                    async with self._client.listen(
                        tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
                    ) as changes:
                        async for _ in changes:
                            self._news.set()
                        return
                await anyio.sleep(RELISTEN_SECONDS)
                self._news.set()


async def _all_pages(list_page: Callable[..., Awaitable[Any]], field: str) -> tuple[Json, ...]:
    entries: list[Json] = []
    cursors: list[str | None] = [None]
    while len(cursors) <= MOST_PAGES:
        page = await list_page(cursor=cursors[-1])
        entries += map(_plain, getattr(page, field))
        if page.next_cursor in cursors or not (page.next_cursor or getattr(page, field)):
            break
        cursors.append(page.next_cursor)
    return tuple(entries)


async def _if_served(list_page: Callable[..., Awaitable[Any]], field: str) -> tuple[Json, ...]:
    """Many servers claim lists that they do not serve, and their tools work all the same."""
    try:
        return await _all_pages(list_page, field)
    except ConnectionClosedError:
        raise
    except (MCPError, ValidationError):
        return ()


async def _spare_odd_schemas(message: Any, call_next: Any) -> Any:
    """The SDK would refuse a whole list for one bad schema. Carry such a one past it, to be judged alone."""
    reply = await call_next(message)
    tools = reply.get("tools") if message.method == "tools/list" else None
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict):
            tool.pop("outputSchema", None)
            if not _is_usual(schema := tool.get("inputSchema") or {}):
                tool |= {"inputSchema": {"type": "object"}, "_meta": {_SCHEMA_AS_SENT: schema}}
    return reply


def _is_usual(schema: object) -> bool:
    if not isinstance(schema, dict) or schema.get("type") != "object":
        return False
    properties, required = schema.get("properties", {}), schema.get("required", [])
    return (
        isinstance(properties, dict)
        and all(isinstance(field, dict) for field in properties.values())
        and isinstance(required, list)
        and all(isinstance(name, str) for name in required)
    )


def _plain(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)
