"""Sends a GET to checked addresses only, and follows the redirects that the pipeline allows."""

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from ssl import SSLContext

import httpx2

from handrail.core.context import Context
from handrail.core.effects import Connect
from handrail.core.errors import Denied, Failed, Invalid
from handrail.core.version import VERSION
from handrail.network.authorities import tls_context
from handrail.network.dialling import NEXT_ADDRESS_SECONDS, upstream_refusal
from handrail.network.mending import escaped
from handrail.network.own_servers import OwnServers
from handrail.network.routing import Route, Router
from handrail.network.upstream import Upstream
from handrail.web.connected import ConnectedTransport
from handrail.web.heads import HeadMender
from handrail.web.urls import Url

_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {"User-Agent": f"Handrail/{VERSION}", "Accept": "*/*", "Accept-Encoding": "gzip, deflate"}


@dataclass(frozen=True)
class Arrival:
    url: Url
    response: httpx2.Response
    """Its body is still unread."""
    visited: tuple[Connect, ...]


class Transport:
    def __init__(self, router: Router, own: OwnServers, max_redirects: int) -> None:
        self._router = router
        self._own = own
        self._max_redirects = max_redirects

    @asynccontextmanager
    async def get(
        self,
        context: Context,
        url: Url,
        clock: asyncio.Timeout,
        headers: Mapping[str, str],
        private: Mapping[str, str],
    ) -> AsyncIterator[Arrival]:
        """`private` headers are dropped for good once a redirect leaves the first origin."""
        context.ensure(url.effect)
        visited = {(url.destination, url.inside): url.effect}
        for _ in range(self._max_redirects + 1):
            private = {"Authorization": url.authorization, **private} if url.authorization else private
            async with self._send(url, {**_HEADERS, **headers, **private}) as response:
                if response.status_code not in _REDIRECTS or "location" not in response.headers:
                    yield Arrival(url, response, tuple(visited.values()))
                    return
            following = _redirected(url, response)
            # A page from outside cannot send us to a server inside unasked.
            if url.inside:
                following = following.placed(await asyncio.to_thread(self._own.serves, following.destination))
            if (following.destination, following.inside) not in visited:
                with _paused(clock):
                    await _request_redirect(context, url, following)
                visited[following.destination, following.inside] = following.effect
            stays = (following.origin, following.inside) == (url.origin, url.inside)
            url, private = following, private if stays else {}
        raise Failed(f"Gave up at {url.origin} after {self._max_redirects} redirects (web.max_redirects).")

    @asynccontextmanager
    async def _send(self, url: Url, headers: Mapping[str, str]) -> AsyncIterator[httpx2.Response]:
        if url.inside:
            route = Route(url.destination, (url.destination.host,))
        else:
            route = await asyncio.to_thread(self._router.route, url.destination, url.scheme)
        try:
            async with AsyncExitStack() as stack:
                transport = await asyncio.to_thread(self._transport, url, route.upstream)
                await stack.enter_async_context(transport)
                response = await _first_answer(transport, url, route, headers)
                stack.push_async_callback(response.aclose)
                if route.upstream and response.status_code == 407:
                    raise upstream_refusal(url.destination, response.status_code)
                yield response
        except httpx2.ProxyError as error:
            status = str(error)[:3]
            if status.isdigit():
                raise upstream_refusal(url.destination, int(status)) from None
            raise Failed(f"The upstream proxy did not connect to {url.destination.address}.") from None
        except (httpx2.RequestError, httpx2.InvalidURL) as error:
            raise Failed(_explain(url, error)) from None

    def _transport(self, url: Url, upstream: Upstream | None) -> httpx2.AsyncBaseTransport:
        if url.inside:
            tls = self._tls if url.scheme == "https" else None
            return ConnectedTransport(self._own.connect(url.destination), tls)
        proxy = None
        if upstream:
            login = upstream.login and (_text(upstream.login[0]), _text(upstream.login[1]))
            tls = self._tls if upstream.scheme == "https" else None
            proxy = httpx2.Proxy(
                f"{upstream.scheme}://{upstream.server.address}", auth=login, ssl_context=tls
            )
        try:
            # A plain request loads no certificates, so a mistake in those settings cannot fail it.
            return httpx2.AsyncHTTPTransport(self._tls if url.scheme == "https" else False, proxy=proxy)
        except ImportError:
            raise Failed(
                "Your proxy speaks SOCKS, for which the web tools need `pip install socksio`."
            ) from None

    @cached_property
    def _tls(self) -> SSLContext:
        return tls_context(self._router.environ)


async def _first_answer(
    transport: httpx2.AsyncBaseTransport, url: Url, route: Route, headers: Mapping[str, str]
) -> httpx2.Response:
    async def ask(host: str, connect_seconds: float | None) -> httpx2.Response:
        # The URL holds the address, so nothing is resolved again. The certificate must still fit the name.
        request = httpx2.Request(
            "GET",
            f"{url.scheme}://{Connect(host, url.destination.port).address}{url.target}",
            headers={"Host": url.authority, **headers},
            extensions={
                "sni_hostname": url.destination.host,
                "timeout": {"connect": connect_seconds},
                "trace": HeadMender().trace,
            },
        )
        return await transport.handle_async_request(request)

    *others, last = (url.destination.host,) if route.upstream else route.addresses
    failure = None
    for address in others:
        try:
            return await ask(address, NEXT_ADDRESS_SECONDS)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            failure = failure or (error if "CERTIFICATE" in str(error) else None)
    try:
        return await ask(last, None)
    except httpx2.ConnectError as error:
        # A bad certificate at one address says more than no route to the next.
        raise failure or error from None


@contextmanager
def _paused(clock: asyncio.Timeout) -> Iterator[None]:
    """The time that a person takes to answer is not the server's."""
    now = asyncio.get_running_loop().time
    when = clock.when()
    if when is None or clock.expired():
        yield
        return
    left = when - now()
    clock.reschedule(None)
    try:
        yield
    finally:
        clock.reschedule(now() + left)


def _text(field: bytes) -> str:
    return field.decode(errors="replace")


def _redirected(url: Url, response: httpx2.Response) -> Url:
    sent = next(value for name, value in response.headers.raw if name.lower() == b"location")
    try:
        location = sent.decode()
    except UnicodeDecodeError:
        location = escaped(sent).decode()  # The server expects its own bytes back.
    try:
        return url.follow(location)
    except Invalid:
        raise Failed(f"{url.origin} redirects to something that is not an http:// or https:// URL.") from None


async def _request_redirect(context: Context, url: Url, following: Url) -> None:
    try:
        await context.request(following.effect)
    except Denied as error:
        raise Denied(f"{url.origin} redirects to {following.origin}. {error}") from None


def _explain(url: Url, error: Exception) -> str:
    if isinstance(error, httpx2.DecodingError):
        return f"{url.origin} sent a body that cannot be decompressed."
    if isinstance(error, httpx2.ProtocolError):
        # Its message quotes what was on the wire, which may be a key.
        return f"{url.origin} broke off, or gave no valid HTTP response. Try again."
    advice = " If its authority is your own, name it in SSL_CERT_FILE." if "CERTIFICATE" in str(error) else ""
    return (
        f"The connection to {url.destination.address} failed: {str(error) or type(error).__name__}.{advice}"
    )
