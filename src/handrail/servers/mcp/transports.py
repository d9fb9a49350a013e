"""Streamable HTTP behind a bearer token."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from handrail.core.errors import Failed
from handrail.servers.mcp.server import ToolboxServer

PATH = "/mcp"
_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
_NO_TOKEN = "Send the header `Authorization: Bearer TOKEN`, with the token that the server was given."


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Failed(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --host or --port."
        ) from error


async def serve_http(
    server: ToolboxServer, listener: socket.socket, token: str, names: tuple[str, ...], most_bytes: int
) -> None:
    """`names` are those that clients may use in Host and Origin, beside the loopback's."""
    import uvicorn

    class Embedded(uvicorn.Server):
        @contextmanager
        def capture_signals(self) -> Iterator[None]:
            yield  # They are the caller's, who has a session to close.

    hosts = [spelling for name in (*_LOOPBACK_NAMES, *names) for spelling in (name, f"{name}:*")]
    origins = [f"{scheme}://{host}" for host in hosts for scheme in ("http", "https")]
    app = server.streamable_http_app(
        streamable_http_path=PATH,
        max_request_body_size=most_bytes,
        transport_security=TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins),
    )
    config = uvicorn.Config(_behind_token(app, token), log_level="critical", ws="none")
    await Embedded(config).serve([listener])


def _behind_token(app: ASGIApp, token: str) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            has_token = secrets.compare_digest(given.strip().encode(), token.encode())
            if scheme.lower() != "bearer" or not has_token:
                await PlainTextResponse(_NO_TOKEN, 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)
                return
        await app(scope, receive, send)

    return guarded
