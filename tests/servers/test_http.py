import subprocess

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult

from support import HANDRAIL

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


@pytest.fixture
def served(ws):
    """The server's URL, and the header that it printed."""
    with subprocess.Popen(
        [HANDRAIL, "mcp", "--http", "--port", "0"], cwd=ws, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = server.stderr.readline().split()[-1]
            name, value = server.stderr.readline().strip().split(": ")
            yield url, {name: value}
        finally:
            server.terminate()


async def test_only_a_client_with_the_token_and_a_known_host_and_origin_is_served(ws, served):
    url, header = served

    async def agree(context, params):
        return ElicitResult(action="accept")

    def status(headers):
        accept = {"Accept": "application/json, text/event-stream"}
        return httpx2.post(url, json=PING, headers=accept | headers, timeout=60).status_code

    assert url.startswith("http://127.0.0.1:")
    assert status({}) == status({"Authorization": "Bearer guess"}) == 401
    assert status(header | {"Host": "rebound.invalid"}) == 421
    assert status(header | {"Origin": "https://page.invalid"}) == 403
    for era in ("auto", "legacy"):
        async with (
            httpx2.AsyncClient(headers=header, timeout=60) as http,
            Client(
                streamable_http_client(url, http_client=http), mode=era, elicitation_callback=agree
            ) as client,
        ):
            assert not (await client.call_tool("write", {"path": era, "content": "x"})).is_error
        assert (ws / era).exists()
