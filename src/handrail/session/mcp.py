"""Gives a session its MCP servers. With none configured, none of the client is imported."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handrail.session.assembly import Assembly

OPENING_SECONDS = 3
"""How long opening a session waits for slow servers. Their tools arrive later."""


async def add_mcp_servers(assembly: Assembly) -> None:
    settings = assembly.boundary.settings
    if not (settings.mcp and settings.features.mcp):
        return
    from handrail.session.mcp_servers import McpServers

    servers = assembly.mcp = McpServers(
        assembly.boundary, assembly.programs, assembly.installations, assembly.catalog_changed
    )
    assembly.closing.push_async_callback(servers.close)
    assembly.sources.append(servers.tools)
    assembly.briefings.append(servers.briefing)
    assembly.reports["mcp_servers"] = servers.report
    assembly.pipeline.await_tool = servers.await_tool
    servers.start()
    await servers.settled(OPENING_SECONDS)
