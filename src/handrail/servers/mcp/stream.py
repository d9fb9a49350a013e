"""MCP on a stream socket, one message a line.

The SDK takes about a second to import, and some clients start without the tools of so slow a server. So the
opening requests are answered first. The SDK then reads all that came, and so knows the client as usual.
"""

import asyncio
import json
import secrets
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from pydantic_core import from_json

from handrail.core.ports.mcp import Json
from handrail.servers.mcp.introduction import Introduction
from handrail.servers.mcp.opening import Opening
from handrail.toolbox import Toolbox


async def serve_stream(box: Toolbox, connection: socket.socket, *, deferring: bool = False) -> None:
    """Serve until the peer stops sending, which cancels its calls under way. Closes `connection`."""
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=sys.maxsize)
    lines = _Lines(reader, writer)
    try:
        await lines.answer_opening(Opening(Introduction(box, deferring)))
        await _serve_with_sdk(box, lines, deferring)
        await lines.flush()
    finally:
        writer.transport.abort()


async def _serve_with_sdk(box: Toolbox, lines: Any, deferring: bool) -> None:
    # The package before its parts: threads that enter its circles at different modules can deadlock.
    await asyncio.to_thread(import_module, "mcp")
    from mcp.server.stdio import stdio_server

    from handrail.servers.mcp.server import ToolboxServer

    server = ToolboxServer(box, deferring=deferring)
    # Given files of its own, it only parses and frames, and leaves the process's streams alone.
    async with stdio_server(lines, lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Lines:
    """The socket as the text file that the SDK reads and writes. A peer that has gone is its end."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._held: list[str] = []
        # A request that has its answer goes to the SDK under this id, by which the second answer is dropped.
        self._answered_id = secrets.token_hex(16)
        writer.transport.set_write_buffer_limits(0)  # So that `flush` waits for the last byte.

    async def answer_opening(self, opening: Opening) -> None:
        """Until the tools are listed, or a line needs the SDK."""
        while not opening.has_listed and (line := await self._read()):
            message = _message_in(line)
            if type(message.get("id")) in (int, str) and (result := opening.result(message)):
                await self.write(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}) + "\n")
                self._held.append(json.dumps(message | {"id": f"{self._answered_id}-{len(self._held)}"}))
            else:
                self._held.append(line)
                if "id" in message or message.get("method") != "notifications/initialized":
                    return

    async def __aiter__(self) -> AsyncIterator[str]:
        while line := self._held.pop(0) if self._held else await self._read():
            yield line

    async def write(self, line: str) -> None:
        if self._answered_id not in line and not self._writer.is_closing():
            self._writer.write(line.encode())

    async def flush(self) -> None:
        with suppress(ConnectionError):
            await self._writer.drain()

    async def _read(self) -> str:
        with suppress(ConnectionError):
            return (await self._reader.readline()).decode(errors="replace")
        return ""


def _message_in(line: str) -> Json:
    with suppress(ValueError):
        message = from_json(line)  # The SDK's parser, which refuses more than `json` does.
        if isinstance(message, dict) and message.get("jsonrpc") == "2.0":
            return message
    return {}
