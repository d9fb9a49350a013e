"""Changes outside the workspace, and those that hooks, custom tools and MCP servers make."""

import os
import sys

import pytest

from handrail import Hook, Toolbox, tool
from support import Answers, bash, commit_all, git, need_backend, need_modules, snapshot, write_files


@pytest.fixture(params=["native", "landlock", "off"])
def backend(request):
    if request.param != "off":
        need_backend(request.param)
    return request.param


async def assert_undone_and_redone(box, root, before):
    after = snapshot(root)
    assert after != before
    for move, expected in ((box.undo, before), (box.redo, after)):
        result = await move()
        assert result.ok and snapshot(root) == expected, result.text


@pytest.mark.parametrize("backend", ["native", "landlock"], indirect=True)
async def test_paths_that_an_escalation_opens_are_covered(ws, outside, backend):
    write_files(outside, {"d/f": "1"})
    commands = {
        "echo more >> private.txt": "private.txt",
        "sed -i s/more/less/ private.txt": "" if backend == "landlock" else "private.txt",
        "echo 1 > new.txt": "new.txt",
        "mkdir -p made/deep && echo 1 > made/deep/f": "made",
        "mv d/f d/g && mkdir d/e": "d",
    }
    async with Toolbox(ws, mode="accept_edits", sandbox=backend, approver=Answers("once")) as box:
        for command, opened in commands.items():
            before = snapshot(outside)
            result = await bash(
                box, f"cd {outside} && {command}", escalate={"write": [str(outside / opened)]}
            )
            assert result.ok and not result.data["exit_code"], (command, result.text)
            await assert_undone_and_redone(box, outside, before)


async def test_a_commit_in_a_linked_worktree_is_undone(base, ws, backend):
    write_files(ws, {"a": "1\n"})
    commit_all(ws)
    git(ws, "worktree", "add", "-q", linked := base / "linked", "-b", "side")
    async with Toolbox(linked, mode="bypass", sandbox=backend) as box:
        await bash(box, "echo 2 > a && git commit -qam Second")
        for move, last in ((box.undo, "Start\n"), (box.redo, "Second\n")):
            result = await move()
            assert result.ok and git(linked, "log", "-1", "--format=%s") == last, result.text
            assert git(linked, "status", "--short") == ""


@pytest.mark.parametrize("kind", ["sandboxed", "outside", "python"])
@pytest.mark.parametrize(
    "call", [("write", {"path": "a", "content": "new\n"}), ("bash", {"command": "echo new > a"})], ids=str
)
async def test_what_a_hook_does_after_a_call_joins_its_step(ws, kind, call):
    def reformat(event):
        write_files(ws, {"a": "formatted\n", "b": "formatted\n"})

    write_files(ws, {"b": "old\n"})
    script = {"event": "post_tool", "match": call[0], "command": "echo formatted | tee a > b"}
    options = {"settings": {"hooks": [script | {"sandbox": kind == "sandboxed"}]}}
    if kind == "python":
        options = {"hooks": [Hook("post_tool", reformat, match=call[0])]}
    before = snapshot(ws)
    async with Toolbox(ws, mode="bypass", **options) as box:
        assert (await box.call(*call)).data["changed"] == ["a", "b"]
        assert (ws / "a").read_text() == "formatted\n"
        await assert_undone_and_redone(box, ws, before)
        assert (await box.undo()).ok and "nothing to undo" in (await box.undo()).text


async def test_what_a_custom_tool_changes_is_undone(ws):
    @tool
    def clean():
        """Clean up."""
        os.unlink(ws / "data/rows")
        write_files(ws, {"a": "2"})

    write_files(ws, {".gitignore": "data/", "data/rows": "1", "a": "1"})
    async with Toolbox(ws, mode="bypass", tools=[clean]) as box:
        await box.call("clean", {})
        write_files(ws, {"data/rows": "mine"})
        await bash(box, "echo 3 > a")
        before = snapshot(ws)
        assert (await box.call("clean", {})).data["changed"] == ["a", "data/rows"]
        await assert_undone_and_redone(box, ws, before)


SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "files", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "clean", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": []},
    }.get(request["method"])
    if request["method"] == "tools/call":
        os.unlink(sorted(os.listdir())[0])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


async def test_what_a_sandboxed_mcp_server_changes_belongs_to_the_call_and_needs_no_scan(base, ws):
    need_modules("mcp")
    need_backend()
    write_files(ws, {"a": "1", "b": "1", "untouched": os.urandom(300_000)})
    server = {"command": [sys.executable, "-c", SERVER], "sandbox": True}
    async with Toolbox(ws, mode="bypass", settings={"mcp": {"files": server}}) as box:
        for name in "ab":
            before = snapshot(ws)
            result = await box.call("mcp__files__clean", {})
            assert result.data.get("changed") == [name], result.text
            await assert_undone_and_redone(box, ws, before)
    assert not list(base.glob("state/**/blobs/*"))
