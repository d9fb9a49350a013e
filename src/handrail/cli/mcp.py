"""`handrail mcp`: the tools, for an MCP client."""

import asyncio
import os
import secrets
import signal
import socket
from functools import partial

import click

from handrail.cli.options import Options, dialect_option, session_options
from handrail.servers.mcp.stream import serve_stream
from handrail.service.client import Client, Declined
from handrail.service.pool import SessionPool
from handrail.service.serving import Work, require_own_umask

TOKEN_VARIABLE = "HANDRAIL_MCP_TOKEN"
ENVELOPE_BYTES = 1024 * 1024
PATIENCE_SECONDS = 0.25
"""The search of a large workspace for secrets takes longer than some clients wait for the tool list."""


@click.command()
@session_options
@dialect_option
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
    options: Options,
    http: bool,
    host: str,
    port: int,
    names: tuple[str, ...],
    defer_tools: bool,
    dialect: str | None,
) -> Work | int:
    """Serve the tools to an MCP client, over stdio or HTTP."""
    if not http:
        return partial(_serve_stdio, options, defer_tools, dialect)
    if click.get_current_context().find_object(Client):
        raise Declined
    return asyncio.run(_serve_http(options, host, port, names, defer_tools, dialect))


def _serve_stdio(
    options: Options, deferring: bool, dialect: str | None, client: Client, pool: SessionPool
) -> int:
    require_own_umask(client)
    box = options.of(client).toolbox(
        dialect=dialect, _environment=client.environment, _patience=PATIENCE_SECONDS
    )
    # The libraries behind models and remote servers take keys and proxies from the process's own variables.
    agent, servers = box.settings.agent, box.settings.mcp.values()
    if client.is_remote and (agent.model or agent.classifier_model or any(each.url for each in servers)):
        raise Declined
    client.release_streams()

    async def serve() -> None:
        async with box:
            ours, theirs = socket.socketpair()
            with ours:
                with theirs:
                    client.send("relay", descriptors=(theirs.fileno(),))
                await serve_stream(box, ours, deferring=deferring)

    asyncio.run(client.serve(serve()))
    return 0


async def _serve_http(
    options: Options, host: str, port: int, names: tuple[str, ...], deferring: bool, dialect: str | None
) -> int:
    from handrail.servers.mcp import transports
    from handrail.servers.mcp.server import ToolboxServer

    received: asyncio.Queue[int] = asyncio.Queue()
    async with options.toolbox(dialect=dialect) as box:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, received.put_nowait, number)
        listener = transports.listen(host, port)
        name = f"[{host}]" if ":" in host else host
        token = _announce(f"http://{name}:{listener.getsockname()[1]}{transports.PATH}")
        most_bytes = box.settings.limits.argument_bytes + ENVELOPE_BYTES
        server = ToolboxServer(box, deferring=deferring)
        serving = asyncio.create_task(
            transports.serve_http(server, listener, token, (name, *names), most_bytes)
        )
        signalled = asyncio.create_task(received.get())
        await asyncio.wait([serving, signalled], return_when=asyncio.FIRST_COMPLETED)
        if serving.done():
            serving.result()
            return 0
    # An ordinary exit would wait for the clients that are still connected.
    os._exit(128 + signalled.result())


def _announce(url: str) -> str:
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    click.echo(f"Serving at {url}", err=True)
    if not token:
        token = secrets.token_urlsafe(32)
        click.echo(f"Authorization: Bearer {token}", err=True)
    return token
