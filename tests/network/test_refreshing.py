"""A lent login at the proxy, with a token server and a model on loopback."""

import gzip
import json
import ssl
import threading
from base64 import b64encode
from http.client import HTTPException, HTTPSConnection
from tempfile import mkdtemp
from urllib.parse import urlencode, urlsplit

import pytest

from handrail.core.errors import Failed
from handrail.core.settings import NetworkSettings
from handrail.network.injection import Injector
from handrail.network.ports import NetworkPorts
from handrail.secrets.known import SessionSecrets
from handrail.secrets.lent import LentKeys
from loopback import Site, make_certificate, wait_until
from network.conftest import OpenSandbox
from token_server import MARK, Issuer, lend


def echo(request):
    token = str(request.headers["Authorization"])
    return 200, {}, f"{token} signed {token.rpartition('.')[2]}".encode()


class Run:
    """The proxy of one `wrap`, and its agent."""

    def __init__(self, gateway, lent, table, port):
        self.gateway, self.lent, self.tokens, self.port = gateway, lent, table["tokens"], port
        self.admitted = gateway.admit(None)
        self.grant = {"grant_type": "refresh_token", "refresh_token": self.tokens["refresh"]}

    def connect(self, port=None):
        trusting = ssl.create_default_context(cafile=self.admitted.env["SSL_CERT_FILE"])
        connection = HTTPSConnection("127.0.0.1", self.gateway.port, context=trusting, timeout=30)
        login = b64encode(urlsplit(self.admitted.env["HTTPS_PROXY"]).netloc.partition("@")[0].encode())
        connection.set_tunnel("site.test", port or self.port, {"Proxy-Authorization": b"Basic " + login})
        return connection

    def ask(self, path="/oauth/token", body=None, token="", port=None, method="POST"):
        connection = self.connect(port)
        try:
            connection.request(method, path, body, {"Authorization": f"Bearer {token}", "User-Agent": "it/1"})
            response = connection.getresponse()
            text = response.read().decode()
        finally:
            connection.close()
        assert MARK not in f"{response.reason}{response.headers}{text}"
        return response.status, text


@pytest.fixture
def issuer():
    return Issuer()


@pytest.fixture
def file(base, issuer):
    return issuer.store(base / "auth.json")


@pytest.fixture
def maker(base, stack, issuer):
    def respond(request):
        request.close_connection = False
        return issuer.respond(request) if request.path == "/oauth/token" else echo(request)

    return stack.enter_context(Site(respond, make_certificate(base)))


@pytest.fixture
def model(base, stack, maker):
    return stack.enter_context(Site(echo, base / "site.pem"))


@pytest.fixture
def wrap(base, stack, rules, names, file, maker, model):
    def wrap(lent=None, **changes):
        lent, environ = lent or LentKeys(), {"SSL_CERT_FILE": str(base / "site.pem")}
        url = f"https://site.test:{maker.port}/oauth/token"
        table = lend(file, lent, **{"hosts": (f"site.test:{model.port}",), "refresh_url": url} | changes)
        injector = Injector(SessionSecrets({}, {}, lent), environ, str(base), mkdtemp(dir=base), ())
        options = {"resolve": names, "environ": environ, "injector": injector}
        gateway = NetworkPorts(OpenSandbox(True), (), NetworkSettings(), rules, print, **options)
        stack.callback(gateway.close)
        return Run(gateway, lent, table, maker.port)

    return wrap


def bearers(site):
    return [request.headers["Authorization"].removeprefix("Bearer").strip() for request in site.seen]


@pytest.mark.parametrize(("kind", "write"), [("json", json.dumps), ("form", urlencode)])
def test_after_a_refresh_any_runs_stand_in_brings_the_new_token(
    wrap, file, issuer, maker, model, kind, write
):
    first, second, spent = wrap(refresh_body=kind), wrap(), issuer.refresh
    status, text = first.ask(body=write(first.grant | {"scope": "a", "client_id": "other"}))
    assert status == 200 and issuer.refresh in file.read_text()
    assert issuer.asked == [{"grant_type": "refresh_token", "refresh_token": spent, "client_id": "ours"}]
    [sent] = maker.seen
    assert kind in sent.headers["Content-Type"] and sent.headers["User-Agent"] == "it/1"
    assert "Authorization" not in sent.headers
    for token in (json.loads(text)["access_token"], first.tokens["access"]):
        assert second.ask("/chat", token=token, port=model.port)[0] == 200
    assert bearers(model) == [issuer.access] * 2


def test_the_other_tokens_go_nowhere_and_the_refresh_host_gets_no_access_token(wrap, maker, model):
    run = wrap()
    for token in (run.tokens["refresh"], run.tokens["id"]):
        run.ask(f"/chat?t={token}", urlencode(run.grant), token, model.port)
    assert run.ask("/docs", token=run.tokens["access"], method="GET")[0] == 200
    seen = [f"{each.path}{each.headers}{each.body}" for each in model.seen + maker.seen]
    assert len(seen) == 3 and MARK not in "".join(seen)


def test_no_other_grant_reaches_the_server_however_the_path_is_spelled(wrap, file, maker):
    run, before = wrap(hosts=(f"site.test:{maker.port}",)), file.read_bytes()
    code = urlencode({"grant_type": "authorization_code", "code": "c"})
    bodies = [code, urlencode(run.grant | {"refresh_token": "mine"}), f"{urlencode(run.grant)}&{code}"]
    bodies += ["", b"\xff", "[" * 5000, json.dumps(run.grant | {"refresh_token": [1]})]
    paths = ["//oauth/token/", "/a/../OAuth/%74oken;x?y", f"https://site.test:{maker.port}/oauth/token"]
    for path, body in [*(("/oauth/token", body) for body in bodies), *((path, code) for path in paths)]:
        status, text = run.ask(path, body)
        assert status == 400 and "run the agent without wrap" in text
    assert not maker.seen and file.read_bytes() == before


def test_paths_that_could_make_or_end_a_login_are_refused(wrap, issuer, maker, model):
    plain, run = wrap(), wrap(open_paths=("/info",), closed_paths=("/new_key",))
    token = run.tokens["access"]
    refused = [
        plain.ask("/device/code"),
        run.ask(f"/revoke?token={token}", method="GET"),
        run.ask("/new_key/", token=token, port=model.port),
    ]
    assert all(status == 400 and "without wrap" in text for status, text in refused)
    assert run.ask("/info", token=token)[0] == 200
    assert bearers(maker) == [issuer.access] and not model.seen


def test_a_refresh_may_follow_another_request_and_come_in_chunks(wrap, issuer):
    run = wrap(open_paths=("/info",))
    connection = run.connect()
    for path, body in [("/info", None), ("/oauth/token", iter([urlencode(run.grant).encode(), b"&a=b"]))]:
        connection.request("POST", path, body)
        response = connection.getresponse()
        assert response.status == 200 and response.read()
    connection.close()
    assert issuer.count == 2


def test_a_token_server_on_this_machine_may_speak_plain_http(wrap, run, stack, file, issuer):
    local = stack.enter_context(Site(issuer.respond))
    wrapped = wrap(refresh_url=f"{local.url}/token")
    text = run(wrapped.admitted, f"curl -sS --noproxy '' -d '{urlencode(wrapped.grant)}' {local.url}/token")
    assert json.loads(text)["expires_in"] > 3000 and MARK not in text
    assert issuer.count == 2 and issuer.refresh in file.read_text()


def test_a_compressed_answer_is_read(wrap, file, issuer, maker):
    maker.respond = lambda request: (
        200,
        {"Content-Encoding": "gzip"},
        gzip.compress(issuer.respond(request)[2]),
    )
    run = wrap()
    assert run.ask(body=urlencode(run.grant))[0] == 200 and issuer.count == 2
    assert issuer.refresh in file.read_text()


@pytest.mark.parametrize(
    "respond",
    [
        lambda request: None,
        lambda request: (200, {"Content-Length": 999}, b'{"access_token": "REAL-cut-off"}'),
        lambda request: (200, {}, b"<html>" + request.body),
        lambda request: (200, {"Content-Encoding": "gzip"}, request.body),
        lambda request: (503, {"X-Got": request.body.decode()}, request.body),
    ],
    ids=["silent", "cut off", "not JSON", "not gzip", "an echo"],
)
def test_a_failed_refresh_leaves_the_file_and_shows_no_token(wrap, file, maker, respond):
    maker.respond, run, before = respond, wrap(), file.read_bytes()
    status, text = run.ask(body=urlencode(run.grant))
    assert status >= 500 and "Handrail: " in text and len(maker.seen) == 1 and file.read_bytes() == before


def test_a_refresh_is_saved_though_the_agent_and_the_proxy_have_gone(wrap, file, issuer, maker):
    gone = threading.Event()
    maker.respond = lambda request: gone.wait(30) and issuer.respond(request)
    run = wrap()
    connection = run.connect()
    connection.request("POST", "/oauth/token", urlencode(run.grant))
    wait_until(lambda: maker.seen)
    connection.close()
    run.admitted.close()
    threading.Timer(0.1, gone.set).start()
    run.gateway.close()
    run.lent.settle()
    assert issuer.count == 2 and issuer.refresh in file.read_text()


def test_a_reply_that_the_watcher_refuses_does_not_arrive(wrap, model):
    class Watching(LentKeys):
        def watch_reply(self, text):
            raise Failed("Its hooks are silent.")

    run = wrap(Watching())
    with pytest.raises(HTTPException):
        run.ask("/chat", port=model.port)
    assert len(model.seen) == 1
