"""Opens the connection that a route describes."""

import socket
from collections.abc import Mapping, Sequence
from functools import partial

from handrail.core.effects import Connect
from handrail.core.errors import Failed
from handrail.network import socks
from handrail.network.authorities import tls_context
from handrail.network.listeners import ClientConnection
from handrail.network.mending import MOST_HEAD_BYTES
from handrail.network.relay import read_exactly
from handrail.network.routing import Route, system_resolver
from handrail.network.upstream import Upstream

_CONNECT_SECONDS = 30
NEXT_ADDRESS_SECONDS = 4


def dial(route: Route, link: ClientConnection, environ: Mapping[str, str], *, tunnel: bool) -> socket.socket:
    """Without `tunnel`, an upstream HTTP proxy is left waiting for a plain request."""
    upstream, wanted = route.upstream, route.destination
    try:
        if upstream is None:
            return connect_to_any(route.addresses, wanted.port, link)
        server = _reach(upstream, link, environ)
        if upstream.speaks_socks:
            socks.ask_for_tunnel(partial(read_exactly, server), server.sendall, wanted, upstream.login)
        elif tunnel:
            _ask_for_tunnel(server, wanted, upstream)
    except OSError as error:
        through = " through the upstream proxy" if upstream else ""
        raise Failed(f"Could not connect to {wanted.address}{through}: {error.strerror or error}.") from None
    return server


def connect_to_any(addresses: Sequence[str], port: int, link: ClientConnection) -> socket.socket:
    failure: OSError = ConnectionRefusedError("no address")
    for address in addresses:
        try:
            server = link.hold(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
        except OSError as error:
            failure = error
            continue
        try:
            server.settimeout(_CONNECT_SECONDS if address == addresses[-1] else NEXT_ADDRESS_SECONDS)
            server.connect((address, port))
        except OSError as error:
            link.release(server)
            failure = error
        else:
            server.settimeout(_CONNECT_SECONDS)
            return server
    raise failure


def _reach(upstream: Upstream, link: ClientConnection, environ: Mapping[str, str]) -> socket.socket:
    """The user chose this server, so it may well be private."""
    host, port = upstream.server
    server = connect_to_any(system_resolver(host), port, link)
    if upstream.scheme == "https":
        return link.hold(tls_context(environ).wrap_socket(server, server_hostname=host))
    return server


def _ask_for_tunnel(server: socket.socket, wanted: Connect, upstream: Upstream) -> None:
    lines = [f"CONNECT {wanted.address} HTTP/1.1".encode(), f"Host: {wanted.address}".encode()]
    server.sendall(b"\r\n".join([*lines, *map(b": ".join, upstream.headers), b"", b""]))
    # Byte by byte, since what follows the head belongs to the tunnel.
    head = bytearray()
    while not head.endswith((b"\r\n\r\n", b"\n\n")) and len(head) < MOST_HEAD_BYTES:
        head += read_exactly(server, 1)
    status = b"".join(head.split(maxsplit=2)[1:2])
    if len(status) != 3 or not status.isdigit() or len(head) >= MOST_HEAD_BYTES:
        raise Failed("The upstream proxy does not speak HTTP.")
    if not status.startswith(b"2"):
        raise upstream_refusal(wanted, int(status))


def upstream_refusal(wanted: Connect, status: int) -> Failed:
    """Its own words are dropped, since an error page may repeat the login."""
    advice = " Check the login in the proxy's URL in Handrail's environment." if status == 407 else ""
    return Failed(f"The upstream proxy answered {status} for {wanted.address}.{advice}")
