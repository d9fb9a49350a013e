import asyncio
import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult, InputRequiredResult

from handrail import Toolbox
from handrail.servers.mcp.server import ToolboxServer
from support import HANDRAIL, processes_with, snapshot, until, write_files

both_eras = pytest.mark.parametrize("era", ["auto", "legacy"])
YES = {"approval": ElicitResult(action="accept", content={"decision": "once"})}


@asynccontextmanager
async def connected(ws, *flags, era="auto", **options):
    server = StdioServerParameters(
        command=HANDRAIL, args=["mcp", "--workspace", str(ws), *flags], env=dict(os.environ)
    )
    async with Client(server, mode=era, **options) as client:
        yield client


@asynccontextmanager
async def in_process(ws, *, era="auto", **options):
    """Quicker, for what does not depend on the transport."""
    async with Toolbox(ws) as box, Client(ToolboxServer(box), mode=era, **options) as client:
        yield client


def write(path):
    return "write", {"path": path, "content": "hello\n"}


@both_eras
async def test_approvals_are_elicited(ws, era):
    replies = [
        ElicitResult(action="accept", content={"decision": "deny", "message": "not there"}),
        ElicitResult(action="cancel"),
        ElicitResult(action="accept", content={"decision": "session"}),
    ]
    questions = []

    async def person(context, params):
        questions.append(params.message)
        return replies[len(questions) - 1]

    async with connected(ws, era=era, elicitation_callback=person) as client:
        results = [await client.call_tool(*write("f")) for _ in range(4)]
    assert [result.is_error for result in results] == [True, True, False, False]
    assert "not there" in results[0].content[0].text
    assert len(questions) == 3 and "+hello" in questions[0]


@both_eras
async def test_a_client_that_cannot_ask_is_told_what_would_allow_the_call(ws, era):
    async with in_process(ws, era=era) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        result = await client.call_tool(*write("f"))
        invalid = await client.call_tool("reed", {})
    assert tools["read"].annotations.read_only_hint and "move" in tools and "tool_search" not in tools
    assert result.is_error and "accept_edits" in result.content[0].text
    assert invalid.meta["handrail/status"] == "invalid"


async def test_an_approval_works_once_and_only_for_its_own_plan(ws):
    async def unused(context, params):
        raise AssertionError

    async with in_process(ws, elicitation_callback=unused) as client:

        async def send(path, state=None, answers=None):
            return await client.session.call_tool(
                *write(path), request_state=state, input_responses=answers, allow_input_required=True
            )

        unasked = await send("unasked", answers=YES)
        assert isinstance(unasked, InputRequiredResult)
        assert (await send("forged", "made-up", YES)).is_error
        assert (await send("swapped", (await send("shown")).request_state, YES)).is_error
        assert (await send("silent", (await send("silent")).request_state)).is_error

        raced = (await send("raced")).request_state
        write_files(ws, {"raced": "mine"})
        assert (await send("raced", raced, YES)).is_error

        token = (await send("approved")).request_state
        assert not (await send("approved", token, YES)).is_error
        (ws / "approved").unlink()
        assert (await send("approved", token, YES)).is_error
    assert list(snapshot(ws)) == ["raced"] and (ws / "raced").read_text() == "mine"


@both_eras
async def test_output_streams_as_progress_and_cancelling_ends_the_command(ws, era):
    seconds = f"63.{os.getpid()}"
    messages = []

    async def on_progress(progress, total, message):
        messages.append(message)

    async with connected(ws, "--mode", "accept_edits", era=era) as client:
        arguments = {"command": f"echo $((40 + 2)); sleep {seconds}"}
        call = asyncio.create_task(client.call_tool("bash", arguments, progress_callback=on_progress))
        await until(lambda: "42" in "".join(messages).split() and processes_with(seconds))
        call.cancel()
        await until(lambda: not processes_with(seconds))
        assert not (await client.call_tool("ls", {})).is_error


async def test_loading_a_deferred_tool_is_announced(ws):
    heard = []

    async def on_message(message):
        heard.append(getattr(message, "method", None))

    async with connected(ws, "--defer-tools", era="legacy", message_handler=on_message) as client:
        assert "move" not in {tool.name for tool in (await client.list_tools()).tools}
        await client.call_tool("tool_search", {"query": "move"})
        await until(lambda: "notifications/tools/list_changed" in heard)
        assert "move" in {tool.name for tool in (await client.list_tools()).tools}


def test_a_signal_closes_the_session(base, ws):
    with subprocess.Popen([HANDRAIL, "mcp"], cwd=ws, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}).encode() + b"\n")
        server.stdin.flush()
        server.stdout.readline()
        assert list(base.glob("state/handrail/workspaces/*/sessions/*"))
        server.terminate()
        assert server.wait(30) == 128 + signal.SIGTERM
    assert not list(base.glob("state/handrail/workspaces/*/sessions/*"))


@pytest.mark.parametrize("sent", ["", '{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n'])
def test_the_end_of_the_input_is_no_failure(ws, sent):
    done = subprocess.run([HANDRAIL, "mcp"], cwd=ws, input=sent, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_broken_config_ends_it_with_a_message(ws):
    write_files(ws, {".handrail/config.toml": "mode = "})
    done = subprocess.run([HANDRAIL, "mcp"], cwd=ws, input="", capture_output=True, text=True)
    assert done.returncode == 1 and "config.toml" in done.stderr


async def test_a_dialect_is_listed_and_called(ws):
    (ws / "sub").mkdir()
    async with connected(ws, "--dialect", "claude") as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert "Bash" in names and "bash" not in names
        await client.call_tool("Bash", {"command": "cd sub"})
        assert (await client.call_tool("Bash", {"command": "pwd"})).content[0].text == f"{ws}/sub\n"
