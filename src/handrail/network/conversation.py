"""One connection to a secret's host, as two streams that are rewritten. Nothing here does I/O.

Each message is parsed and written anew. Neither direction waits for the other, so both can stream at once.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import h11

from handrail.core.addresses import parse_authority
from handrail.core.effects import Connect
from handrail.core.errors import Failed, Invalid
from handrail.network.bodies import Body, body_of
from handrail.network.frames import Frames
from handrail.network.mending import MendingConnection
from handrail.network.messages import check_framing
from handrail.network.swapping import Headers, Swapper, readable_codings
from handrail.policy.patterns.hosts import comparable
from handrail.secrets.lent import Swap
from handrail.secrets.replacing import Watch

FindSwaps = Callable[[], tuple[Sequence[Swap], tuple[Swap, ...]]]
"""Gives the secrets that may go to this host now, and all that there are."""
Screen = Callable[[h11.Request, h11.Connection], None]
"""Is shown each request, and the connection that is reading it. It raises for one that must not go on."""

# With an extension, or another protocol, the server's data could not be checked.
_NOT_PASSED = (b"sec-websocket-extensions", b"http2-settings", b"proxy-authorization", b"te")


class _Exchange:
    swapper: Swapper
    body: Body
    is_head = may_upgrade = False

    def __init__(self) -> None:
        self.client = MendingConnection(h11.SERVER)
        self.server = MendingConnection(h11.CLIENT)


class Conversation:
    """Its errors never quote a message, which may hold a real value by then."""

    def __init__(
        self,
        destination: Connect,
        find_swaps: FindSwaps,
        remark: Callable[[str], None],
        watch: Watch = None,
        screen: Screen | None = None,
    ) -> None:
        self._destination = destination
        self._find_swaps = find_swaps
        self._remark = remark
        self._watch = watch
        self._screen = screen
        self._asking: _Exchange | None = None
        self._unanswered: deque[_Exchange] = deque()
        self._frames: Frames | None = None

    @property
    def is_replying(self) -> bool:
        begun = (each.client.our_state is h11.SEND_BODY for each in self._unanswered)
        return bool(self._frames) or any(begun)

    @property
    def awaits_reply(self) -> bool:
        return bool(self._unanswered)

    def from_client(self, piece: bytes) -> bytes:
        try:
            return piece if self._frames else b"".join(self._requests(piece))
        except h11.ProtocolError:
            raise Invalid("That is not a valid HTTP/1.1 request.") from None

    def from_server(self, piece: bytes) -> bytes:
        """An empty piece is the end."""
        try:
            return self._frames.feed(piece) if self._frames else b"".join(self._replies(piece))
        except h11.ProtocolError:
            if not piece:
                return b""  # The client sees that the server has hung up, and may try again.
            raise Failed("It gave no valid HTTP response.") from None

    def _requests(self, piece: bytes) -> Iterator[bytes]:
        while piece:
            if self._unanswered and self._unanswered[-1].may_upgrade and not self._asking:
                raise Invalid("Nothing may follow a request for an upgrade until that is answered.")
            exchange = self._asking = self._asking or _Exchange()
            exchange.client.receive_data(piece)
            piece = b""
            while self._asking and isinstance(event := exchange.client.next_event(), h11.Event):
                if isinstance(event, h11.Request):
                    event = self._onward(exchange, event)
                    self._unanswered.append(exchange)
                elif isinstance(event, h11.EndOfMessage):
                    self._asking, piece = None, exchange.client.trailing_data[0]
                yield exchange.server.send(event) or b""

    def _onward(self, exchange: _Exchange, request: h11.Request) -> h11.Request:
        check_framing(request)
        if request.method == b"CONNECT":
            raise Invalid("There is no tunnel through a host that gets a secret.")
        if self._screen:
            self._screen(request, exchange.client)
        sent, known = self._find_swaps()
        if not self._is_for_this_host(request):
            self._remark(f"A request to {self._destination.address} named another host, so it got no secret.")
            sent = ()
        headers = [
            (name, readable_codings(value) if name.lower() == b"accept-encoding" else value)
            for name, value in request.headers.raw_items()
            if name.lower() not in _NOT_PASSED
            and (name.lower() != b"upgrade" or value.lower() == b"websocket")
        ]
        if request.http_version == b"1.0":
            headers += [(b"Host", self._destination.address.encode())] * (
                b"host" not in dict(request.headers)
            )
            headers.append((b"Connection", b"close"))
        exchange.swapper, exchange.is_head = Swapper(sent, known), request.method == b"HEAD"
        exchange.may_upgrade = any(name.lower() == b"upgrade" for name, _ in headers)
        target, headers = exchange.swapper.into(request.target, headers)
        return h11.Request(method=request.method, target=target, headers=headers)

    def _is_for_this_host(self, request: h11.Request) -> bool:
        """A server that fronts many sites goes by what the request names."""
        named = dict(request.headers).get(b"host", self._destination.address.encode()).decode("latin-1")
        with suppress(Invalid):
            host, port = parse_authority(named, self._destination.port)
            is_same = (comparable(host), port) == (comparable(self._destination.host), self._destination.port)
            return is_same and request.target.startswith(b"/")
        return False

    def _replies(self, piece: bytes) -> Iterator[bytes]:
        while self._unanswered:
            exchange = self._unanswered[0]
            exchange.server.receive_data(piece)
            while isinstance(event := exchange.server.next_event(), h11.Event):
                yield from (exchange.client.send(each) or b"" for each in _back(exchange, event, self._watch))
                if (
                    isinstance(event, h11.EndOfMessage)
                    or exchange.server.their_state is h11.SWITCHED_PROTOCOL
                ):
                    break
            else:
                return
            self._unanswered.popleft()
            piece = exchange.server.trailing_data[0]
            if exchange.server.their_state is h11.SWITCHED_PROTOCOL:
                self._frames = Frames(exchange.swapper.back, self._watch)
                yield self._frames.feed(piece) if piece else b""
            if not piece:
                return


def _back(exchange: _Exchange, event: h11.Event, watch: Watch) -> Iterator[h11.Event]:
    swapper = exchange.swapper
    if isinstance(event, h11.Response | h11.InformationalResponse):
        headers = swapper.out_of(event.headers.raw_items())
        if isinstance(event, h11.Response):
            exchange.body = body_of(event, swapper.back, watch)
            if not (exchange.is_head or event.status_code in (204, 304)):
                headers = _reframed(event, headers, swapper.keeps_length and type(exchange.body) is Body)
        elif b"sec-websocket-extensions" in dict(event.headers):
            raise Failed("It chose a WebSocket extension that was not asked for, and cannot be checked.")
        yield type(event)(
            status_code=event.status_code, reason=swapper.out_of_text(event.reason), headers=headers
        )
    elif isinstance(event, h11.Data):
        if event.data and (data := exchange.body.feed(bytes(event.data))):
            yield h11.Data(data)
    elif isinstance(event, h11.EndOfMessage):
        if data := exchange.body.finish():
            yield h11.Data(data)
        takes_trailers = exchange.client.their_http_version == b"1.1"
        yield h11.EndOfMessage(headers=swapper.out_of(event.headers.raw_items()) * takes_trailers)
    else:
        raise h11.RemoteProtocolError("the server has hung up")


def _reframed(response: h11.Response, headers: Headers, keeps_length: bool) -> Headers:
    """Without a length, h11 sends chunks."""
    is_framed = not dict(response.headers).keys().isdisjoint((b"content-length", b"transfer-encoding"))
    if response.http_version == b"1.0" or not is_framed:
        headers = [*headers, (b"Connection", b"close")]
    return headers if keeps_length else [each for each in headers if each[0].lower() != b"content-length"]
