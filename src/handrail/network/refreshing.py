"""Answers an agent's request at a login's refresh address, and carries the proxy's own request there."""

import json
import socket
import zlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import partial
from http import HTTPStatus
from urllib.parse import parse_qsl, urlencode, urlsplit

import h11

from handrail.core.errors import Failed, HandrailError
from handrail.core.logins import LoginSettings
from handrail.network.exchange import Peer
from handrail.network.login_paths import LOG_IN_OUTSIDE, RefreshAsked
from handrail.network.relay import finish
from handrail.secrets.lent import Answer

Reach = Callable[[bool], AbstractContextManager[socket.socket]]
"""Opens a new connection to the token server, with TLS or without."""

_LARGEST_BODY = 256 * 1024
_SILENCE_SECONDS = 30
_JSON, _FORM = "application/json", "application/x-www-form-urlencoded"


def serve_refresh(
    asked: RefreshAsked, end: socket.socket, reach: Reach, remark: Callable[[str], None]
) -> None:
    end.settimeout(_SILENCE_SECONDS)
    client = Peer(end, h11.SERVER)
    client.http = asked.http
    if client.http.they_are_waiting_for_100_continue:
        client.send(h11.InformationalResponse(status_code=100, headers=[]))
    fields: dict[str, str] = {}
    with suppress(h11.ProtocolError):
        fields = _request_fields(_body(client))
    login = next(
        (each for each in asked.logins if each.refresh_stand_in == fields.get("refresh_token")), None
    )
    if login and fields.get("grant_type") == "refresh_token":
        agent = [(name, value) for name, value in asked.request.headers if name == b"user-agent"][:1]
        try:
            answer = login.refresh(fields, partial(_post, login.settings, reach, agent))
        except HandrailError as error:
            remark(sentence := f"The login was not refreshed. {error}")
            answer = _error(HTTPStatus.BAD_GATEWAY, "temporarily_unavailable", sentence)
    else:
        remark(sentence := f"Under wrap, only the stored login can be refreshed. {LOG_IN_OUTSIDE}")
        answer = _error(HTTPStatus.BAD_REQUEST, "unsupported_grant_type", sentence)
    body = json.dumps(answer.fields).encode()
    head = f"HTTP/1.1 {answer.status:d} \r\nContent-Type: {_JSON}\r\nContent-Length: {len(body)}\r\n"
    end.sendall(f"{head}Connection: close\r\n\r\n".encode() + body)
    finish(end)


def _post(
    settings: LoginSettings, reach: Reach, agent: list[tuple[bytes, bytes]], fields: Mapping[str, str]
) -> Answer:
    """Its errors never quote a message."""
    url, is_json = urlsplit(settings.refresh_url), settings.refresh_body == "json"
    body = (json.dumps(fields) if is_json else urlencode(fields)).encode()
    headers = {
        "Host": url.netloc,
        "Content-Type": _JSON if is_json else _FORM,
        "Content-Length": str(len(body)),
        "Accept": _JSON,
        "Accept-Encoding": "identity",
        "Connection": "close",
    }
    target = (url.path or "/") + f"?{url.query}" * bool(url.query)
    with suppress(OSError, h11.ProtocolError, zlib.error), reach(url.scheme == "https") as connection:
        connection.settimeout(_SILENCE_SECONDS)
        server = Peer(connection, h11.CLIENT)
        all_headers = [*((name.encode(), value.encode()) for name, value in headers.items()), *agent]
        for event in (h11.Request(method="POST", target=target, headers=all_headers), h11.Data(body)):
            server.send(event)
        while isinstance(response := server.receive(), h11.InformationalResponse):
            continue
        if isinstance(response, h11.Response):
            content = _body(server)
            if dict(response.headers).get(b"content-encoding", b"").lower() in (b"gzip", b"deflate"):
                content = zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(content, _LARGEST_BODY)
            return Answer(response.status_code, _json_fields(content))
    raise Failed(f"{url.netloc} gave no whole answer. Try again later.")


def _body(peer: Peer) -> bytes:
    body = b""
    while isinstance(event := peer.receive(), h11.Data):
        if len(body := body + event.data) > _LARGEST_BODY:
            raise h11.RemoteProtocolError("the body is too long")
    return body


def _request_fields(body: bytes) -> dict[str, str]:
    fields = _json_fields(body) or dict(parse_qsl(body.decode("latin-1")))
    return {name: value for name, value in fields.items() if isinstance(value, str) and value.isascii()}


def _json_fields(body: bytes) -> Mapping[str, object]:
    try:
        return fields if isinstance(fields := json.loads(body), dict) else {}
    except (ValueError, RecursionError):
        return {}


def _error(status: HTTPStatus, code: str, sentence: str) -> Answer:
    return Answer(status, {"error": code, "error_description": f"Handrail: {sentence}"})
