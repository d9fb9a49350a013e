import asyncio
import json
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from handrail import BlockingToolbox, ConfigError, HandrailError, SandboxError, Toolbox
from handrail.sandbox.start import start_sandbox
from support import Answers, bash, snapshot, write_files

# A value for each argument that some tool requires. Together they aim every tool at real files.
SAMPLE_ARGUMENTS = {
    "path": "src/a.py",
    "source": "src",
    "destination": "new/place",
    "content": "changed",
    "old_string": "one",
    "new_string": "two",
    "edits": [{"old_string": "one", "new_string": "two"}],
    "patch": "*** Begin Patch\n*** Add File: new/b\n+b\n*** End Patch",
    "command": "touch made",
    "pattern": "one",
    "url": "http://127.0.0.1:1/",
    "subcommand": "status",
    "todos": [],
    "line": 1,
}


async def test_a_denied_call_to_any_tool_leaves_the_tree_as_it_was(ws):
    write_files(ws, {"src/a.py": "one = 1\n", "Makefile": "all test:\n\ttouch made\n"})
    before = snapshot(ws)
    async with Toolbox(ws, ask=["tool(*)"], approver=Answers("once", "deny")) as box:
        assert (await box.call("read", {"path": "src/a.py"})).ok
        statuses = {}
        for tool in box.tools(everything=True):
            arguments = {name: SAMPLE_ARGUMENTS.get(name, "one") for name in tool.schema.get("required", ())}
            statuses[tool.name] = (await box.call(tool.name, arguments)).status
    assert set(statuses.values()) == {"denied"}, statuses
    assert snapshot(ws) == before


async def test_a_failed_plan_reveals_nothing_about_a_file_that_may_not_be_read(ws):
    write_files(ws, {"vault/key": "the password is swordfish\n"})
    patch = "*** Begin Patch\n*** Update File: vault/key\n@@\n-the password is sword\n+x\n*** End Patch"
    events = []
    async with Toolbox(ws, mode="bypass", deny=["read(vault/**)"], on_event=events.append) as box:
        results = [await box.call("apply_patch", {"patch": patch})]
        results += [await box.call("read", {"path": f"vault/{name}"}) for name in ("key", "missing")]
    assert [result.status for result in results] == ["denied"] * 3
    assert "swordfish" not in repr(results) + repr(events)


async def test_events_tell_a_call_from_title_to_result(ws):
    events = []
    async with Toolbox(ws, mode="accept_edits", on_event=lambda event: 1 / 0) as box:
        await box.call("write", {"path": "f", "content": "hello\n"}, call_id="w", on_event=events.append)
        assert [event.kind for event in events] == ["title", "diff", "decision", "result"]
        assert {event.call_id for event in events} == {"w"} and "+hello" in events[1].text
        box.add_listener(events.append)
        await bash(box, "cat f")
    assert "".join(event.text for event in events if event.kind == "output") == "hello\n"


async def test_streamed_arguments_show_a_growing_diff_and_write_nothing(ws):
    write_files(ws, {".env": "KEY=swordfish\n"})
    events = []
    async with Toolbox(ws, mode="accept_edits", sandbox="off", on_event=events.append) as box:
        for path in ("f", ".env"):
            draft = box.draft("write", call_id=path)
            for character in json.dumps({"path": path, "content": "one\ntwo\n"}):
                await draft.feed(character)
    diffs = [event.text for event in events if event.kind == "diff" and event.call_id == "f"]
    assert any("+one" in diff and "+two" not in diff for diff in diffs) and "+two" in diffs[-1]
    assert "swordfish" not in repr(events) and list(snapshot(ws)) == [".env"]


async def test_checking_is_not_reading(ws):
    write_files(ws, {"f": "one"})
    async with Toolbox(ws, mode="accept_edits", sandbox="off") as box:
        assert (await box.check("read", {"path": "f"})).verdict == "allow"
        assert (await box.check("reed", {})).verdict == "deny"
        assert (await box.call("write", {"path": "f", "content": ""})).status == "failed"


async def test_misuse_is_explained(base, ws):
    with pytest.raises(ConfigError, match="not a folder"):
        Toolbox(base / "missing")
    with pytest.raises(ConfigError, match="accept_edits"):
        Toolbox(ws, mode="acceptEdit")
    with pytest.raises(HandrailError, match="async with"):
        await Toolbox(ws).call("ls")


def open_descriptors():
    """What each one leads to. That of the listing itself is gone by the time it is looked at."""
    links = Path("/proc/self/fd").iterdir()
    return Counter(os.readlink(link) for link in list(links) if link.is_symlink())


async def test_a_session_leaves_no_descriptor_open(ws):
    async def session():
        async with Toolbox(ws, mode="accept_edits") as box:
            await bash(box, "echo > f; sleep 30 &")
            await box.call("grep", {"pattern": "x"})
        return open_descriptors()

    after_first = await session()
    assert await session() <= after_first


def test_the_blocking_toolbox_serves_several_threads(ws):
    with BlockingToolbox(ws, approver=lambda request: "once") as box, ThreadPoolExecutor() as pool:
        results = pool.map(lambda name: box.call("bash", {"command": f"touch {name}"}), "abc")
        assert all(result.ok for result in results) and box.schemas("mcp")
        assert box.undo().ok and len(snapshot(ws)) == 2
    with pytest.raises(HandrailError, match="`with` block"):
        box.call("ls")


@pytest.mark.parametrize("fails", [False, True])
async def test_an_impatient_opening_gives_the_tools_and_calls_wait_for_the_sandbox(ws, monkeypatch, fails):
    def held_up(*arguments):
        released.wait(60)
        if fails:
            raise SandboxError("It cannot start.")
        return start_sandbox(*arguments)

    released = threading.Event()
    write_files(ws, {"a": "text", ".claude/skills/tidy/SKILL.md": "---\ndescription: Tidies up\n---\nDo it."})
    async with Toolbox(ws) as box:
        expected = box.instructions(), box.schemas("mcp")
    monkeypatch.setattr("handrail.commands.launcher.start_sandbox", held_up)
    async with Toolbox(ws, _patience=0) as box:
        assert (box.instructions(), box.schemas("mcp")) == expected
        reading = asyncio.create_task(box.call("read", {"path": "a"}))
        await asyncio.sleep(0)
        assert not reading.done()
        released.set()
        assert ("It cannot start." if fails else "text") in (await reading).text
        monkeypatch.setattr("handrail.commands.launcher.start_sandbox", start_sandbox)
        assert (await box.call("bash", {"command": "true"})).ok
