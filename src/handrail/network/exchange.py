"""Carries one plain HTTP request to its server, and the response back."""

import socket
from contextlib import suppress

import h11

from handrail.core.errors import Failed
from handrail.network.dialling import upstream_refusal
from handrail.network.mending import MendingConnection
from handrail.network.messages import onward_response
from handrail.network.relay import CHUNK
from handrail.network.routing import Route

_SILENCE_SECONDS = 15 * 60


class Peer:
    """One end of an HTTP conversation."""

    def __init__(self, end: socket.socket, our_role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.socket = end
        self.http: h11.Connection = MendingConnection(our_role)

    def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.socket.recv(CHUNK))
        return event

    def send(self, event: h11.Event) -> None:
        self.socket.sendall(self.http.send(event) or b"")


def exchange(client: Peer, request: h11.Request, connection: socket.socket, route: Route) -> None:
    """Each message is parsed and written anew, so nothing rides along behind the one that was judged."""
    server = Peer(connection, h11.CLIENT)
    for peer in (client, server):
        peer.socket.settimeout(_SILENCE_SECONDS)
    if client.http.they_are_waiting_for_100_continue:
        client.send(h11.InformationalResponse(status_code=100, headers=[]))
    # A server may refuse an upload and hang up before its end. Its answer is still there to read.
    with suppress(ConnectionError):
        server.send(request)
        _copy_body(client, server)
    response = _await_response(server, route)
    client.send(onward_response(response))
    _copy_body(server, client)


def _await_response(server: Peer, route: Route) -> h11.Response:
    try:
        while isinstance(event := server.receive(), h11.InformationalResponse):
            continue
    except (OSError, h11.ProtocolError):
        event = None
    if not isinstance(event, h11.Response):
        raise Failed(f"{route.destination.address} gave no valid HTTP response.")
    if route.upstream and event.status_code == 407:
        raise upstream_refusal(route.destination, event.status_code)
    return event


def _copy_body(source: Peer, sink: Peer) -> None:
    while isinstance(event := source.receive(), h11.Data):
        sink.send(event)
    sink.send(h11.EndOfMessage())
