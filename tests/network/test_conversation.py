"""The rewriting of a connection to a secret's host, with no sockets. Every value here is made up."""

import gzip
import json
import zlib
from base64 import b64encode
from contextlib import suppress
from functools import partial
from itertools import pairwise
from random import Random
from urllib.parse import quote

import h11
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.core.effects import Connect
from handrail.core.errors import Failed, HandrailError, Invalid
from handrail.network.conversation import Conversation
from handrail.network.frames import FIRST_BYTES
from handrail.secrets.lent import Swap

REAL, STAND_IN = b"made/up+7f3a9c1e5b2d", b"standinAAAABBBBCCCCDDDD"
OURS = Swap("A", ("site.test",), STAND_IN.decode(), REAL.decode())
OTHER = Swap("B", ("other.test",), "standinOTHEROTHEROTHER", "another-made-up-1")
GET = b"GET / HTTP/1.1\r\nHost: site.test\r\n\r\n"
UPGRADE = GET[:-2] + b"Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n"
SWITCHING = b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"


def talk(request=b"", remarks=None):
    conversation = Conversation(
        Connect("site.test", 443), lambda: ([OURS], (OURS, OTHER)), (remarks or []).append
    )
    conversation.from_client(request)
    return conversation


def reply(body, *headers):
    return b"\r\n".join((b"HTTP/1.1 200 OK", b"Content-Length: %d" % len(body), *headers, b"", body))


def in_pieces(feed, whole, cuts):
    ends = sorted({0, len(whole), *(cut % (len(whole) + 1) for cut in cuts)})
    return b"".join(feed(whole[start:end]) for start, end in pairwise(ends))


def body_of(response):
    client = h11.Connection(h11.CLIENT)
    client.send(h11.Request(method="GET", target="/", headers=[("Host", "a")]))
    client.receive_data(response)
    events = iter(client.next_event, h11.NEED_DATA)
    body = b"".join(event.data for event in events if isinstance(event, h11.Data))
    assert client.their_state is h11.DONE
    return body


def frame(first, payload):
    length = bytes([len(payload)]) if len(payload) < 126 else b"\x7f" + len(payload).to_bytes(8)
    return bytes([first]) + length + payload


def frames_in(stream):
    while stream:
        start = {126: 4, 127: 10}.get(stream[1], 2)
        end = start + (int.from_bytes(stream[2:start]) if start > 2 else stream[1])
        yield stream[0], stream[start:end]
        stream = stream[end:]


CUTS = st.lists(st.integers(0, 10**7), max_size=12)
TEXTS = st.lists(st.sampled_from([REAL, REAL[:9], b"m", b"\n"]) | st.binary(max_size=9), max_size=8).map(
    b"".join
)


def test_the_value_goes_into_headers_logins_and_the_query_but_not_into_a_path_or_a_body():
    def request(path, query, key, body):
        login = b64encode(b"me:" + key)
        headers = b"Host: site.test\r\nX-Key: %b standinOTHEROTHEROTHER\r\nAuthorization: Basic %b" % (
            key,
            login,
        )
        return b"POST /%b?k=%b HTTP/1.1\r\n%b\r\nContent-Length: 23\r\n\r\n%b" % (path, query, headers, body)

    sent = talk().from_client(request(STAND_IN, STAND_IN, STAND_IN, STAND_IN) * 2)
    assert sent == request(STAND_IN, quote(REAL, safe="").encode(), REAL, STAND_IN) * 2


@pytest.mark.parametrize(
    "start",
    [
        b"GET / HTTP/1.1\r\nHost: other.test",
        b"GET / HTTP/1.1\r\nHost: site.test:444",
        b"GET / HTTP/1.1\r\nHost: site.test@other.test",
        b"GET https://other.test/ HTTP/1.1\r\nHost: site.test",
    ],
)
def test_a_request_that_names_another_host_gets_no_value(start):
    remarks = [""]
    request = start + b"\r\nX-Key: %b\r\n\r\n" % STAND_IN
    assert talk(remarks=remarks).from_client(request) == request and "named another host" in remarks[1]


@pytest.mark.parametrize(
    "request_",
    [
        UPGRADE + GET,
        GET[:-2] + b"Transfer-Encoding : chunked\r\n\r\n",
        b"CONNECT a:1 HTTP/1.1\r\nHost: site.test\r\n\r\n",
        GET[:-2] + b"Content-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n",
    ],
)
def test_what_could_carry_a_later_requests_value_as_data_is_refused(request_):
    with pytest.raises(Invalid):
        talk(request_)


@given(CUTS)
def test_a_target_that_is_not_ascii_is_escaped_and_a_body_that_looks_like_one_is_not(cuts):
    def request(word, key):
        body = b"GET /\xe9 HTTP/1.1\r\n\r\n"
        head = b"POST /?q=%b&k=%b HTTP/1.1\r\nHost: site.test\r\nX-Name: \xe9" % (word, key)
        return b"%b\r\nContent-Length: %d\r\n\r\n%b" % (head, len(body), body)

    sent = in_pieces(talk().from_client, request("ü".encode(), STAND_IN) * 2, cuts)
    assert sent == request(b"%C3%BC", quote(REAL, safe="").encode()) * 2


@given(CUTS)
def test_blanks_before_a_colon_change_nothing_in_what_a_reply_becomes(cuts):
    def replies(blanks):
        packed = gzip.compress(b"a : " + REAL, mtime=0)
        fields = (b"Link", b"Content-Length", b"Content-Encoding", b"Transfer-Encoding", b"Last")
        link, length, coding, transfer, last = (name + blanks for name in fields)
        return (
            b"HTTP/1.1 103 \r\n%b: %b\r\n\r\n" % (link, REAL)
            + b"HTTP/1.1 200 OK\r\n%b: %d\r\n%b: gzip\r\n\r\n%b" % (length, len(packed), coding, packed)
            + b"HTTP/1.1 200 OK\r\n%b: chunked\r\n\r\n5\r\nb : c\r\n0\r\n%b: %b\r\n\r\n"
            % (transfer, last, REAL)
        )

    shown = in_pieces(talk(GET * 2).from_server, replies(b" \t"), cuts)
    first, start, second = shown.rpartition(b"HTTP/1.1 200")
    assert b"Link: " + STAND_IN in first and gzip.decompress(body_of(first)) == b"a : " + STAND_IN
    assert b"Last: " + STAND_IN in second and body_of(start + second) == b"b : c"


def test_only_what_can_be_checked_is_offered_to_the_server():
    offers = b"Accept-Encoding: br, gzip;q=1, zstd\r\nUpgrade: h2c\r\nSec-WebSocket-Extensions: x\r\n\r\n"
    assert talk().from_client(GET[:-2] + offers) == GET[:-2] + b"Accept-Encoding: gzip;q=1\r\n\r\n"


def test_each_spelling_leaves_each_part_of_a_reply():
    in_json = json.dumps(REAL.decode()).replace("/", "\\/").encode()
    spelled = [REAL, quote(REAL, safe="").encode(), in_json, OTHER.value.encode()]
    spelled += [b64encode(b"x" * skipped + REAL)[4:-4] for skipped in range(3)]
    text = b" ".join((*spelled[:4], *(b64encode(b"x" * skipped + REAL) for skipped in range(3))))
    head = b"HTTP/1.1 103 %b\r\n\r\nHTTP/1.1 302 %b\r\nLocation: %b\r\nTransfer-Encoding: chunked" % (
        (text,) * 3
    )
    shown = talk(GET).from_server(
        head + b"\r\n\r\n%x\r\n%b\r\n0\r\nLast: %b\r\n\r\n" % (len(text), text, text)
    )
    assert shown.count(STAND_IN) == 15 and not any(each in shown for each in spelled)


@given(TEXTS, CUTS, st.sampled_from(["identity", "gzip", "deflate", "Deflate"]), st.booleans())
def test_a_body_comes_out_the_same_however_it_is_cut_and_packed(text, cuts, coding, is_chunked):
    pack, unpack = {
        "identity": (bytes, bytes),
        "gzip": (lambda text: gzip.compress(text[:5]) + gzip.compress(text[5:]), gzip.decompress),
        "deflate": (zlib.compress, zlib.decompress),
        "Deflate": (partial(zlib.compress, wbits=-15), partial(zlib.decompress, wbits=-15)),
    }[coding]
    whole = reply(pack(text), b"Content-Encoding: " + coding.encode())
    if is_chunked and (packed := pack(text)):
        head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Encoding: " + coding.encode()
        whole = b"%b\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (head, len(packed), packed)
    assert unpack(body_of(in_pieces(talk(GET).from_server, whole, cuts))) == text.replace(REAL, STAND_IN)


@pytest.mark.parametrize("size", [100, 6_000_000])
def test_an_archive_keeps_its_bytes_unless_it_holds_the_value(size):
    text, cuts = Random(1).randbytes(size), range(0, size, 65536)
    archive = gzip.compress(text, 2) + bytes(100)
    assert (
        body_of(in_pieces(talk(GET).from_server, reply(archive, b"Content-Encoding: gzip"), cuts)) == archive
    )
    if size > 100:
        with pytest.raises(Failed, match="too far in"):
            in_pieces(
                talk(GET).from_server, reply(gzip.compress(text + REAL, 2), b"Content-Encoding: gzip"), cuts
            )


def test_a_body_that_unpacks_to_a_great_size_comes_out_whole():
    text = bytes(5_000_000) + REAL
    shown = talk(GET).from_server(reply(gzip.compress(text), b"Content-Encoding: gzip"))
    assert gzip.decompress(body_of(shown)) == text.replace(REAL, STAND_IN)


@pytest.mark.parametrize(
    "response",
    [
        reply(b"x", b"Content-Encoding: br"),
        reply(b"x", b"Content-Encoding: gzip, gzip"),
        reply(REAL, b"Content-Encoding: gzip"),
        reply(gzip.compress(REAL, mtime=0)[:-4], b"Content-Encoding: gzip"),
        SWITCHING[:-2] + b"Sec-WebSocket-Extensions: permessage-deflate\r\n\r\n",
        REAL + b"\r\n\r\n",
        reply(b"x", b"Content-Length : 2"),
    ],
)
def test_a_reply_that_cannot_be_checked_is_not_passed_on(response):
    with pytest.raises(Failed) as failure:
        talk(UPGRADE).from_server(response)
    assert REAL.decode() not in str(failure.value)


def test_a_reply_that_ends_with_its_connection_and_one_without_a_body_keep_their_meaning():
    conversation = talk(GET.replace(b"GET", b"HEAD") + GET)
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"
    shown = conversation.from_server(head + b"HTTP/1.0 200 OK\r\n\r\nmade") + conversation.from_server(b"")
    assert shown.startswith(head) and shown.endswith(b"\r\n\r\n4\r\nmade\r\n0\r\n\r\n")


@given(st.lists(st.tuples(TEXTS, st.integers(0, 40)), max_size=4), CUTS)
def test_websocket_messages_come_out_whole_and_at_once(messages, cuts):
    stream = b"".join(
        frame(2, text[:at]) + frame(0x89, REAL) + frame(0x80, text[at:]) for text, at in messages
    )
    conversation = talk(UPGRADE)
    shown = in_pieces(conversation.from_server, SWITCHING + stream, cuts).removeprefix(SWITCHING)
    found = list(frames_in(shown))
    assert [first for first, _ in found] == [2, 0x89, 0x80] * len(messages)
    assert [found[at][1] + found[at + 2][1] for at in range(0, len(found), 3)] == [
        text.replace(REAL, STAND_IN) for text, _ in messages
    ]
    assert REAL not in shown and conversation.from_client(STAND_IN) == STAND_IN


def test_a_long_websocket_frame_is_passed_on_as_it_arrives():
    text, conversation = (b"x" * 1000 + REAL) * 2000, talk(UPGRADE)
    conversation.from_server(SWITCHING)
    found = list(frames_in(in_pieces(conversation.from_server, frame(0x81, text), [1015, 70_000])))
    assert [first for first, _ in found] == [1, 0, 0x80]
    assert b"".join(payload for _, payload in found) == text.replace(REAL, STAND_IN)


@pytest.mark.parametrize("start", [b"\r\n", b"\n\n", b"\t\t", b"\x08\x01"])
def test_text_after_a_handshake_is_not_taken_for_frames(start):
    conversation = talk(UPGRADE)
    shown = conversation.from_server(SWITCHING + start + REAL) + conversation.from_server(b"")
    assert shown == SWITCHING + start + STAND_IN


# A server that sends a value as the heads of frames has encoded it, which no swap can find.
NOISE = st.binary(max_size=4).filter(FIRST_BYTES.isdisjoint) | st.sampled_from([
    b"\r\n", b"\r\n\r\n", b"\n", b": ", b" ", b"0", b"5", b"\x81\x7e", b"HTTP/1.0", b"Authorization: Basic ",
    b"Host: site.test\r\n", b"Host: other.test\r\n", b"Connection: close\r\n", b"Upgrade: websocket\r\n",
    b"Transfer-Encoding: chunked\r\n", b"Content-Length: 5\r\n", b"Content-Encoding: gzip\r\n",
    b"Expect: 100-continue\r\n",
])  # fmt: skip


@settings(max_examples=400)
@given(
    st.lists(NOISE | st.sampled_from([GET, GET[:-2], GET[:16], STAND_IN]), max_size=14).map(b"".join), CUTS
)
def test_any_bytes_from_a_client_give_our_own_error_or_no_value_for_another_host(noise, cuts):
    with suppress(HandrailError):
        sent = in_pieces(talk().from_client, GET[:16] + noise, cuts)
        assert not any(REAL in each and b"\nHost: other" in each for each in sent.split(b"\r\n\r\n"))


@settings(max_examples=400)
@given(
    st.sampled_from([GET, UPGRADE, b"GET / HTTP/1.0\r\n\r\n", GET * 2, b""]),
    st.sampled_from([b"HTTP/1.1 200 OK\r\n", b"HTTP/1.1 100 \r\n", SWITCHING, SWITCHING[:-2], reply(REAL)]),
    st.lists(NOISE | st.just(REAL), max_size=14).map(b"".join),
    CUTS,
)
def test_any_bytes_from_a_server_give_our_own_error_or_no_value(request_, start, noise, cuts):
    conversation = talk(request_)
    try:
        shown = in_pieces(conversation.from_server, start + noise, cuts) + conversation.from_server(b"")
    except HandrailError as error:
        shown = str(error).encode()
    assert REAL not in shown


def watched(request, watch):
    conversation = Conversation(Connect("site.test", 443), lambda: ([OURS], (OURS,)), print, watch)
    conversation.from_client(request)
    return conversation


def ways_to_send(text):
    packed = gzip.compress(text, mtime=0)
    chunked = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
    return [
        (GET, reply(text)),
        (GET, reply(packed, b"Content-Encoding: gzip")),
        (GET, chunked + b"%x\r\n%b\r\n0\r\n\r\n" % (len(packed), packed)),
        (UPGRADE, SWITCHING + frame(0x81, text)),
    ]


@given(way=st.sampled_from(ways_to_send(b"one " + REAL + b" two, and m")), cuts=CUTS)
def test_a_watcher_sees_all_of_a_reply_once_and_plain(way, cuts):
    seen = []
    in_pieces(watched(way[0], seen.append).from_server, way[1], cuts)
    assert "".join(seen) == f"one {STAND_IN.decode()} two, and m"


@pytest.mark.parametrize(("asked", "answer"), ways_to_send(b"a call"))
def test_a_piece_that_the_watcher_refuses_is_not_passed_on(asked, answer):
    def refuse(text):
        raise Failed(f"Not {text}.")

    with pytest.raises(Failed, match="Not a call"):
        watched(asked, refuse).from_server(answer)
