import socket
import threading
from base64 import b64encode

import pytest

from loopback import Site, make_certificate, upstream_to

LOGIN = "me:p%40ss"
HEADER = f"Basic {b64encode(b'me:p@ss').decode()}"


@pytest.fixture(autouse=True)
def known_only_upstream(rules):
    rules.allowed.add("far.invalid")


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_requests_and_tunnels_go_through_the_upstream_with_its_login(start, stack, site, base, run, scheme):
    certificate = make_certificate(base)
    upstream = stack.enter_context(Site(upstream_to(site), certificate if scheme == "https" else None))
    url = f"{scheme}://{LOGIN}@{upstream.address}"
    admitted = start({"http_proxy": url, "HTTPS_PROXY": url, "SSL_CERT_FILE": certificate}).admit(None)
    assert run(admitted, "curl -sS http://far.invalid/a") == "from the upstream"
    assert run(admitted, "curl -sSp http://far.invalid/b") == "hello"
    assert [request.path for request in upstream.seen] == ["http://far.invalid/a", "far.invalid:80"]
    assert [request.headers.get_all("Proxy-Authorization") for request in upstream.seen] == [[HEADER]] * 2
    assert LOGIN not in str(admitted.env) and "Proxy-Authorization" not in site.seen[0].headers


@pytest.mark.parametrize("options", ["", "-p", "-X TRACE"])
def test_the_upstream_cannot_repeat_its_login_to_the_sandbox(start, stack, run, options):
    upstream = stack.enter_context(Site(lambda request: (407, {"X-Got": HEADER}, HEADER.encode())))
    admitted = start({"all_proxy": f"http://{LOGIN}@{upstream.address}"}).admit(None)
    output = run(admitted, f"curl -si {options} http://far.invalid/")
    assert "Handrail: " in output and "login" in output and HEADER not in output


def test_rules_loopback_and_no_proxy_come_before_the_upstream(start, stack, site, run):
    upstream = stack.enter_context(Site(upstream_to(site)))
    admitted = start({"http_proxy": upstream.url, "no_proxy": "site.test"}).admit(None)
    assert "net(new.invalid)" in run(admitted, "curl -s http://new.invalid/")
    assert run(admitted, f"curl -s --noproxy '' http://site.test:{site.port}/ {site.url}") == "hellohello"
    assert upstream.seen == []


def test_a_socks_upstream(start, stack, run):
    listener, heard = stack.enter_context(socket.create_server(("127.0.0.1", 0))), []

    def serve():
        with listener.accept()[0] as connection:
            for answer in (b"\5\2", b"\1\0", b"\5\0\0\1" + bytes(6), b"HTTP/1.0 200 OK\r\n\r\nby socks"):
                heard.append(connection.recv(4096))
                connection.sendall(answer)

    threading.Thread(target=serve, daemon=True).start()
    admitted = start({"ALL_PROXY": f"socks5h://{LOGIN}@127.0.0.1:{listener.getsockname()[1]}"}).admit(None)
    assert run(admitted, "curl -sS http://far.invalid/a") == "by socks"
    assert heard[:3] == [b"\5\2\0\2", b"\1\2me\4p@ss", b"\5\1\0\3\13far.invalid\0\x50"]
    assert heard[3].startswith(b"GET /a ")
