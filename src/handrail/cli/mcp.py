"""`handrail mcp`: the tools, for an MCP client."""

import asyncio
import os
import secrets
import signal
import socket
import sys
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import click

from handrail.cli.flags import Options
from handrail.cli.options import session_options
from handrail.servers.mcp.stream import serve_stream
from handrail.toolbox import Toolbox

TOKEN_VARIABLE = "HANDRAIL_MCP_TOKEN"
ENVELOPE_BYTES = 1024 * 1024


@click.command()
@session_options
@click.option(
    "--http", is_flag=True, help=f"Serve over HTTP. The bearer token is ${TOKEN_VARIABLE}, or a new one."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes a free one."
)
@click.option(
    "--allow-host", "names", multiple=True, metavar="NAME", help="A further name for Host and Origin."
)
@click.option("--defer-tools", is_flag=True, help="List only the core tools, and the rest after tool_search.")
def mcp(
    options: Options, http: bool, host: str, port: int, names: tuple[str, ...], defer_tools: bool
) -> None:
    """Serve the tools to an MCP client, over stdio or HTTP."""

    async def serve() -> None:
        async with options.toolbox() as box:
            if not http:
                await _until_signalled(_serve_stdio(box, defer_tools), box)
                return
            from handrail.servers.mcp import transports
            from handrail.servers.mcp.server import ToolboxServer

            server = ToolboxServer(box, deferring=defer_tools)
            listener = transports.listen(host, port)
            name = f"[{host}]" if ":" in host else host
            token = _announce(f"http://{name}:{listener.getsockname()[1]}{transports.PATH}")
            most_bytes = box.settings.limits.argument_bytes + ENVELOPE_BYTES
            await _until_signalled(
                transports.serve_http(server, listener, token, (name, *names), most_bytes), box
            )

    asyncio.run(serve())


async def _serve_stdio(box: Toolbox, deferring: bool) -> None:
    ours, theirs = socket.socketpair()

    def copy_input() -> None:
        with suppress(OSError):
            while chunk := os.read(0, 65536):
                theirs.sendall(chunk)
        theirs.shutdown(socket.SHUT_WR)

    def copy_output() -> None:
        with suppress(OSError):
            while chunk := theirs.recv(65536):
                sys.stdout.buffer.write(chunk)
                sys.stdout.buffer.flush()
        theirs.shutdown(socket.SHUT_RDWR)

    threading.Thread(target=copy_input, daemon=True).start()
    threading.Thread(target=copy_output).start()
    await serve_stream(box, ours, deferring=deferring)


def _announce(url: str) -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    click.echo(f"Serving at {url}", err=True)
    if not token:
        token = secrets.token_urlsafe(32)
        click.echo(f"Authorization: Bearer {token}", err=True)
    return token


async def _until_signalled(serving: Coroutine[Any, Any, None], box: "Toolbox") -> None:
    loop = asyncio.get_running_loop()
    received: asyncio.Queue[int] = asyncio.Queue()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(number, received.put_nowait, number)
    server, signalled = asyncio.create_task(serving), asyncio.create_task(received.get())
    await asyncio.wait([server, signalled], return_when=asyncio.FIRST_COMPLETED)
    if server.done():
        signalled.cancel()
        return server.result()
    await box.close()
    # An ordinary exit would wait for the clients that are still connected.
    sys.stderr.flush()
    os._exit(128 + signalled.result())
