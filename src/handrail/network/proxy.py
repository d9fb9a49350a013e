"""Serves one connection: plain HTTP, CONNECT or SOCKS5 on the proxy's port, or a forwarded port."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING

import h11

from handrail.core.addresses import is_loopback
from handrail.core.effects import Connect
from handrail.core.errors import Denied, Failed, HandrailError, Invalid, SandboxError
from handrail.core.ports.sandbox import Sandbox
from handrail.network import socks
from handrail.network.command_access import CommandAccess, Credential
from handrail.network.dialling import connect_to_any, dial
from handrail.network.errands import ERRANDS, Errand, Errands
from handrail.network.exchange import Peer, exchange
from handrail.network.listeners import ClientConnection
from handrail.network.messages import onward_request, own_answer, understand
from handrail.network.relay import finish, read_exactly, relay
from handrail.network.routing import Route, Router
from handrail.network.socks import SocksReply
from handrail.policy.connections import escalation_names

if TYPE_CHECKING:
    from handrail.network.injection import Injector, Interception

_REQUEST_SECONDS = 30
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"


class _Stranger(HandrailError):
    """The client did not show the session's credential."""


_STATUSES: dict[type[Exception], HTTPStatus] = {
    Invalid: HTTPStatus.BAD_REQUEST,
    Denied: HTTPStatus.FORBIDDEN,
    _Stranger: HTTPStatus.PROXY_AUTHENTICATION_REQUIRED,
}


@dataclass(frozen=True)
class Proxy:
    sandbox: Sandbox
    router: Router
    identify: Callable[[Credential | None, ClientConnection], CommandAccess | None]
    confirm: Callable[[CommandAccess, ClientConnection], CommandAccess]
    errands: Errands | None = None
    injector: "Injector | None" = None

    def serve(self, link: ClientConnection) -> None:
        link.client.settimeout(_REQUEST_SECONDS)
        link.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if link.client.recv(1, socket.MSG_PEEK) == bytes([socks.VERSION]):
            self._serve_socks(link)
        else:
            self._serve_http(link)
        finish(link.client)

    def forward_to_host(self, link: ClientConnection, port: int) -> None:
        wanted = Connect("localhost", port)
        if not self._gets_secrets(wanted):
            relay(link.client, connect_to_any(self.router.host_loopback(port), port, link))
        elif holder := self.identify(None, link):
            with suppress(HandrailError):
                self._carry(link, holder, self._open_local(link, holder, port), wanted)

    def forward_to_sandbox(self, link: ClientConnection, port: int) -> None:
        with suppress(SandboxError):
            relay(link.client, link.hold(self.sandbox.connect(port)))

    def _serve_http(self, link: ClientConnection) -> None:
        client = Peer(link.client, h11.SERVER)
        try:
            while isinstance(request := client.receive(), h11.Request):
                self._answer(link, client, request)
                if not (client.http.our_state is client.http.their_state is h11.DONE):
                    return
                client.http.start_next_cycle()
                link.client.settimeout(_REQUEST_SECONDS)
        except h11.ProtocolError as error:
            _explain(client, HTTPStatus(error.error_status_hint), "That is not a valid HTTP/1.1 request.")
        except HandrailError as error:
            _explain(client, _STATUSES.get(type(error), HTTPStatus.BAD_GATEWAY), str(error))

    def _answer(self, link: ClientConnection, client: Peer, request: h11.Request) -> None:
        """Each request on a kept-alive connection comes through here, and is judged by itself."""
        wanted = understand(request)
        holder = self.identify(wanted.credential, link)
        if holder is None:
            raise _Stranger("This proxy serves one session. Use the whole URL in HTTP_PROXY, with its login.")
        if self.errands and wanted.path is None and wanted.destination == ERRANDS:
            self._run_errand(self.errands, link, self.confirm(holder, link))
            return
        server, route = self._open(link, holder, wanted.destination, tunnel=wanted.path is None)
        if wanted.path is None:
            link.client.sendall(_ESTABLISHED)
            self._carry(link, holder, server, wanted.destination, client.http.trailing_data[0])
        else:
            if is_loopback(wanted.destination.host):
                server = self._with_secrets(link, holder, server, wanted.destination)
            exchange(client, onward_request(request, wanted, route.upstream), server, route)
        link.release(server)

    def _run_errand(self, errands: Errands, link: ClientConnection, holder: CommandAccess) -> None:
        def permit(wanted: Connect) -> None:
            with _refusing(holder, wanted):
                holder.permit(wanted, link)

        def connect(wanted: Connect) -> socket.socket:
            with _refusing(holder, wanted):
                return self._dial(link, holder, wanted, tunnel=True)[0]

        link.client.sendall(_ESTABLISHED)
        Errand(link, holder, permit, connect).run(errands)

    def _serve_socks(self, link: ClientConnection) -> None:
        read, send = partial(read_exactly, link.client), link.client.sendall
        holder = self._greet_socks(link, read, send)
        if holder is None:
            return
        try:
            server, _ = self._open(link, holder, wanted := socks.read_request(read), tunnel=True)
        except socks.BadRequest as error:
            send(error.reply.encode())
        except Denied:
            send(SocksReply.NOT_ALLOWED.encode())
        except HandrailError:
            send(SocksReply.UNREACHABLE.encode())
        else:
            send(SocksReply.SUCCEEDED.encode())
            self._carry(link, holder, server, wanted)

    def _greet_socks(
        self, link: ClientConnection, read: socks.Read, send: socks.Send
    ) -> CommandAccess | None:
        methods = socks.read_methods(read)
        if socks.PASSWORD in methods:
            send(bytes([socks.VERSION, socks.PASSWORD]))
            holder = self.identify(socks.read_credential(read), link)
            send(b"\x01\x00" if holder else b"\x01\x01")
        else:
            holder = self.identify(None, link) if socks.NO_LOGIN in methods else None
            send(bytes([socks.VERSION, socks.NO_LOGIN if holder else socks.NO_METHOD]))
        return holder

    def _open(
        self, link: ClientConnection, holder: CommandAccess, wanted: Connect, *, tunnel: bool
    ) -> tuple[socket.socket, Route]:
        is_local_secret = is_loopback(wanted.host) and self._gets_secrets(wanted)
        if not (is_local_secret or escalation_names(holder.widen, wanted)) and (
            own := self._own_server(wanted)
        ):
            return link.hold(own), Route(wanted, ())
        with _refusing(holder, wanted):
            holder.permit(wanted, link)
            if not is_local_secret:
                return self._dial(link, holder, wanted, tunnel=tunnel)
        return self._open_local(link, holder, wanted.port), Route(wanted, ())

    def _open_local(self, link: ClientConnection, holder: CommandAccess, port: int) -> socket.socket:
        """Where commands share the host's loopback, one of them could listen there for the secret."""
        backend, addresses = self.sandbox.backend, self.router.host_loopback(port)
        servers = None if backend.private_network or not backend.confines else self.sandbox.host_servers(port)
        if servers is not None:
            addresses = tuple(each for reached in servers.values() for each in reached if each in addresses)
        with suppress(OSError):
            server = connect_to_any(addresses, port, link)
            if servers is None or self.sandbox.host_servers(port) == servers:
                return server
        holder.refuse(
            sentence := f"localhost:{port} gets a secret, but no server outside the sandbox answers there."
        )
        raise Failed(sentence)

    def _gets_secrets(self, wanted: Connect) -> bool:
        return bool(self.injector and self.injector.covers(wanted))

    def _carry(
        self,
        link: ClientConnection,
        holder: CommandAccess,
        server: socket.socket,
        wanted: Connect,
        early: bytes = b"",
    ) -> None:
        if self.injector and self._gets_secrets(wanted) and not early:
            self._intercept(self.injector, link, holder, wanted).serve(link.client, server)
        else:
            relay(link.client, self._with_secrets(link, holder, server, wanted), early)

    def _with_secrets(
        self, link: ClientConnection, holder: CommandAccess, server: socket.socket, wanted: Connect
    ) -> socket.socket:
        if self.injector and self._gets_secrets(wanted):
            return self._intercept(self.injector, link, holder, wanted).in_front_of(server)
        return server

    def _intercept(
        self, injector: "Injector", link: ClientConnection, holder: CommandAccess, wanted: Connect
    ) -> "Interception":
        def redial(other: ClientConnection) -> socket.socket:
            if is_loopback(wanted.host):
                return self._open_local(other, holder, wanted.port)
            return self._dial(other, holder, wanted, tunnel=True)[0]

        return injector.between(link, wanted, holder.refuse, redial)

    def _dial(
        self, link: ClientConnection, holder: CommandAccess, wanted: Connect, *, tunnel: bool
    ) -> tuple[socket.socket, Route]:
        route = self.router.route(wanted, "https" if tunnel else "http", holder.widen)
        return dial(route, link, self.router.environ, tunnel=tunnel), route

    def _own_server(self, wanted: Connect) -> socket.socket | None:
        """For a program that ignores NO_PROXY, localhost is still the sandbox's own."""
        if self.sandbox.backend.private_network and is_loopback(wanted.host):
            with suppress(OSError, SandboxError):
                return self.sandbox.connect(wanted.port)
        return None


@contextmanager
def _refusing(holder: CommandAccess, wanted: Connect) -> Iterator[None]:
    """Any failure to judge or reach a host becomes a sentence, and a refusal is kept for the result."""
    try:
        yield
    except Denied as error:
        sentence = f"The sandbox refused a connection to {wanted.address}. {error}".strip()
        holder.refuse(sentence)
        raise Denied(sentence) from None
    except HandrailError:
        raise
    except Exception as error:
        raise Failed(f"{wanted.address} could not be judged, so it was not reached: {error!r}.") from None


def _explain(client: Peer, status: HTTPStatus, sentence: str) -> None:
    """In the middle of a response there is no way to say it but to hang up."""
    if client.http.our_state in (h11.IDLE, h11.SEND_RESPONSE, h11.MUST_CLOSE):
        client.socket.sendall(own_answer(status, sentence))
