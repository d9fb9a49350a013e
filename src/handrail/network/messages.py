"""HTTP messages as a proxy reads and rewrites them. h11 does the framing; nothing here does I/O."""

import re
from base64 import b64decode
from dataclasses import dataclass
from http import HTTPStatus

import h11

from handrail.core.addresses import parse_authority
from handrail.core.effects import Connect
from handrail.core.errors import Invalid
from handrail.core.wording import clipped
from handrail.network.command_access import Credential
from handrail.network.upstream import Upstream

_PLAIN_URL = re.compile(r"http://(?:[^/?#]*@)?(?P<authority>[^/?#]*)(?P<path>[^#]*)(?:#.*)?", re.IGNORECASE)
_FRAMING = {b"content-length", b"transfer-encoding"}
_ONE_HOP = {
    b"connection",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authentication-info",
    b"proxy-authorization",
    b"proxy-connection",
    b"upgrade",
}


@dataclass(frozen=True)
class Wanted:
    destination: Connect
    path: str | None
    """None for a tunnel."""
    credential: Credential | None


def understand(request: h11.Request) -> Wanted:
    target = request.target.decode("ascii", "replace")
    check_framing(request)
    if request.method == b"CONNECT":
        return Wanted(parse_authority(target), None, _credential(request))
    url = _PLAIN_URL.fullmatch(target)
    if url is None:
        raise Invalid("This is a proxy: ask for a whole http:// URL, or use CONNECT for anything else.")
    path = url["path"] if url["path"].startswith("/") else f"/{url['path']}"
    return Wanted(parse_authority(url["authority"], 80), path, _credential(request))


def check_framing(request: h11.Request) -> None:
    if {name for name, _ in request.headers} >= _FRAMING:
        raise Invalid("A request cannot have both Content-Length and Transfer-Encoding.")


def _credential(request: h11.Request) -> Credential | None:
    scheme, _, encoded = dict(request.headers).get(b"proxy-authorization", b"").partition(b" ")
    try:
        name, _, secret = b64decode(encoded).partition(b":")
    except ValueError:
        return None
    return Credential(name, secret) if scheme.lower() == b"basic" else None


def onward_request(request: h11.Request, wanted: Wanted, upstream: Upstream | None) -> h11.Request:
    """Host is made from what was judged, so that a shared server cannot be asked for another site."""
    authority = wanted.destination.address.removesuffix(":80")
    headers = [(b"Host", authority.encode()), *_end_to_end(request, b"host", b"expect")]
    target = wanted.path or "/"
    if upstream and not upstream.speaks_socks:
        if request.method == b"TRACE":
            raise Invalid(
                "TRACE is not passed to an upstream proxy, since its answer would repeat the login."
            )
        target = f"http://{authority}{target}"
        headers += upstream.headers
    return h11.Request(method=request.method, target=target, headers=[*headers, (b"Connection", b"close")])


def onward_response(response: h11.Response) -> h11.Response:
    return h11.Response(
        status_code=response.status_code, reason=response.reason, headers=_end_to_end(response)
    )


def _end_to_end(message: h11.Request | h11.Response, *also_dropped: bytes) -> list[tuple[bytes, bytes]]:
    options = b",".join(value for name, value in message.headers if name == b"connection").lower()
    dropped = ({option.strip() for option in options.split(b",")} - _FRAMING) | _ONE_HOP | set(also_dropped)
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]


def own_answer(status: HTTPStatus, sentence: str) -> bytes:
    """The sentence is in the status line too, which is all that most programs show of a failed tunnel."""
    body = f"Handrail: {sentence}\n".encode(errors="replace")
    reason = "".join(c if " " <= c <= "~" else "?" for c in clipped(f"Handrail: {sentence}", 400))
    lines = [
        f"HTTP/1.1 {status.value} {reason}",
        "Content-Type: text/plain; charset=utf-8",
        f"Content-Length: {len(body)}",
        "Connection: close",
    ]
    if status is HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        lines.append('Proxy-Authenticate: Basic realm="Handrail"')
    return "\r\n".join([*lines, "", ""]).encode() + body
