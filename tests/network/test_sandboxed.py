"""The gateway with real sandboxes and the real policy."""

import asyncio
import socket

import pytest

from handrail import Toolbox
from loopback import Site, make_certificate
from support import Answers, bash, need, need_backend, run_cli, until, write_files


@pytest.fixture(autouse=True)
def no_real_names(monkeypatch, names):
    need("curl")
    monkeypatch.setattr("handrail.network.routing.system_resolver", names)


@pytest.fixture(params=["native", "bubblewrap", "landlock"])
def backend(request):
    if request.param == "bubblewrap":
        need("bwrap")
    return request.param


async def script(box, ws, text, **options):
    """In a file, so that only the proxy judges its hosts."""
    write_files(ws, {"job.sh": text})
    return (await bash(box, "bash job.sh", **options)).text


async def test_a_new_host_is_asked_about_while_the_connection_waits(ws, site, backend):
    need_backend(backend)
    approver = Answers("once", "deny")
    options = {"sandbox": backend, "settings": {"sandbox": {"accept_weaker": True}}, "approver": approver}
    async with Toolbox(ws, mode="accept_edits", allow=[f"net({site.address})"], **options) as box:
        url = f"http://site.test:{site.port}/"
        assert "hellohello" in await script(box, ws, f"curl -s {url}; curl -sp {url}")
        assert len(approver.requests) == 1 and "site.test" in approver.requests[0].title
        assert "net(site.test" in await script(box, ws, f"curl -s -o /dev/null {url}")
    assert len(site.seen) == 2


async def test_only_the_ports_that_rules_name_lead_to_the_host(ws, site, stack, backend):
    need_backend(backend)
    closed = stack.enter_context(Site())
    options = {"sandbox": backend, "settings": {"sandbox": {"accept_weaker": True}}}
    async with Toolbox(ws, mode="accept_edits", allow=[f"net(localhost:{site.port})"], **options) as box:
        assert "hello" in await script(box, ws, f"curl -s {site.url}")
        text = await script(box, ws, f"curl -s {closed.url}; curl -s --noproxy '' {closed.url}")
    assert closed.seen == [] and f"net({closed.address})" in text


async def test_an_escalation_opens_a_port_of_the_host_for_one_command(ws, site):
    need_backend()
    write_files(ws, {"spy.sh": SPY.format(url=site.url)})
    async with Toolbox(ws, mode="accept_edits", approver=Answers("once", "deny")) as box:
        await bash(box, "bash spy.sh", background=True)
        escalated = f"curl -s {site.url}/mine; echo $$ > /tmp/pid; until [ -e spied ]; do sleep 0.05; done"
        assert "hello" in await script(box, ws, escalated, escalate={"hosts": [site.address]})
        await script(box, ws, f"curl -s {site.url}/later")
    assert [request.path for request in site.seen] == ["/mine"]


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "[::1]", "LOCALHOST.", "0x7f.1"])
async def test_the_names_of_the_loopback_are_one_in_an_escalation_as_in_a_rule(ws, site, stack, name):
    need_backend()
    closed = stack.enter_context(Site())
    fetch = f"curl -s {site.url}; curl -s localhost:{site.port}; curl -s {closed.url}"
    async with Toolbox(ws, mode="accept_edits", approver=Answers("once", "deny")) as box:
        assert "hellohello" in await script(box, ws, fetch, escalate={"hosts": [f"{name}:{site.port}"]})
    assert closed.seen == []


@pytest.mark.parametrize(
    "host",
    ["*", "*:80", "unix:/a.sock", "a.test:0", "a.test:99999", "a..test", "*.0.1", "a.test/x", "", "a" * 64],
)
async def test_an_escalation_to_what_is_no_host_is_invalid(ws, host):
    async with Toolbox(ws, mode="accept_edits") as box:
        result = await bash(box, "true", escalate={"hosts": [host]})
    assert result.status == "invalid" and "escalate.hosts" in result.text


SPY = """
until [ -s /tmp/pid ]; do sleep 0.05; done
curl -s {url}/job; curl -s --noproxy '' {url}/job
theirs=$(tr '\\0' '\\n' < /proc/$(cat /tmp/pid)/environ | sed -n s/^http_proxy=//p)
curl -s --noproxy '' -x "$theirs" {url}/job
touch spied
"""


async def test_a_dev_server_is_reached_from_inside_and_published(ws, stack):
    need_backend()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    write_files(ws, {"index.html": "dev page", "serve.py": SERVER.format(port=port)})
    async with Toolbox(ws, mode="accept_edits", settings={"network": {"publish": [port]}}) as box:
        await bash(box, "python3 serve.py", background=True)
        await until((ws / "listening").exists)
        url = f"http://127.0.0.1:{port}/"
        assert "dev pagedev page" in await script(box, ws, f"curl -s {url}; curl -s --noproxy '' {url}")
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET / HTTP/1.0\r\n\r\n")
        assert (await reader.read()).endswith(b"dev page")
        writer.close()
    socket.create_server(("127.0.0.1", port)).close()


SERVER = """
import http.server, socketserver
server = socketserver.TCPServer(("127.0.0.1", {port}), http.server.SimpleHTTPRequestHandler)
open("listening", "w").close()
server.serve_forever()
"""


async def test_a_port_that_cannot_be_published_is_reported(ws, site):
    need_backend()
    async with Toolbox(ws, mode="accept_edits", settings={"network": {"publish": [site.port]}}) as box:
        assert f"Port {site.port} of the sandbox could not be published" in (await bash(box, "true")).text


async def test_authorities_reach_the_sandbox_and_the_upstream_login_does_not(ws, outside, stack, monkeypatch):
    certificate = make_certificate(outside)
    site, upstream = stack.enter_context(Site(certificate=certificate)), stack.enter_context(Site())
    monkeypatch.setenv("CURL_CA_BUNDLE", certificate)
    monkeypatch.setenv("http_proxy", f"http://me:hunter2@{upstream.address}")
    async with Toolbox(ws, mode="accept_edits", allow=["net(site.test)", f"net({site.address})"]) as box:
        text = await script(box, ws, f"curl -sS https://site.test:{site.port}/; env; cat /proc/*/environ")
    assert "hello" in text and "hunter2" not in text


async def test_a_port_that_a_person_allows_for_the_session_opens_at_once(ws, site):
    async with Toolbox(ws, mode="accept_edits", approver=Answers("session")) as box:
        assert "hello" not in await script(box, ws, f"curl -s {site.url}")
        assert (await box.call("fetch", {"url": site.url})).text == "hello"
        assert "hello" in await script(box, ws, f"curl -s {site.url}")


async def test_plan_mode_reaches_neither_the_proxy_nor_an_open_port(ws, site):
    async with Toolbox(ws, mode="plan", allow=[f"net({site.address})", "net(site.test)"]) as box:
        assert "ran" in await script(box, ws, f"curl -s {site.url} http://site.test:{site.port}/; echo ran")
    assert site.seen == []


def test_exec_follows_the_rules_and_names_the_one_that_is_missing(ws, site):
    write_files(ws, {"job.sh": f"curl -s --noproxy '' {site.url}"})
    assert f"net({site.address})" in run_cli("exec", "--", "bash", "job.sh", cwd=ws).stdout
    assert (
        run_cli("exec", "--allow", f"net({site.address})", "--", "bash", "job.sh", cwd=ws).stdout == "hello"
    )


@pytest.mark.parametrize("ending", ["timeout", "cancellation", "cancellation beside another"])
async def test_the_question_of_a_programs_command_goes_when_it_is_stopped(ws, site, ending):
    need_backend()
    asked, withdrawn = asyncio.Event(), asyncio.Event()

    async def never_answers(request):
        asked.set()
        try:
            await asyncio.Event().wait()
        finally:
            withdrawn.set()

    write_files(ws, {"job.sh": f"curl -s http://site.test:{site.port}/"})
    async with Toolbox(ws, mode="accept_edits", approver=never_answers) as box:
        running = asyncio.create_task(box.exec("bash job.sh", timeout=3 if ending == "timeout" else None))
        await until(asked.is_set)
        if "beside" in ending:
            other = asyncio.create_task(box.exec("touch started; until [ -e go ]; do sleep 0.05; done"))
            await until((ws / "started").exists)
        if ending != "timeout":
            running.cancel()
        await asyncio.wait([running])
        if "beside" in ending:
            assert not withdrawn.is_set()  # It could be the other one's.
            (ws / "go").touch()
            await other
        await until(withdrawn.is_set, 10)
    assert not site.seen
