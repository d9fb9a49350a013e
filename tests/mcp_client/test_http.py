import json
import socket
import subprocess

from loopback import Site
from mcp_support import box_with, config_with, mcp_names, plain
from plain_mcp_server import Plain
from support import HANDRAIL, until


class PlainSite:
    """The plain server over HTTP, with sessions."""

    def __init__(self):
        self.session = 1

    def __call__(self, request):
        status, headers, body = self.respond(request)
        # A site hangs up after each reply. Unless it says so, the client may send its next request there.
        return status, headers | {"Connection": "close"}, body

    def respond(self, request):
        if request.command != "POST":
            return 405, {}, b""
        if request.headers["Authorization"] != "Bearer open-sesame":
            return 401, {}, b""
        if request.headers.get("Mcp-Session-Id", str(self.session)) != str(self.session):
            return 404, {}, b""
        replies = []
        Plain(replies.append).handle(json.loads(request.body))
        headers = {"Content-Type": "application/json", "Mcp-Session-Id": self.session}
        return (200, headers, json.dumps(replies[-1]).encode()) if replies else (202, {}, b"")


async def test_headers_are_sent_and_a_forgotten_session_is_made_anew(ws, monkeypatch):
    monkeypatch.setenv("NOTES_TOKEN", "open-sesame")
    with Site(server := PlainSite()) as site:
        servers = {
            "s": {"url": site.url, "headers": {"Authorization": "Bearer ${NOTES_TOKEN}"}},
            "refused": {"url": f"{site.url}/?key=wrong-key"},
        }
        async with box_with(ws, servers) as box:
            assert '"said": "[masked]"' in (await box.call("mcp__s__echo", {"said": "open-sesame"})).text
            server.session += 1
            assert (await box.call("mcp__s__echo")).ok
            refused = await box.call("mcp__refused__echo")
            assert refused.status == "failed" and "401" in refused.text and "wrong-key" not in refused.text


async def test_a_server_that_is_down_or_silent_is_reported(ws):
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        servers = {
            "down": {"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"},
            "silent": {"url": f"http://127.0.0.1:{silent.getsockname()[1]}/mcp", "start_timeout": 0.3},
        }
        async with box_with(ws, servers) as box:
            assert "down did not start" in (await box.call("mcp__down__echo")).text
            assert "not ready within 0.3 s" in (await box.call("mcp__silent__echo")).text


async def test_a_server_of_the_newer_era_is_followed_until_it_dies(base, ws, monkeypatch):
    monkeypatch.setenv("HANDRAIL_MCP_TOKEN", "open-sesame")
    (base / "far").mkdir()
    config = config_with(base, "s", plain()["command"])
    command = [HANDRAIL, "mcp", "--http", "--port", "0", "--config", config, "--allow", "mcp(s)"]
    with subprocess.Popen(command, cwd=base / "far", stderr=subprocess.PIPE, text=True) as gateway:
        try:
            url = gateway.stderr.readline().split()[-1]
            async with box_with(
                ws, {"far": {"url": url, "headers": {"Authorization": "Bearer open-sesame"}}}
            ) as box:
                assert (await box.call("mcp__far__mcp__s__grow")).ok
                await until(lambda: "mcp__far__mcp__s__grown" in mcp_names(box))
                gateway.terminate()
                gateway.wait()
                assert (await box.call("mcp__far__ls")).status == "failed"
        finally:
            gateway.terminate()
