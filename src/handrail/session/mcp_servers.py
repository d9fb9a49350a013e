"""A session's MCP servers, and the tools that are made of them."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from handrail.core.events import Notify
from handrail.core.tool import Tool
from handrail.core.wording import clipped, listed
from handrail.mcp_client.program import McpLauncher
from handrail.mcp_client.server import ConfiguredServer
from handrail.pipeline.session_policy import SessionPolicy
from handrail.policy.availability import SEARCH_TOOL
from handrail.tools.mcp.names import prefix_of

OPENING_SECONDS = 3
"""How long opening a session waits for slow servers. Their tools arrive later."""
LISTING_SECONDS = 10
"""Until the session is this old, whoever searches or lists the tools waits for servers that are starting."""
LONGEST_INSTRUCTIONS = 4000
NAMED_TOOLS = 12


class McpServers:
    def __init__(
        self, policy: SessionPolicy, launcher: McpLauncher, notify: Notify, changed: Callable[[], None]
    ) -> None:
        self._policy = policy
        self._notify = notify
        self._changed = changed
        settings = policy.current.settings
        named = sorted(settings.mcp.items()) if settings.features.mcp else []
        self.all = [ConfiguredServer(name, each, launcher, notify, self._take_offer) for name, each in named]
        self._tools: dict[ConfiguredServer, dict[str, Tool]] = {server: {} for server in self.all}
        self._told: set[str] = set()
        self._began = time.monotonic()

    async def start(self) -> None:
        self._began = time.monotonic()
        for server in self.all:
            server.start()
        await self.settled(OPENING_SECONDS)

    async def settled(self, seconds: float = LISTING_SECONDS) -> None:
        """Wait for those that are starting, but only until the session is `seconds` old."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._began + seconds - time.monotonic()):
                for server in self.all:
                    await server.settled()

    async def await_tool(self, name: object, may_start: bool) -> None:
        """Before a call is looked up. Raises `Failed` if it is for a server that cannot start."""
        if name == SEARCH_TOOL:
            await self.settled()
        elif isinstance(name, str) and name.startswith("mcp__"):
            for server, tools in self._tools.items():
                if name not in tools and name.startswith(prefix_of(server.name)):
                    await (server.catch_up() if may_start else server.settled())

    def tools(self) -> list[Tool]:
        return [tool for tools in self._tools.values() for tool in tools.values()]

    def report(self) -> list[str]:
        return [f"{server.name}: {server.status}" for server in self.all]

    def briefing(self) -> str:
        """A model searches only for tools that it has heard of."""
        return "\n\n".join(filter(None, map(self._introduction, self.all)))

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.all))

    async def _take_offer(self, server: ConfiguredServer) -> None:
        def make_tools() -> tuple[tuple[Tool, ...], tuple[str, ...]]:
            # Here, so that neither loading jsonschema nor checking schemas holds up the event loop.
            from handrail.tools.mcp.offered import tools_of

            offered = tools_of(server)
            return offered.tools, offered.notices

        tools, notices = await asyncio.to_thread(make_tools)
        self._tools[server] = {tool.name: tool for tool in tools}
        for notice in notices:
            if notice not in self._told:
                self._told.add(notice)
                self._notify(notice)
        self._changed()

    def _introduction(self, server: ConfiguredServer) -> str:
        denied, prefix = self._policy.current.deny, prefix_of(server.name)
        tools = [t for t in self._tools[server].values() if not denied.for_mcp(server.name, t.real_name)]
        if not tools:
            return ""
        names = listed([tool.name.removeprefix(prefix) for tool in tools], NAMED_TOOLS)
        said = clipped(server.offer.instructions.strip(), LONGEST_INSTRUCTIONS)
        return f"The MCP server {server.name} has the tools {prefix}*: {names}." + (
            said and f" It says:\n{said}"
        )
