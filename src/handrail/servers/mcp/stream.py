"""MCP on a stream socket, one message a line.

The SDK takes about a second to import, and some clients start without the tools of so slow a server. So the
opening requests are answered first. The SDK then reads all that came, and so knows the client as usual.
"""

import asyncio
import json
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from importlib import import_module
from typing import Any

from pydantic_core import from_json

from handrail.core.ports.mcp import Json
from handrail.core.settings import MIB
from handrail.core.wording import size
from handrail.servers.mcp.opening import Introduction, Opening
from handrail.toolbox import Toolbox

INVALID_REQUEST = -32600
MOST_OPENING_LINES = 4


async def serve_stream(box: Toolbox, connection: socket.socket, *, deferring: bool = False) -> None:
    """Serve until the peer stops sending, which cancels its calls under way. Closes `connection`."""
    longest = 2 * box.settings.limits.argument_bytes + MIB  # With room for escapes and the envelope.
    reader, writer = await asyncio.open_unix_connection(sock=connection, limit=longest)
    lines = _Lines(reader, writer, longest)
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

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, longest: int) -> None:
        self._reader = reader
        self._writer = writer
        self._longest = longest
        self._held: list[str] = []
        # A request that has its answer goes to the SDK under this id, by which the second answer is dropped.
        self._answered_id = secrets.token_hex(16)
        writer.transport.set_write_buffer_limits(0)  # So that `flush` waits for the last byte.

    async def answer_opening(self, opening: Opening) -> None:
        """Until the tools are listed, or a line needs the SDK."""
        while (
            not opening.has_listed and len(self._held) < MOST_OPENING_LINES and (line := await self._read())
        ):
            message = _message_in(line)
            if type(message.get("id")) in (int, str) and (result := opening.result(message)):
                await self._answer(message["id"], result=result)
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

    async def _answer(self, request_id: object, **outcome: Json) -> None:
        await self.write(json.dumps({"jsonrpc": "2.0", "id": request_id, **outcome}) + "\n")

    async def _read(self) -> str:
        with suppress(ConnectionError):
            while (line := await self._next_piece()) is None:
                # The line may never end, so it is refused at once, though its id is not known.
                said = (
                    f"The message is longer than {size(self._longest)}, and was dropped. "
                    "Split the work into calls, or raise limits.argument_bytes."
                )
                await self._answer(None, error={"code": INVALID_REQUEST, "message": said})
                while await self._next_piece() is None:
                    pass
            return line.decode(errors="replace")
        return ""

    async def _next_piece(self) -> bytes | None:
        """The rest of the line. If that is too long, a part of it is dropped, and None is given."""
        try:
            return await self._reader.readuntil()
        except asyncio.IncompleteReadError as end:
            return end.partial
        except asyncio.LimitOverrunError as overrun:
            await self._reader.readexactly(overrun.consumed)
            return None


def _message_in(line: str) -> Json:
    with suppress(ValueError):
        message = from_json(line)  # The SDK's parser, which refuses more than `json` does.
        if isinstance(message, dict) and message.get("jsonrpc") == "2.0":
            return message
    return {}
