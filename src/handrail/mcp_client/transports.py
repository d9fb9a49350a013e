"""The two ways to a server, as transports for the SDK's client."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress

import anyio
import httpx2
from mcp.client._transport import TransportStreams
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from handrail.core.errors import Failed
from handrail.core.wording import encodable, size
from handrail.mcp_client.program import LEFTOVER_SECONDS, Program

LARGEST_MESSAGE = 64 * 1024 * 1024
CHUNK_BYTES = 256 * 1024


@asynccontextmanager
async def over_stdio(program: Program, on_end: Callable[[], None]) -> AsyncIterator[TransportStreams]:
    """The SDK's own stdio transport starts the process itself, where no supervisor could follow it."""
    arrive, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, depart = anyio.create_memory_object_stream[SessionMessage]()
    reading = anyio.CancelScope()

    async def read() -> None:
        with arrive, reading, suppress(anyio.BrokenResourceError):
            async for line in _lines(program.child.stdout):
                if message := _parsed(line):
                    await arrive.send(message)
        on_end()

    async def write() -> None:
        async for sent in depart:
            if not program.child.stdin.is_closing():
                text = sent.message.model_dump_json(by_alias=True, exclude_unset=True)
                program.child.stdin.write(f"{text}\n".encode())

    async def watch() -> None:
        # What it started may hold its output open.
        await asyncio.wait([program.ended])
        reading.deadline = anyio.current_time() + LEFTOVER_SECONDS

    with arrive, incoming, outgoing, depart:
        async with anyio.create_task_group() as tasks:
            for work in (read, write, watch):
                tasks.start_soon(work)
            yield incoming, outgoing
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str]) -> AsyncIterator[TransportStreams]:
    async def check(response: httpx2.Response) -> None:
        if response.status_code in (401, 403) and response.request.method == "POST":
            refusal = f"HTTP {response.status_code} {response.reason_phrase}. Check its `headers`"
            raise httpx2.RequestError(refusal, request=response.request)

    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise Failed(f"its header {name} holds a character that HTTP does not allow")
    # Calls have deadlines of their own, and a stream of notifications may be silent for ever.
    client = httpx2.AsyncClient(headers=dict(headers), timeout=None, event_hooks={"response": [check]})
    transport = streamable_http_client(
        url, http_client=client, max_sse_event_size=LARGEST_MESSAGE, keep_open_on_network_error=True
    )
    async with client, transport as streams:
        yield streams


async def _lines(stream: asyncio.StreamReader) -> AsyncIterator[bytes]:
    pending = bytearray()
    while chunk := await stream.read(CHUNK_BYTES):
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(pending + end)
            pending.clear()
        pending += rest
        if len(pending) > LARGEST_MESSAGE:
            raise Failed(f"it sent a message of more than {size(LARGEST_MESSAGE)}")


def _parsed(line: bytes) -> SessionMessage | None:
    """None for a banner, or any other line that is not a message."""
    if b"jsonrpc" not in line:
        return None
    with suppress(ValueError):
        return SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False))
    # JavaScript cuts text in the middle of a surrogate pair, and the call should not hang for that.
    with suppress(ValueError, RecursionError):
        mended = encodable(json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False))
        return SessionMessage(jsonrpc_message_adapter.validate_json(mended, by_name=False))
    return None
