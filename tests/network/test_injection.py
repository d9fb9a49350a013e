"""Real programs use a secret that they never hold. Scripts reverse their output to get past the masker."""

import json
import os
import socket
import ssl
import subprocess
import threading
from base64 import b64encode
from contextlib import asynccontextmanager

import pytest
from websockets.sync.server import serve

from handrail import Toolbox
from loopback import Site, make_certificate, upstream_to
from support import bash, commit_all, git, need, need_backend, run_cli, write_files

REAL = "made-up-7f3a9c1e5b2d"
CURL = 'curl -sS -H "Authorization: Bearer $API_KEY"'
GET = """
class Get {
    public static void main(String[] url) throws Exception {
        var connection = java.net.URI.create(url[0]).toURL().openConnection();
        connection.setRequestProperty("Authorization", "Bearer " + System.getenv("API_KEY"));
        System.out.println(new String(connection.getInputStream().readAllBytes()));
    }
}
"""


def echo(request):
    return (
        200,
        {"X-Echo": request.headers["Authorization"]},
        f"got {request.headers['Authorization']}".encode(),
    )


@pytest.fixture(autouse=True)
def surroundings(base, home, monkeypatch, names):
    need("curl")
    monkeypatch.setattr("handrail.network.routing.system_resolver", names)
    monkeypatch.setenv("API_KEY", REAL)
    monkeypatch.setenv("SSL_CERT_FILE", make_certificate(base))


@pytest.fixture
def secure(base, stack):
    return lambda respond=echo: stack.enter_context(Site(respond, base / "site.pem"))


@pytest.fixture
def opened(ws):
    """Gives a function that runs a script. `site.test` leads to the loopback, which a rule has to name."""

    @asynccontextmanager
    async def opened(*hosts, backend="native", allow=("net(127.0.0.1)",), **settings):
        if backend != "off":
            need_backend(backend)
        settings["secrets"] = {"API_KEY": {"hosts": list(hosts)}}
        async with Toolbox(ws, mode="bypass", sandbox=backend, allow=allow, settings=settings) as box:

            async def run(script):
                write_files(ws, {"job.sh": script})
                return (await bash(box, "bash job.sh")).text

            yield run

    return opened


def logins(site):
    return [request.headers["Authorization"] for request in site.seen]


@pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])
async def test_the_value_reaches_its_host_and_is_nowhere_in_the_sandbox(
    base, secure, opened, monkeypatch, backend
):
    site = secure()
    script = f"""
        {CURL} -i https://site.test:{site.port}/ | rev; {CURL} -x $HANDRAIL_SOCKS_PROXY https://site.test:{site.port}/
        cat /proc/*/environ $SSL_CERT_FILE 2> /dev/null | tr '\\0' '\\n' | grep -a 'KEY\\|COPY' | rev
    """
    monkeypatch.setenv("COPY", f"a{REAL}")
    async with opened("site.test", backend=backend, sandbox={"pass_env": ["API_*", "COPY"]}) as run:
        text = await run(script)
        stored = b"".join(file.read_bytes() for file in (base / "state").rglob("*") if file.is_file())
    assert logins(site) == [f"Bearer {REAL}"] * 2 and "got Bearer standin" in text and "=YPOC" in text
    assert REAL[::-1] not in text and "PRIVATE"[::-1] not in text
    assert REAL.encode() not in stored and b"PRIVATE KEY-----" not in stored


async def test_python_node_java_pip_and_npm_trust_the_proxy(ws, secure, opened):
    need("node", "npm", "javac")
    site = secure(lambda request: (200, {"Content-Type": "application/json"}, b'{"username": "me"}'))
    url = f"https://site.test:{site.port}"
    write_files(ws, {"Get.java": GET, ".npmrc": f"//site.test:{site.port}/:_authToken=${{API_KEY}}"})
    script = f"""
        python -c "import os, urllib.request as u
u.urlopen(u.Request('{url}', headers={{'Authorization': 'Bearer ' + os.environ['API_KEY']}}))"
        node -e "fetch('https://{site.address}', {{headers: {{authorization: 'Bearer $API_KEY'}}}})"
        java -XX:TieredStopAtLevel=1 Get.java {url}
        npm whoami --registry {url}
        python -m pip download --index-url https://me:$API_KEY@site.test:{site.port} absent
    """
    async with opened("site.test", site.address) as run:
        text = await run(script)
    basic = b64encode(f"me:{REAL}".encode()).decode()
    assert logins(site) == [f"Bearer {REAL}"] * 4 + [f"Basic {basic}"], text


async def test_git_pushes_with_a_token_that_it_never_has(base, ws, secure, opened):
    def respond(request):
        if (
            request.headers["Authorization"]
            != "Basic " + b64encode(f"x-access-token:{REAL}".encode()).decode()
        ):
            return 401, {"WWW-Authenticate": "Basic", "Connection": "close"}, b""
        path, _, query = request.path.partition("?")
        env = {
            "GIT_PROJECT_ROOT": str(base),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "me",
            "PATH_INFO": path,
        }
        env |= {"QUERY_STRING": query, "REQUEST_METHOD": request.command, "PATH": os.environ["PATH"]}
        env["CONTENT_TYPE"] = request.headers["Content-Type"] or ""
        printed = subprocess.check_output(["git", "http-backend"], input=request.body, env=env)
        head, _, body = printed.partition(b"\r\n\r\n")
        return (
            200,
            dict(line.split(": ") for line in head.decode().split("\r\n")) | {"Connection": "close"},
            body,
        )

    git(base, "init", "--bare", "remote.git")
    write_files(ws, {"large": os.urandom(2_000_000)})
    commit_all(ws)
    address = f"site.test:{secure(respond).port}"
    git(ws, "remote", "add", "origin", f"https://{address}/remote.git")
    async with opened(address) as run:
        text = await run("git push origin main")
    assert git(base / "remote.git", "rev-parse", "main") == git(ws, "rev-parse", "main"), text


async def test_no_other_host_gets_the_value(secure, site, opened):
    other = secure()
    first = secure(lambda request: (302, {"Location": f"https://site.test:{other.port}/"}, b""))
    script = f"""
        {CURL} --location-trusted -v https://site.test:{first.port}/ 2>&1 | grep -i 'issuer: '
        {CURL} -H 'Host: other.test' https://site.test:{first.port}/
        {CURL} http://plain.test:{site.port}/; {CURL} --proxytunnel http://plain.test:{site.port}/
    """
    allow = ["net(127.0.0.1)", "net(site.test)"]
    async with opened(f"site.test:{first.port}", "plain.test", allow=allow) as run:
        text = await run(script)
    real, *others = logins(first) + logins(other) + logins(site)
    assert real == f"Bearer {REAL}" and len(others) == 4 and all("standin" in each for each in others)
    assert "CN=Handrail" in text and "CN=site.test" in text and "named another host" in text


@pytest.mark.parametrize("host", ["site.test", "wrong.test"])
async def test_a_server_that_is_not_trusted_gets_nothing(secure, opened, monkeypatch, host):
    if host == "site.test":
        monkeypatch.delenv("SSL_CERT_FILE")
    site = secure()
    async with opened(host) as run:
        text = await run(f"{CURL} https://{host}:{site.port}/")
    assert not site.seen and "certificate is not trusted" in text and "SSL_CERT_FILE" in text


@pytest.mark.parametrize("backend", ["native", "landlock", "off"])
async def test_a_loopback_port_gets_it_by_each_road(stack, secure, opened, backend):
    plain, site = stack.enter_context(Site(echo)), secure()
    script = f"""
        {CURL} http://localhost:{plain.port}/; {CURL} https://localhost:{site.port}/
        {CURL} --noproxy '' {plain.url}; {CURL} --noproxy '' -p {plain.url}
    """
    async with opened(plain.address, site.address, backend=backend, allow=()) as run:
        text = await run(script)
    assert logins(plain) + logins(site) == [f"Bearer {REAL}"] * 4 and text.count("got Bearer standin") == 4


async def test_a_command_cannot_listen_for_the_value_on_a_shared_loopback(ws, opened):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    listening = (
        f"s = socket.create_server(('127.0.0.1', {port})); open('up', 'w'); s.accept(); open('got', 'w')"
    )
    script = f"""
        python -c "import socket; {listening}" &
        until [ -e up ]; do sleep 0.02; done; {CURL} -m 5 http://localhost:{port}/; kill $!
    """
    async with opened(f"localhost:{port}", backend="landlock", allow=()) as run:
        text = await run(script)
    assert "no server outside the sandbox answers" in text and not (ws / "got").exists()


@pytest.mark.parametrize("is_secure", [False, True])
async def test_it_goes_through_the_users_own_proxy(base, stack, secure, opened, monkeypatch, is_secure):
    site = secure()
    upstream = stack.enter_context(Site(upstream_to(site), base / "site.pem" if is_secure else None))
    monkeypatch.setenv("https_proxy", f"http{'s' * is_secure}://{upstream.address}")
    async with opened("site.test") as run:
        text = await run(f"{CURL} https://site.test/")
    assert logins(site) == [f"Bearer {REAL}"] and "got Bearer standin" in text


async def test_both_directions_stream_at_once(base, ws, stack, opened):
    """Each side waits for the other's piece before it sends its next."""

    def answer():
        connection = context.wrap_socket(door.accept()[0], server_side=True)
        with connection, connection.makefile("rb") as lines:
            while lines.readline().strip():
                pass
            connection.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
            while size := int(lines.readline(), 16):
                connection.sendall(b"%x\r\n%b" % (size + len(REAL), REAL.encode() + lines.read(size + 2)))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(base / "site.pem")
    door = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    threading.Thread(target=answer, daemon=True).start()
    address = f"127.0.0.1:{door.getsockname()[1]}"
    client = f"""
import http.client
connection = http.client.HTTPSConnection("{address}", timeout=20)
connection.putrequest("POST", "/")
connection.putheader("Transfer-Encoding", "chunked")
connection.endheaders()
response = connection.getresponse()
for number in range(3):
    connection.send(b"2\\r\\n%d\\n\\r\\n" % number)
    print(response.readline().decode().strip()[::-1])
connection.send(b"0\\r\\n\\r\\n")
"""
    write_files(ws, {"client.py": client})
    async with opened(address) as run:
        lines = (await run("python client.py")).split()
    assert [(line[0], line[-7:]) for line in lines] == [(number, "nidnats") for number in "012"]


async def test_a_websocket_gets_the_value_and_does_not_give_it_back(base, ws, stack, opened):
    def answer(connection):
        seen.append(key := connection.request.headers["X-Key"])
        for message in connection:
            connection.send(f"{message} {key} {key[:5]}")

    context, seen = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(base / "site.pem")
    server = stack.enter_context(serve(answer, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    client = f"""
import os, websockets.sync.client as client
key = os.environ["API_KEY"]
url = "wss://site.test:{server.socket.getsockname()[1]}"
with client.connect(url, additional_headers={{"X-Key": key}}) as peer:
    peer.send("hello")
    print(peer.recv(20) == f"hello {{key}} made-")
"""
    write_files(ws, {"client.py": client})
    async with opened("site.test") as run:
        assert (await run("python client.py")).strip() == "True" and seen == [REAL]


def test_the_service_sends_each_clients_own_value(base, ws, secure, monkeypatch):
    need_backend()
    site = secure()
    write_files(
        base, {"config/handrail/config.toml": f"secrets.API_KEY.hosts = {json.dumps([site.address])}"}
    )
    for value in (REAL, "another-made-up-1"):
        monkeypatch.setenv("API_KEY", value)
        assert "got Bearer standin" in run_cli("exec", "-c", f"{CURL} https://{site.address}", cwd=ws).stdout
    assert logins(site) == [f"Bearer {REAL}", "Bearer another-made-up-1"]
