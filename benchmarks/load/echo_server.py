"""The MCP server that the `servers` scenario kills. It has a child, which must not be left behind."""

import asyncio
import subprocess

from mcp.server import MCPServer

server = MCPServer("echo", log_level="ERROR")


@server.tool()
async def echo(text: str) -> str:
    await asyncio.sleep(0.01)
    return text


if __name__ == "__main__":
    subprocess.Popen(["sleep", "600"])
    server.run()
