"""The MCP handlers: list the tools, call one, and ask for approval in the way of either protocol era."""

import asyncio
import secrets
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.session import ServerSession
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ResourcesListChanged,
    ToolsListChanged,
)
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from handrail.core.approval import Answer, ApprovalRequest
from handrail.core.errors import Denied, HandrailError
from handrail.core.result import Result
from handrail.servers.mcp.elicitation import answer_from, can_elicit, form_for
from handrail.servers.mcp.exchange import Exchange, OpenQuestion
from handrail.servers.mcp.gateway import Gateway, RequestContext, Resumable
from handrail.servers.mcp.opening import IDENTITY, Introduction
from handrail.servers.showing import sendable
from handrail.toolbox import Toolbox

MOST_OPEN_QUESTIONS = 100
MOST_LEGACY_CLIENTS = 20
INPUT_KEY = "approval"


class ToolboxServer(Server[Any]):
    """`deferring` leaves deferred tools to `tool_search`. Most clients defer tools themselves."""

    def __init__(self, box: Toolbox, *, deferring: bool = False) -> None:
        self._box = box
        self._introduction = Introduction(box, deferring)
        self._waiting: dict[str, tuple[Exchange, OpenQuestion]] = {}
        self._bus = InMemorySubscriptionBus()
        self._legacy_clients: list[ServerSession] = []
        self._announcements: set[asyncio.Task[None]] = set()
        box.add_catalog_listener(self._tools_changed)
        super().__init__(
            IDENTITY["name"],
            version=IDENTITY["version"],
            instructions=box.instructions(),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=ListenHandler(self._bus),
            **(Gateway(box, self._call).handlers() if self._introduction.is_gateway else {}),
        )

    def get_capabilities(self, *given: Any, **named: Any) -> types.ServerCapabilities:
        is_modern = named.get("protocol_version") in MODERN_PROTOCOL_VERSIONS
        return types.ServerCapabilities.model_validate(self._introduction.capabilities(is_modern))

    async def _list_tools(self, context: RequestContext, params: object) -> types.ListToolsResult:
        # Many clients list only once, so it is worth waiting for servers that are starting.
        await self._box.mcp_offers()
        if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            # Each listing earns one notice of the next change, which brings the next listing.
            self._legacy_clients = [*self._legacy_clients, context.session][-MOST_LEGACY_CLIENTS:]
        return types.ListToolsResult.model_validate({"tools": self._introduction.tools()})

    async def _call_tool(
        self, context: RequestContext, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        outcome = await self._call(context, params, params.name, params.arguments)
        return _for_client(outcome) if isinstance(outcome, Result) else outcome

    async def _call(
        self, context: RequestContext, params: Resumable, name: str, arguments: dict[str, Any] | None
    ) -> Result | types.InputRequiredResult:
        if params.request_state is None:
            exchange = self._begin(context, name, arguments)
        elif resumed := self._resume(params, name, arguments):
            exchange = resumed
        else:
            stale = "Denied. This approval is used up, expired, or for another call. Call the tool anew."
            return Denied(stale).to_result()
        steps = count(1)
        outcome = await exchange.next(lambda text: context.session.report_progress(next(steps), message=text))
        return outcome if isinstance(outcome, Result) else self._put_to_client(exchange, outcome)

    def _begin(self, context: RequestContext, name: str, arguments: dict[str, Any] | None) -> Exchange:
        """Answers that come with a first request were not asked for, and are ignored."""
        with_progress = (context.meta or {}).get("progress_token") is not None
        exchange = Exchange(self._box, name, arguments, with_progress)
        if not can_elicit(context.session.client_capabilities):
            exchange.start(None)
        elif context.protocol_version in MODERN_PROTOCOL_VERSIONS:
            exchange.start_in_rounds()
        else:
            exchange.start(partial(_elicit, context))
        return exchange

    def _put_to_client(self, exchange: Exchange, question: OpenQuestion) -> types.InputRequiredResult:
        """The token works once, and stands for the plan that was shown, which stays here."""
        token = secrets.token_urlsafe(24)
        self._waiting[token] = (exchange, question)
        if len(self._waiting) > MOST_OPEN_QUESTIONS:
            self._waiting.pop(next(iter(self._waiting)))[0].cancel()
        requests: types.InputRequests = {INPUT_KEY: types.ElicitRequest(params=form_for(question.request))}
        return types.InputRequiredResult(input_requests=requests, request_state=token)

    def _resume(self, params: Resumable, name: str, arguments: dict[str, Any] | None) -> Exchange | None:
        if params.request_state not in self._waiting:
            return None
        exchange, question = self._waiting.pop(params.request_state)
        if (exchange.name, exchange.arguments or {}) != (name, arguments or {}):
            exchange.cancel()
            return None
        if not question.answer.done():
            question.answer.set_result(answer_from((params.input_responses or {}).get(INPUT_KEY)))
        return exchange

    def _tools_changed(self) -> None:
        async def announce(legacy_clients: list[ServerSession]) -> None:
            await self._bus.publish(ToolsListChanged())
            if self._introduction.is_gateway:
                await self._bus.publish(PromptsListChanged())
                await self._bus.publish(ResourcesListChanged())
            for client in legacy_clients:
                with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                    await client.send_tool_list_changed()
                    if self._introduction.is_gateway:
                        await client.send_prompt_list_changed()
                        await client.send_resource_list_changed()

        with suppress(HandrailError):  # The session may be closing.
            self.instructions = self._box.instructions()
        task = asyncio.create_task(announce(self._legacy_clients))
        self._legacy_clients = []
        self._announcements.add(task)
        task.add_done_callback(self._announcements.discard)


async def _elicit(context: RequestContext, request: ApprovalRequest) -> Answer:
    form = form_for(request)
    return answer_from(
        await context.session.elicit_form(form.message, form.requested_schema, context.request_id)
    )


def _for_client(result: Result) -> types.CallToolResult:
    content: list[types.ContentBlock] = [types.TextContent(text=result.text)]
    content += [types.ImageContent(data=image.base64, mime_type=image.media_type) for image in result.images]
    # Not structuredContent: some clients would show the model that in place of the text.
    meta = {"handrail/status": result.status.value, "handrail/data": sendable(result.data)}
    return types.CallToolResult(content=content, is_error=not result.ok, _meta=meta)
