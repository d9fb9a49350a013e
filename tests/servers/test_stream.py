"""The wire itself, with a client that sends exactly the bytes that a test gives it."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import tracemalloc
from contextlib import asynccontextmanager

import pytest
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from handrail import Toolbox
from handrail.servers.mcp.stream import serve_stream
from mcp_support import box_with, plain
from support import processes_with, until

VERSIONS = [*HANDSHAKE_PROTOCOL_VERSIONS, *MODERN_PROTOCOL_VERSIONS]
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
# The SDK ignores a line that is not JSON, and answers all that comes after it.
FOR_THE_SDK = b"not JSON"
SHORT_LINES = {"limits": {"argument_bytes": 2**19}}


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def initialize(version="2025-11-25", **changed):
    params = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    return request("initialize", **params | changed)


def modern(method, version=MODERN_PROTOCOL_VERSIONS[0], capabilities=None):
    meta = {"protocolVersion": version, "clientCapabilities": capabilities or {}}
    return request(method, _meta={f"io.modelcontextprotocol/{key}": value for key, value in meta.items()})


def opening(version="2025-11-25"):
    if version in MODERN_PROTOCOL_VERSIONS:
        return [modern("server/discover", version), modern("tools/list", version)]
    return [initialize(version), INITIALIZED, request("tools/list", _meta={"progressToken": 0})]


def line_of(message):
    return (message if isinstance(message, bytes) else json.dumps(message).encode()) + b"\n"


class Peer:
    def __init__(self, reader, writer, serving):
        self.reader, self.writer, self.serving = reader, writer, serving

    def send(self, *messages):
        self.writer.writelines(map(line_of, messages))

    async def receive(self):
        return json.loads(await self.reader.readline())

    async def ask(self, *messages):
        """Each request waits for its answer."""
        answers = []
        for message in messages:
            self.send(message)
            if isinstance(message, dict) and "id" in message:
                answers.append(await self.receive())
        return answers

    async def finish(self):
        """Stop sending, and give what the server still says."""
        self.writer.write_eof()
        rest = await self.reader.read()
        await self.serving
        return [json.loads(line) for line in rest.splitlines()]


@asynccontextmanager
async def served(box, **options):
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_unix_connection(sock=ours, limit=2**30)
    serving = asyncio.create_task(serve_stream(box, theirs, **options))
    try:
        yield Peer(reader, writer, serving)
    finally:
        writer.transport.abort()
        await asyncio.wait([serving])


async def answers_to(box, *messages, **options):
    async with served(box, **options) as peer:
        return await peer.ask(*messages) + await peer.finish()


async def peak_while_sending(peer, pieces):
    """The most memory, in bytes, that both ends took meanwhile."""
    tracemalloc.start()
    try:
        for piece in pieces:
            peer.writer.write(piece)
            await peer.writer.drain()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("version", VERSIONS)
def test_a_connection_opens_without_the_sdk(ws, version):
    program = """
import asyncio, socket, sys
sys.modules["mcp"] = sys.modules["mcp_types"] = None
from handrail import Toolbox
from handrail.servers.mcp.stream import serve_stream

async def main():
    async with Toolbox(".") as box:
        await serve_stream(box, socket.socket(fileno=0))

asyncio.run(main())
"""
    ours, theirs = socket.socketpair()
    with ours, ours.makefile() as received:
        ours.sendall(b"".join(map(line_of, opening(version))))
        with theirs:
            server = subprocess.Popen([sys.executable, "-c", program], cwd=ws, stdin=theirs)
        with server:
            greeting, listing = (json.loads(line)["result"] for line in received)
    assert str(ws) in greeting["instructions"] and "bash" in [tool["name"] for tool in listing["tools"]]


@pytest.mark.parametrize(("is_gateway", "deferring"), [(False, False), (False, True), (True, False)])
async def test_the_early_answers_are_those_of_the_sdk(ws, is_gateway, deferring):
    async with box_with(ws, {"s": plain()} if is_gateway else {}) as box:
        await box.mcp_offers()
        for version in VERSIONS:
            early = await answers_to(box, *opening(version), deferring=deferring)
            assert early == await answers_to(box, FOR_THE_SDK, *opening(version), deferring=deferring)
            assert ("prompts" in early[0]["result"]["capabilities"]) == is_gateway


async def test_an_unusual_opening_gets_the_answers_of_the_sdk(ws):
    openings = [
        [request("tools/list")],
        [request("ping"), *opening()],
        [initialize("1999-01-01"), request("tools/list")],
        [initialize(["2025-11-25"])],
        [initialize(clientInfo={}), request("tools/list")],
        [initialize(capabilities={"roots": 5})],
        [initialize(_meta=5)],
        [initialize(capabilities={"experimental": {"\ud800": {}}})],
        [initialize() | {"id": True}],
        [initialize() | {"jsonrpc": "1.0"}],
        [initialize() | {"params": []}],
        [INITIALIZED | {"id": 1}],
        [initialize(), initialize("2024-11-05")],
        [initialize(), request("tools/list", cursor=5)],
        [initialize(), modern("tools/list")],
        [modern("initialize")],
        [modern("tools/list")],
        [modern("server/discover"), initialize(), request("tools/list")],
        [modern("server/discover", "2999-01-01"), modern("tools/list")],
        [modern("server/discover", capabilities=5)],
    ]
    async with Toolbox(ws) as box:
        for messages in openings:
            assert await answers_to(box, *messages) == await answers_to(box, FOR_THE_SDK, *messages), messages


async def test_the_sdk_knows_what_the_client_said_in_the_opening(ws):
    async with Toolbox(ws) as box, served(box, deferring=True) as peer:
        await peer.ask(initialize(capabilities={"elicitation": {}}), INITIALIZED, request("tools/list"))

        (question,) = await peer.ask(
            request("tools/call", name="write", arguments={"path": "f", "content": ""})
        )
        assert question["method"] == "elicitation/create"
        peer.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept"}})
        assert not (await peer.receive())["result"]["isError"] and (ws / "f").exists()

        peer.send(request("tools/call", name="tool_search", arguments={"query": "move"}))
        heard = {(await peer.receive()).get("method") for _ in range(2)}
        assert heard == {None, "notifications/tools/list_changed"}


async def test_bad_and_huge_lines_leave_the_connection_working(ws):
    def write(content):
        return request("tools/call", name="write", arguments={"path": "f", "content": content})

    async with Toolbox(ws, mode="accept_edits") as box, served(box) as peer:
        await peer.ask(*opening(), b"", b"{", b"\xff\xfe", b"[]")
        (refusal,) = await peer.ask(request("ping") | {"params": 5})
        assert refusal["error"]["message"] == "Invalid request"

        (huge,) = await peer.ask(write("x" * 2 * box.settings.limits.argument_bytes))
        assert huge["result"]["_meta"]["handrail/status"] == "invalid"

        peer.send(json.dumps(write("a?b")).encode().replace(b"?", b"\xff"))
        await peer.receive()
        assert (ws / "f").read_text() == "a\ufffdb" and await peer.finish() == []


@pytest.mark.parametrize("before", [[], [*opening(), request("ping")]], ids=["first", "after the opening"])
async def test_an_endless_line_is_refused_once_and_is_not_kept(ws, before):
    piece = b"x" * 2**20
    async with Toolbox(ws, settings=SHORT_LINES) as box, served(box) as peer:
        await peer.ask(*before)
        assert await peak_while_sending(peer, [piece] * 100) < 20 * len(piece)

        refusal = await peer.receive()
        assert (refusal["id"], refusal["error"]["code"]) == (None, -32600)
        assert "longer than 2 MiB" in refusal["error"]["message"]

        # The end of the line is no message, even where it looks like one.
        peer.send(request("ping", id="the end"))
        assert await peer.ask(request("ping", id="next")) == [{"jsonrpc": "2.0", "id": "next", "result": {}}]
        assert await peer.finish() == []


async def test_an_endless_opening_is_not_kept(ws):
    padded = line_of(INITIALIZED | {"params": {"padding": "x" * 2**20}})
    async with Toolbox(ws, settings=SHORT_LINES) as box:
        await answers_to(box, request("ping"))  # Loading the SDK takes memory too.
        async with served(box) as peer:
            assert await peak_while_sending(peer, [padded] * 100) < 30 * len(padded)


async def test_a_last_answer_arrives_whole_and_a_last_line_needs_no_newline(ws):
    async with Toolbox(ws) as box, served(box) as peer:
        long_id = "x" * 5_000_000
        peer.writer.write(line_of(initialize() | {"id": long_id}).rstrip())
        assert [answer["id"] for answer in await peer.finish()] == [long_id]


@pytest.mark.parametrize("ending", ["stops sending", "vanishes", "cancelled"])
async def test_any_ending_ends_the_commands_and_leaves_no_task(ws, ending):
    seconds = f"64.{os.getpid()}"
    async with Toolbox(ws, mode="accept_edits") as box:
        await box.call("bash", {"command": "true"})
        tasks = asyncio.all_tasks()
        async with served(box) as peer:
            await peer.ask(*opening())
            peer.send(request("tools/call", name="bash", arguments={"command": f"sleep {seconds}"}))
            await until(lambda: processes_with(seconds))
            if ending == "stops sending":
                assert [each["error"]["message"] for each in await peer.finish()] == ["Connection closed"]
            elif ending == "vanishes":
                peer.writer.transport.abort()
                await peer.serving
            else:
                peer.serving.cancel()
                await peer.reader.read()
                assert peer.serving.cancelled()
        await until(lambda: not processes_with(seconds) and asyncio.all_tasks() <= tasks)


async def test_threads_serve_their_own_workspaces_at_once(base):
    async def session(folder):
        folder.mkdir()
        (folder / "name").write_text(folder.name)
        async with Toolbox(folder) as box, served(box) as peer:
            await peer.ask(*opening(), request("ping"))
            await asyncio.to_thread(all_connected.wait, 60)
            (read,) = await peer.ask(request("tools/call", name="read", arguments={"path": "name"}))
        return read["result"]["content"][0]["text"].split()[-1]

    names = ["one", "two", "three"]
    all_connected = threading.Barrier(len(names))
    threads = [asyncio.to_thread(asyncio.run, session(base / name)) for name in names]
    assert await asyncio.gather(*threads) == names
