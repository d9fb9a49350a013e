import os
import socket
import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from handrail.core.effects import Escalate
from loopback import Site, wait_until

EVERY_WAY = pytest.mark.parametrize(
    "curl",
    ["curl -sS", "curl -sS -p", 'curl -sS -x "$HANDRAIL_SOCKS_PROXY"'],
    ids=["http", "connect", "socks"],
)


def login(admitted):
    credential = urlsplit(admitted.env["HTTP_PROXY"]).netloc.partition("@")[0]
    return f"Proxy-Authorization: Basic {b64encode(credential.encode()).decode()}\r\n"


def get(url, headers=""):
    return f"GET {url} HTTP/1.1\r\nHost: x\r\n{headers}\r\n"


def dial(gateway):
    return socket.create_connection(("127.0.0.1", gateway.port), timeout=30)


def drain(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def talk(gateway, text):
    with dial(gateway) as connection:
        connection.sendall(text.encode("latin-1"))
        connection.shutdown(socket.SHUT_WR)
        return drain(connection).decode()


@pytest.fixture
def tunnel(stack):
    """Gives both ends of a new tunnel."""

    def tunnel(gateway, host="site.test", headers="", early=""):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        client = stack.enter_context(dial(gateway))
        client.sendall(
            f"CONNECT {host}:{listener.getsockname()[1]} HTTP/1.0\r\n{headers}\r\n{early}".encode()
        )
        assert client.recv(1000).startswith(b"HTTP/1.1 200")
        return client, stack.enter_context(listener.accept()[0])

    return tunnel


@EVERY_WAY
def test_an_allowed_host_is_resolved_once_and_reached(gateway, site, names, run, curl):
    assert run(gateway.admit(None), f"{curl} http://Site.test:{site.port}/a?b") == "hello"
    assert names.asked == ["site.test"] and site.seen[0].path == "/a?b"
    assert "Proxy-Authorization" not in site.seen[0].headers


@EVERY_WAY
def test_a_refused_host_is_not_resolved_and_is_told_to_its_command(gateway, site, names, run, curl):
    mine, other = gateway.admit(None), gateway.admit(None)
    run(mine, f"{curl} http://new.test:{site.port}/ http://new.test:{site.port}/")
    assert names.asked == site.seen == other.take_refusals() == []
    [refusal] = mine.take_refusals()
    assert "net(new.test)" in refusal and mine.take_refusals() == []


@EVERY_WAY
def test_an_allowed_name_does_not_open_loopback(gateway, site, rules, run, curl):
    rules.named.clear()
    admitted = gateway.admit(None)
    run(admitted, f"{curl} http://site.test:{site.port}/")
    assert site.seen == [] and f"net({site.address})" in admitted.take_refusals()[0]


@pytest.mark.parametrize("host", ["2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "site.test@127.0.0.1"])
def test_other_spellings_meet_the_same_rule(gateway, site, rules, host):
    rules.denied.add("127.0.0.1")
    assert "net(127.0.0.1) is denied" in talk(gateway, get(f"http://{host}:{site.port}/"))
    assert site.seen == []


def test_a_kept_alive_connection_has_each_request_judged(gateway, site):
    hosts = ("site.test", "site.test", "new.test")
    answer = talk(gateway, "".join(get(f"http://{host}:{site.port}/") for host in hosts))
    assert answer.count("hello") == len(site.seen) == 2
    assert "HTTP/1.1 403" in answer and answer.endswith("add the rule net(new.test).\n")


def test_the_host_header_is_the_host_that_was_judged(gateway, site):
    talk(gateway, get(f"http://site.test:{site.port}", "Connection: X-Hop\r\nX-Hop: 1\r\nX-Kept: 2\r\n"))
    assert dict(site.seen[0].headers) == {
        "Host": f"site.test:{site.port}",
        "X-Kept": "2",
        "Connection": "close",
    }


@pytest.mark.parametrize(
    "options", ["", "-H 'Transfer-Encoding: chunked'", "-H 'Expect: 100-continue'", "-p"]
)
def test_large_bodies_pass_both_ways(gateway, stack, base, run, options):
    site = stack.enter_context(Site(lambda request: (200, {}, request.body[::-1])))
    (base / "in").write_bytes(content := os.urandom(3_000_000))
    run(gateway.admit(None), f"curl -sS {options} --data-binary @in -o out http://site.test:{site.port}/")
    assert (base / "out").read_bytes() == content[::-1]


@pytest.mark.parametrize(("typed", "sent"), [("\xc3\xbc", "%C3%BC"), ("\xfc%20\x85", "%FC%20%85")])
def test_a_target_that_is_not_ascii_keeps_its_bytes(gateway, site, typed, sent):
    post = f"POST {site.url}/{typed} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(typed)}\r\n\r\n{typed}"
    assert talk(gateway, post + get(f"{site.url}/?q={typed}")).count("hello") == 2
    assert [(each.path, each.body) for each in site.seen] == [
        (f"/{sent}", typed.encode("latin-1")),
        (f"/?q={sent}", b""),
    ]


def test_a_response_with_blanks_before_its_colons_is_mended_and_framed_once(gateway, stack):
    sloppy = (
        b"HTTP/1.1 103 Early\r\nLink : a\r\n\r\nHTTP/1.1 200 OK\r\nNote \t: a : b\r\nContent-Length : 2\r\n"
        b"Transfer-Encoding : chunked\r\n\r\n5\r\nc : d\r\n0\r\nLast : 1\r\n\r\nHTTP/1.1 200 Extra\r\n\r\n"
    )
    site = stack.enter_context(Site(lambda request: request.connection.sendall(sloppy)))
    assert talk(gateway, get(site.url)) == (
        "HTTP/1.1 200 OK\r\nNote: a : b\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nc : d\r\n0\r\n\r\n"
    )


def test_head_has_no_body_to_wait_for(gateway, site, run):
    assert "Content-Length: 5" in run(gateway.admit(None), f"curl -sSI http://site.test:{site.port}/")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (get("/"), 400),
        (get("https://site.test/"), 400),
        (get("http://site.test:99999/"), 400),
        (get("http://site.test/", "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n"), 400),
        (get("http://site.test/", "Content-Length: 1\r\nContent-Length: 2\r\n"), 400),
        (get("http://site.test/", f"X: {'y' * 200_000}\r\n"), 431),
        (get("http://site.test/", "Content-Length : 1\r\n"), 400),
        (get("http://site.test\xe9/"), 400),
        (get("http://site.test/\xe9 x"), 400),
        ("CONNECT site.test HTTP/1.0\r\n\r\n", 400),
        ("\x16\x03\x01 tls", 400),
    ],
    ids=range(11),
)
def test_malformed_requests_are_answered_and_never_judged(gateway, rules, text, status):
    rules.allowed.clear()
    assert talk(gateway, text).startswith(f"HTTP/1.1 {status} Handrail: ") and rules.asked == []


def test_failures_are_explained_but_are_not_refusals(gateway, rules, stack):
    rules.allowed.add("gone.invalid")
    closed = stack.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    babbler = stack.enter_context(Site(lambda request: request.connection.sendall(b"what?\r\n\r\n")))
    assert "could not be resolved" in talk(gateway, get("http://gone.invalid/"))
    assert "Could not connect" in talk(gateway, get(f"http://site.test:{closed.getsockname()[1]}/"))
    assert "no valid HTTP response" in talk(gateway, get(babbler.url))
    assert gateway.admit(None).take_refusals() == []


def test_an_error_in_the_judge_lets_nothing_through(gateway, site, rules):
    rules.judge = lambda destination: 1 / 0
    assert "could not be judged" in talk(gateway, get(site.url)) and site.seen == []


def test_connections_wait_for_one_answer(gateway, site, rules):
    answered, judge, admitted = threading.Event(), rules.judge, gateway.admit(None)
    rules.judge = lambda destination: answered.wait(30) and judge(destination)
    request = get(f"http://site.test:{site.port}/", login(admitted))
    with ThreadPoolExecutor(5) as pool:
        answers = [pool.submit(talk, gateway, request) for _ in range(5)]
        wait_until(lambda: [thread.name for thread in threading.enumerate()].count("handrail-link") >= 5)
        assert site.seen == []
        answered.set()
    assert all("hello" in answer.result() for answer in answers) and rules.asked == ["site.test"]
    rules.denied.add("site.test")
    assert "403" in talk(gateway, request)


@EVERY_WAY
@pytest.mark.parametrize(
    "widen", [Escalate(hosts=("*.test",)), Escalate(all_hosts=True)], ids=["hosts", "all"]
)
def test_an_escalation_holds_for_its_command_only(gateway, site, rules, run, curl, widen):
    escalated, other = gateway.admit(widen), gateway.admit(None)
    script = f"{curl} http://new.test:{site.port}/"
    assert run(escalated, script) == "hello" and rules.asked == []
    assert "hello" not in run(other, script) + talk(gateway, get(f"http://new.test:{site.port}/"))
    escalated.close()
    assert "hello" not in run(escalated, script)
    assert run(escalated, f"{curl} http://site.test:{site.port}/") == "hello"


def test_an_escalation_lifts_no_deny_rule_and_opens_only_the_addresses_it_names(gateway, site, rules, run):
    rules.named.clear()
    rules.denied.add("bad.test")
    wide = gateway.admit(Escalate(hosts=("bad.test", "new.test"), all_hosts=True))
    assert "is denied" in run(wide, f"curl -s http://bad.test:{site.port}/")
    assert "not a public address" in run(wide, f"curl -s http://new.test:{site.port}/")
    assert rules.noted == ["bad.test", "new.test"]
    assert run(gateway.admit(Escalate(hosts=(site.address,))), f"curl -s {site.url}") == "hello"
    assert "Proxy-Connection" not in site.seen[0].headers and site.seen[0].headers["Connection"] == "close"


def test_the_end_of_an_escalation_cuts_its_tunnels(gateway, tunnel):
    escalated = gateway.admit(Escalate(hosts=("new.test",)))
    client, server = tunnel(gateway, "new.test", login(escalated))
    escalated.close()
    assert client.recv(1) == server.recv(1) == b""


def test_a_program_without_a_credential_gets_the_rules_of_the_session(gateway, site):
    assert "hello" in talk(gateway, get(f"http://site.test:{site.port}/"))
    talk(gateway, get(f"http://new.test:{site.port}/"))
    assert "net(new.test)" in gateway.admit(None).take_refusals()[0]


@EVERY_WAY
def test_a_shared_loopback_needs_the_credential(start, site, rules, run, curl):
    gateway = start(private_network=False)
    script = f"{curl} http://site.test:{site.port}/"
    for replacement in ("", "me:guess@"):
        stranger = gateway.admit(None)
        own = urlsplit(stranger.env["HTTP_PROXY"]).netloc.partition("@")[0] + "@"
        stranger.env = {name: value.replace(own, replacement) for name, value in stranger.env.items()}
        run(stranger, script)
    assert site.seen == rules.asked == []
    assert run(gateway.admit(None), script) == "hello"


def test_localhost_does_not_go_to_the_proxy(gateway, site, rules, run):
    script = f"curl -s {site.url} -4 http://localhost:{site.port}/"
    assert run(gateway.admit(None), script) == "hellohello" and rules.asked == []


@pytest.mark.parametrize("first", [0, 1], ids=["client", "server"])
def test_either_end_may_close_its_half(gateway, tunnel, first):
    ends = tunnel(gateway, early="early")
    assert ends[1].recv(5) == b"early"
    ends[first].shutdown(socket.SHUT_WR)
    assert drain(ends[1 - first]) == b""
    ends[1 - first].sendall(b"late")
    ends[1 - first].close()
    assert drain(ends[first]) == b"late"


def test_a_reader_that_stalls_holds_up_the_writer(gateway, tunnel):
    client, _ = tunnel(gateway)
    client.settimeout(0.3)
    with pytest.raises(TimeoutError):
        for _ in range(256):
            client.sendall(bytes(1 << 20))


def test_connections_past_the_limit_wait_their_turn(start, site, tunnel):
    gateway = start(max_connections=1)
    ends = tunnel(gateway)
    with dial(gateway) as waiting:
        waiting.sendall(get(site.url, "Connection: close\r\n").encode())
        waiting.settimeout(0.2)
        with pytest.raises(TimeoutError):
            waiting.recv(1)
        for end in ends:
            end.close()
        waiting.settimeout(30)
        assert drain(waiting).endswith(b"hello")


def test_nothing_is_left_after_close(start, tunnel):
    descriptors, threads = set(os.listdir("/dev/fd")), set(threading.enumerate())
    gateway = start()
    with dial(gateway):
        client, server = tunnel(gateway)
        gateway.close()
        assert client.recv(1) == server.recv(1) == b""
        wait_until(lambda: set(threading.enumerate()) <= threads)
    client.close()
    server.close()
    assert len(os.listdir("/dev/fd")) <= len(descriptors) + 1, "only the test's own listener remains"
