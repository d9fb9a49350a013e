"""Stands between a command and a secret's host: ends TLS, and has the conversation rewritten."""

import re
import socket
import ssl
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from http import HTTPStatus
from selectors import EVENT_READ, PollSelector

from handrail.core.addresses import is_loopback, parse_authority
from handrail.core.effects import Connect
from handrail.core.errors import Failed, HandrailError, Invalid
from handrail.network.authorities import quick_tls_context
from handrail.network.certificates import Authority
from handrail.network.conversation import Conversation
from handrail.network.listeners import ClientConnection
from handrail.network.login_paths import RefreshAsked, screen
from handrail.network.messages import own_answer
from handrail.network.refreshing import serve_refresh
from handrail.network.relay import CHUNK, finish, relay
from handrail.policy.patterns.hosts import LOOPBACK, parse_host_pattern
from handrail.secrets.known import SessionSecrets
from handrail.secrets.lent import Swap
from handrail.secrets.replacing import Watch

Remark = Callable[[str], None]
"""Takes a sentence for the command's result."""
Redial = Callable[[ClientConnection], socket.socket]
"""Opens another connection to the same server, for this link to hold."""

_TLS_HANDSHAKE = b"\x16"
_REQUEST_LINE = re.compile(rb"(?!PRI )[A-Z]{1,12}(?: |\Z)")
_HANDSHAKE_SECONDS = 30


class Injector:
    def __init__(
        self,
        secrets: SessionSecrets,
        environ: Mapping[str, str],
        scratch: str,
        shown: str,
        more: Iterable[str],
    ) -> None:
        """Commands can read the folder `shown`. `more` are further files of authorities that they trust."""
        self._secrets, self._environ, self._shown, self._more = secrets, environ, shown, more
        self._patterns = {host: parse_host_pattern(host) for host in secrets.hosts}
        self.authority = Authority(scratch)
        self.logins = secrets.lent.logins
        self._trusting: dict[str, str] | None = None
        self.local_names = {
            pattern.port or 0: parse_authority(host).host
            for host, pattern in self._patterns.items()
            if pattern.host == LOOPBACK
        }
        """The loopback ports that get a secret, each with the name that its certificate must have."""

    def trusting(self, given: Mapping[str, str]) -> dict[str, str]:
        """The variables to add to those `given`, so that a command trusts the proxy."""
        self._trusting = self._trusting or self.authority.have_trusted(self._shown, given, self._more)
        java = f"{given.get('JAVA_TOOL_OPTIONS', '')} {self._trusting['JAVA_TOOL_OPTIONS']}"
        return self._trusting | {"JAVA_TOOL_OPTIONS": java.strip()}

    def covers(self, destination: Connect) -> bool:
        return any(pattern.covers(destination) for pattern in self._patterns.values())

    def swaps_for(self, wanted: Connect) -> tuple[list[Swap], tuple[Swap, ...]]:
        """Those that may go there, and all."""

        def may_go(swap: Swap) -> bool:
            return any(self._patterns[host.strip()].covers(wanted) for host in swap.hosts)

        for login in self.logins:
            login.catch_up()
        known = self._secrets.swaps
        return list(filter(may_go, known)), known

    def watch_for(self, wanted: Connect) -> Watch:
        lent = self._secrets.lent
        return lent.watch_reply if any(self._patterns[host].covers(wanted) for host in lent.hosts) else None

    def between(
        self, link: ClientConnection, wanted: Connect, remark: Remark, redial: Redial
    ) -> "Interception":
        return Interception(self, link, wanted, remark, redial)

    @cached_property
    def checking(self) -> ssl.SSLContext:
        """For connections to the real servers."""
        context = quick_tls_context(self._environ)
        context.set_alpn_protocols(["http/1.1"])
        return context


@dataclass(frozen=True)
class Interception:
    """Of one connection."""

    injector: Injector
    link: ClientConnection
    wanted: Connect
    remark: Remark
    redial: Redial

    def serve(self, client: socket.socket, server: socket.socket) -> None:
        """Whatever is neither TLS, nor HTTP on this machine, is passed on as it is."""
        with PollSelector() as selector:
            for end in (client, server):
                selector.register(end, EVENT_READ)
            speaks_first = client in [key.fileobj for key, _ in selector.select()]
        start = client.recv(16, socket.MSG_PEEK) if speaks_first else b""
        if start.startswith(_TLS_HANDSHAKE):
            self._serve_tls(client, server)
        elif is_loopback(self.wanted.host) and _REQUEST_LINE.match(start):
            self._converse(client, server)
        else:
            relay(client, server)

    def in_front_of(self, server: socket.socket) -> socket.socket:
        """A socket to use in the server's place."""

        def serve(client: socket.socket) -> None:
            try:
                self.serve(client, server)
            finally:
                self.link.release(server)

        return _served_by(self.link, serve)

    def _serve_tls(self, client: socket.socket, server: socket.socket) -> None:
        client.settimeout(_HANDSHAKE_SECONDS)
        # Both handshakes at once, so that a distant server's round trip hides the one with the client.
        helper = ThreadPoolExecutor(1, "handrail-link")
        securing = helper.submit(self._secured, server)
        helper.shutdown(wait=False)
        try:
            context = self.injector.authority.context_for(self.wanted.host)
            client = self.link.hold(context.wrap_socket(client, server_side=True))
        except ssl.SSLError:
            self.remark(
                f"A program broke off TLS with {self.wanted.address}, where the proxy answers to put in a "
                "secret. It has to speak HTTP/1.1, and to trust the file in $SSL_CERT_FILE."
            )
            return
        finally:
            wait([securing])  # Its socket must not be closed under it.
        try:
            self._converse(client, securing.result())
        except Failed as error:
            client.recv(CHUNK)
            self._refuse(client, error)
        finally:
            self.link.release(client)

    def _secured(self, server: socket.socket) -> socket.socket:
        if isinstance(outer := server, ssl.SSLSocket):
            server = _served_by(self.link, lambda end: relay(end, outer))  # Python cannot wrap one twice.
        server.settimeout(_HANDSHAKE_SECONDS)
        host, port = self.wanted
        name = self.injector.local_names[port] if is_loopback(host) else host
        try:
            return self.link.hold(self.injector.checking.wrap_socket(server, server_hostname=name))
        except ssl.SSLCertVerificationError as error:
            raise Failed(
                f"Its certificate is not trusted ({error.verify_message or error}), so nothing was sent. "
                "The user can name its authority in SSL_CERT_FILE, in Handrail's environment."
            ) from None
        except OSError as error:
            raise Failed(f"TLS could not be set up with it: {error}.") from None

    def _converse(self, client: socket.socket, server: socket.socket) -> None:
        find_swaps = partial(self.injector.swaps_for, self.wanted)
        conversation = Conversation(
            self.wanted,
            find_swaps,
            self.remark,
            self.injector.watch_for(self.wanted),
            partial(screen, self.injector.logins, self.wanted),
        )
        try:
            relay(client, server, onward=conversation.from_client, back=conversation.from_server)
        except RefreshAsked as asked:
            if not conversation.awaits_reply:
                serve_refresh(asked, client, self._own_connection, self.remark)
        except HandrailError as error:
            self._refuse(None if conversation.is_replying else client, error)

    @contextmanager
    def _own_connection(self, is_secure: bool) -> Iterator[socket.socket]:
        """No command has written to it. It outlasts the client's, since a token is spent once it is sent."""
        with closing(ClientConnection(socket.socket())) as link:
            server = self.redial(link)
            yield replace(self, link=link)._secured(server) if is_secure else server

    def _refuse(self, client: socket.socket | None, error: HandrailError) -> None:
        sentence = f"The proxy ended a connection to {self.wanted.address}, which gets a secret. {error}"
        self.remark(sentence)
        if client:
            status = HTTPStatus.BAD_REQUEST if isinstance(error, Invalid) else HTTPStatus.BAD_GATEWAY
            client.settimeout(_HANDSHAKE_SECONDS)
            client.sendall(own_answer(status, sentence))
            finish(client)


def _served_by(link: ClientConnection, serve: Callable[[socket.socket], None]) -> socket.socket:
    """A socket whose other end a new thread serves."""
    ours, theirs = map(link.hold, socket.socketpair())

    def run() -> None:
        with suppress(OSError):
            try:
                serve(theirs)
            finally:
                link.release(theirs)

    link.start_helper(run)
    return ours
