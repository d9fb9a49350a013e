# ruff: noqa: E402

import asyncio
import os
import sys

import pytest

from handrail import Toolbox
from handrail.agent.model import ModelError
from handrail.core.diff import unified_diff
from handrail.core.errors import Invalid
from handrail.files.state import workspace_state_path
from handrail.testing import ScriptedModel, call
from handrail.tools.mcp.names import name_for
from mcp_support import PLAIN_SERVER
from model_server import ModelServer
from support import HANDRAIL, need_modules, processes_with, until, write_files

need_modules("acp", "pydantic_ai", "openai")

import acp
from acp import RequestError, schema

from acp_support import Editor, connected
from handrail.servers.acp.content import FileDiff, hunks_of, mcp_settings

READ = call("read", path="a.txt")
EDIT = call("edit", path="a.txt", old_string="old", new_string="new")


async def test_the_command_serves_a_task_with_kinds_a_diff_and_a_permission(ws, base):
    lines = "".join(f"line {number}\n" for number in range(20))
    write_files(ws, {"a.txt": f"{lines}old\n"})
    editor = Editor("once")
    with ModelServer([READ, EDIT, call("bash", command="tail -1 a.txt")], "All done.") as server:
        spawning = acp.spawn_agent_process(
            editor, HANDRAIL, "acp", *server.flags, env=dict(os.environ), cwd=base
        )
        async with spawning as (agent, process):
            await editor.start(agent, ws)
            assert await editor.say() == "end_turn"
            process.stdin.close()
            assert await process.wait() == 0
    assert [start.kind for start in editor.sent("tool_call")] == ["read", "edit", "execute"]
    [(asked, options)] = editor.questions
    assert options == ["once", "session", "always", "deny", "never"] and asked.content[0].new_text.endswith(
        "new\n"
    )
    _, edited, ran = editor.endings()
    [diff] = edited.content
    assert (diff.path, diff.old_text, diff.new_text) == (str(ws / "a.txt"), f"{lines}old\n", f"{lines}new\n")
    assert ran.content[0].content.text == "```\nnew\n```" and editor.text() == "All done."


@pytest.mark.parametrize("choice", ["deny", None, "an option that was not offered"])
async def test_anything_but_a_yes_denies_and_the_whole_command_is_shown(ws, choice):
    command = f"touch new.txt # {'long ' * 60}\ntouch last.txt"
    async with connected(
        Editor(choice), ws, ScriptedModel(call("bash", command=command), "No."), "default"
    ) as editor:
        await editor.say()
    assert command in editor.questions[0][0].content[0].content.text
    assert editor.endings()[0].status == "failed" and not os.listdir(ws)


async def test_modes(ws):
    write = call("write", path="new.txt", content="")
    async with connected(Editor(), ws, ScriptedModel(write, "No.", write, "Yes."), "plan") as editor:
        modes = editor.session.modes
        assert modes.current_mode_id == "plan" and len(modes.available_modes) == 6
        await editor.say()
        await editor.agent.set_session_mode(session_id=editor.id, mode_id="accept_edits")
        await editor.say()
        with pytest.raises(RequestError, match="There is no mode"):
            await editor.agent.set_session_mode(session_id=editor.id, mode_id="yolo")
    assert [each.status for each in editor.endings()] == ["failed", "completed"]


@pytest.mark.parametrize("mode", ["default", "accept_edits"])
async def test_cancelling_during_a_prompt_or_a_command(ws, mode):
    marker = f"marker-{ws.parent.name}"
    model = ScriptedModel(call("bash", command=f"touch x; sleep 600; : {marker}"), "Again.")
    async with connected(Editor(), ws, model, mode) as editor:
        saying = asyncio.create_task(editor.say())
        await until(lambda: editor.questions or processes_with(marker))
        await editor.agent.cancel(session_id=editor.id)
        assert await saying == "cancelled" and editor.endings()[0].status == "failed"
        await until(lambda: not processes_with(marker))
        assert await editor.say() == "end_turn"


@pytest.mark.parametrize(
    ("choice", "on_disk", "in_editor", "said"),
    [
        ("save", "old\nmine\n", None, "Read it again"),
        ("discard", "new\n", None, "a.txt"),
        ("keep", "old\n", "old\nmine\n", "keeping unsaved edits"),
        (None, "old\n", "old\nmine\n", "keeping unsaved edits"),
    ],
)
async def test_unsaved_text(ws, base, choice, on_disk, in_editor, said):
    write_files(ws, {"a.txt": "old\n"})
    (base / "link").symlink_to(ws)
    path, model = str(base / "link/a.txt"), ScriptedModel([READ, EDIT], "Done.")
    async with connected(Editor(choice, buffers={path: "old\nmine\n"}), base / "link", model) as editor:
        await editor.say()
    assert [options for _, options in editor.questions] == [["save", "discard", "keep"]]
    assert ((ws / "a.txt").read_text(), editor.buffers.get(path)) == (on_disk, in_editor)
    assert said in model.results[1].text


async def test_unsaved_text_in_a_folder_is_kept_unless_every_answer_lets_it_go(ws):
    write_files(ws, {"d/a.txt": "a", "d/b.txt": "b"})
    buffers = {str(ws / "d/a.txt"): "mine", str(ws / "d/b.txt"): "mine"}
    model = ScriptedModel(call("move", source="d", destination="e"), "Done.")
    async with connected(Editor("discard", "keep", buffers=dict(buffers)), ws, model) as editor:
        await editor.say()
    assert len(editor.questions) == 2 and editor.buffers == buffers and (ws / "d").exists()


async def test_other_line_ends_and_a_slow_reload_are_not_unsaved_text(ws):
    write_files(ws, {"a.txt": "old\r\nend\r\n"})
    model = ScriptedModel(
        [READ, EDIT, call("edit", path="a.txt", old_string="end", new_string="fin")], "Done."
    )
    async with connected(Editor("keep", buffers={str(ws / "a.txt"): "old\nend\n"}), ws, model) as editor:
        await editor.say()
    assert not editor.questions and (ws / "a.txt").read_bytes() == b"new\r\nfin\r\n"


async def test_attachments_plans_limits_and_errors(ws):
    todo = call("todo_write", todos=[{"step": "Look", "status": "in_progress"}])
    model = ScriptedModel(todo, ModelError("The key is wrong."))
    resource = schema.TextResourceContents(uri="file:///some%20where/a.py", text="ATTACHED")
    async with connected(Editor(), ws, model, max_turns=1) as editor:
        image = schema.ImageContentBlock(type="image", data="cGl4", mime_type="image/png")
        attached = schema.EmbeddedResourceContentBlock(type="resource", resource=resource)
        assert await editor.say(attached, image) == "max_turn_requests"
        with pytest.raises(RequestError, match="The key is wrong"):
            await editor.say()
    message = model.requests[0].messages[0]
    assert (message.request, message.images[0].content) == ("Go /some where/a.py", b"pix")
    assert "ATTACHED" in message.text and "--max-turns" in editor.text()
    assert editor.sent("plan")[0].entries[0].content == "Look"


async def test_a_session_is_listed_and_loaded_later(ws):
    async with connected(Editor(), ws, ScriptedModel(call("ls"), "Empty.")) as first:
        await first.say()
        await first.agent.close_session(session_id=first.id)
        with pytest.raises(RequestError, match="no open session"):
            await first.say()
    async with connected(Editor(), ws, ScriptedModel(), resume=first.id) as later:
        [listed] = (await later.agent.list_sessions(cwd=str(ws))).sessions
    assert (listed.session_id, listed.title, later.text()) == (first.id, "Go", "Empty.")
    assert later.sent("user_message_chunk") and later.endings()[0].status == "completed"


async def test_without_a_folder_the_sessions_of_every_folder_are_listed_newest_first(ws, base):
    older, gone, _ = folders = [base / name for name in ("older", "gone", os.fsdecode(b"\xff"))]
    for folder in folders:
        folder.mkdir()
        async with Toolbox(folder, model=ScriptedModel("Done.")) as box:
            await box.loop().run(f"In {folder.name}")
    gone.rmdir()
    async with connected(Editor(), ws, ScriptedModel("Done.")) as editor:
        await editor.say()
        listed = (await editor.agent.list_sessions()).sessions
        assert [(each.cwd, each.title) for each in listed] == [(str(ws), "Go"), (str(older), "In older")]
        assert (await editor.agent.list_sessions(cwd=str(base))).sessions == []
        assert not os.path.exists(workspace_state_path(str(base)))
        for wrong, words in (({"cwd": "older"}, "absolute"), ({"cursor": "2"}, "one page")):
            with pytest.raises(RequestError, match=words):
                await editor.agent.list_sessions(**wrong)


def editor_with(*names):
    editor = Editor("once")
    editor.servers = [
        schema.McpServerStdio(name=name, command=sys.executable, args=[str(PLAIN_SERVER)], env=[])
        for name in names
    ]
    return editor


async def test_the_editors_mcp_servers_give_tools_and_instructions_and_meet_rules_by_their_names(ws):
    names = ["my_notes", "my notes", "my:notes", "my-notes"]
    model = ScriptedModel(*(call(name_for(name, "echo"), word="hello") for name in names), "Done.")
    async with connected(
        editor_with(*names), ws, model, deny=["mcp(my_notes)", "mcp(my notes:echo)", "mcp(my:notes:ec*)"]
    ) as editor:
        await editor.say()
    assert ["hello" in result.text for result in model.results] == [False, False, False, True]
    assert len(editor.questions) == 1 and "Echo before you count." in model.requests[0].system


def test_two_mcp_servers_of_one_name_are_refused():
    with pytest.raises(Invalid, match="Two MCP servers are named 'db'"):
        mcp_settings(editor_with("db", "db").servers)


async def test_an_editor_that_goes_away_leaves_no_command_running(ws):
    marker = f"marker-{ws.parent.name}"
    async with connected(
        Editor(), ws, ScriptedModel(call("bash", command=f"sleep 600; : {marker}"))
    ) as editor:
        saying = asyncio.create_task(editor.say())
        await until(lambda: processes_with(marker))
    await asyncio.gather(saying, return_exceptions=True)
    await until(lambda: not processes_with(marker))


@pytest.mark.parametrize(
    ("old", "new"), [(None, "a\n"), ("a\n", "a"), ("-- a/x\nb\n", "++ b/x\n@@ c\n"), ("a", "")]
)
def test_a_diff_gives_back_its_texts(old, new):
    diff = unified_diff("f", old and old.encode(), new.encode())
    assert list(hunks_of(diff * 2)) == [FileDiff("f", old, new)] * 2
