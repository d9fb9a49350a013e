"""Whatever arrives, the parsers give a canonical destination or their own error. Every host is denied."""

import io
import os
import socket
import threading
from contextlib import suppress
from dataclasses import replace

import h11
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.core.addresses import canonical_host, parse_authority
from handrail.core.errors import Invalid
from handrail.core.ports.network import HostRuling
from handrail.network import socks
from handrail.network.mending import MendingConnection
from handrail.network.messages import onward_request, understand
from handrail.policy.patterns.hosts import named_hosts
from handrail.web.urls import parse_url

many = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 200)))

PIECES = [
    *[
        "a.test",
        "0x",
        "0x7f",
        "017",
        "1",
        "256",
        "80",
        "99999",
        ".",
        ":",
        "::",
        "ffff",
        "[",
        "]",
        "@",
        "/",
        "\\",
        "?",
        "#",
        "%",
        "%00",
        "*",
        "-",
        "é",
        "。",
        "ß",
    ],
    " ",
    "\r\n",
    "\0",
]
authorities = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=7).map("".join)
HEADERS = [
    "Content-Length: 3",
    "Transfer-Encoding: chunked",
    "Expect: 100-continue",
    "Upgrade: h2c",
    " folded",
]
HEADERS += ["Connection: content-length, host", "Proxy-Authorization: Basic YTpi", "Proxy-Authorization: é ="]


@st.composite
def damaged(draw, message):
    for _ in range(draw(st.integers(0, 2))):
        at = draw(st.integers(0, len(message)))
        message = message[:at] + draw(st.binary(max_size=3)) + message[at + draw(st.integers(0, 3)) :]
    return message


@st.composite
def http_requests(draw):
    line = draw(
        st.sampled_from(["GET http://{}/p", "POST HTTP://{}", "CONNECT {}:443", "CONNECT {}", "GET {}"])
    )
    headers = draw(st.lists(st.sampled_from(HEADERS), max_size=3))
    target = line.format(draw(st.just("a.test") | authorities))
    return draw(damaged("\r\n".join([f"{target} HTTP/1.1", "Host: b.test", *headers, "", "abc"]).encode()))


@st.composite
def socks_requests(draw):
    name = draw(authorities).encode()
    address = draw(
        st.sampled_from([b"\3" + bytes([len(name)]) + name, b"\1\x7f\0\0\1", b"\4" + bytes(15) + b"\1"])
    )
    return draw(damaged(b"\5\1\0" + address + b"\0\x50"))


def assert_canonical(destination):
    assert canonical_host(destination.host) == destination.host
    assert parse_authority(destination.address) == destination


@many
@given(authorities)
def test_authorities_and_urls(text):
    if pattern := named_hosts(text):
        assert canonical_host(pattern.host.removeprefix("*.")) == pattern.host.removeprefix("*.")
    with suppress(Invalid):
        assert_canonical(parse_authority(text, 80))
    try:
        url = parse_url(f"http://{text}")
    except Invalid:
        return
    assert_canonical(url.destination)
    assert parse_url(str(url)) == replace(url, authorization=None)


@many
@given(http_requests())
def test_http_requests_go_on_as_one_request_for_the_judged_host(data):
    connection = MendingConnection(h11.SERVER)
    connection.receive_data(data)
    try:
        if not isinstance(request := connection.next_event(), h11.Request):
            return
        wanted = understand(request)
    except (h11.RemoteProtocolError, Invalid):
        return
    assert_canonical(wanted.destination)
    if wanted.path is not None:
        onward = onward_request(request, wanted, None)
        headers = dict(onward.headers)
        assert parse_authority(headers[b"host"].decode(), 80) == wanted.destination
        assert b"proxy-authorization" not in headers and onward.target.startswith(b"/")
        assert headers.get(b"content-length") == dict(request.headers).get(b"content-length")


@many
@given(socks_requests())
def test_socks_requests(data):
    stream = io.BytesIO(data)

    def read(length):
        if len(piece := stream.read(length)) < length:
            raise ConnectionAbortedError
        return piece

    with suppress(socks.BadRequest, ConnectionAbortedError):
        assert_canonical(socks.read_request(read))


GREETINGS = st.sampled_from([b"\5\1\0", b"\5\1\2\1\1a\1b"]).flatmap(damaged)


def test_the_running_proxy_ends_every_conversation_cleanly(gateway, rules, names, monkeypatch):
    crashes = []
    monkeypatch.setattr(threading, "excepthook", crashes.append)
    rules.screen = rules.judge = lambda destination: HostRuling(False, "No.")

    @many
    @given(http_requests() | st.tuples(GREETINGS, socks_requests()).map(b"".join) | st.binary())
    def converse(data):
        with socket.create_connection(("127.0.0.1", gateway.port), timeout=30) as connection:
            try:
                connection.sendall(data)
                connection.shutdown(socket.SHUT_WR)
                answer = b"".join(iter(lambda: connection.recv(4096), b""))
            except ConnectionResetError:
                return
        assert answer == b"" or answer.startswith((b"\5", b"HTTP/1.1 4", b"HTTP/1.1 501"))

    converse()
    gateway.close()
    assert crashes == names.asked == []
