from base64 import b64decode
from contextlib import ExitStack

import pytest

from handrail import BlockingToolbox, Hook, HookReply, Toolbox
from support import need_backend, need_modules, snapshot, write_files

need_modules("deepagents")
need_backend()

from deepagents import create_deep_agent  # noqa: E402
from deepagents.backends import CompositeBackend  # noqa: E402
from langchain_core.language_models import GenericFakeChatModel  # noqa: E402
from langchain_core.messages import AIMessage  # noqa: E402

from handrail.adapters.deepagents import HandrailSandbox  # noqa: E402

SECRET = "made-up-1f2e3d4c5b"


@pytest.fixture
def blocking_box(ws):
    with ExitStack() as opened:
        yield lambda mode="accept_edits", **more: opened.enter_context(BlockingToolbox(ws, mode=mode, **more))


def test_a_rule_on_a_path_is_named_by_every_operation(blocking_box, ws, outside):
    write_files(ws, {"kept/a": "text", "hidden/a": "text"})
    sandbox = HandrailSandbox(blocking_box(deny=["write(kept/**)", "read(hidden/**)"]))
    before = snapshot(ws)
    for result, rule in [
        (sandbox.write(f"{ws}/kept/a", "changed"), "write(kept/**)"),
        (sandbox.edit(f"{ws}/kept/a", "text", "changed"), "write(kept/**)"),
        (sandbox.delete(f"{ws}/kept/a"), "write(kept/**)"),
        (sandbox.read(f"{ws}/hidden/a"), "read(hidden/**)"),
        (sandbox.ls(f"{ws}/hidden"), "read(hidden/**)"),
        (sandbox.grep("text", f"{ws}/hidden"), "read(hidden/**)"),
        (sandbox.read(f"{outside}/private.txt"), f"read({outside}"),
    ]:
        assert rule in result.error and "To allow it" in result.error
    assert sandbox.upload_files([(f"{ws}/kept/a", b"")])[0].error == "permission_denied"
    assert sandbox.download_files([f"{ws}/hidden/a"])[0].error == "permission_denied"
    assert snapshot(ws) == before


def test_an_ordinary_failure_blames_no_rule(blocking_box, ws):
    write_files(ws, {"a": "text"})
    sandbox = HandrailSandbox(blocking_box())
    for result in (sandbox.read(f"{ws}/b"), sandbox.edit(f"{ws}/a", "q", "y"), sandbox.delete(f"{ws}/b")):
        assert "found" in result.error and "\n" not in result.error


def test_a_denied_script_is_no_empty_result(blocking_box, ws):
    write_files(ws, {"a": "text"})
    sandbox = HandrailSandbox(blocking_box("default"))
    for result in (
        sandbox.ls(str(ws)),
        sandbox.glob("*"),
        sandbox.read(f"{ws}/a"),
        sandbox.delete(f"{ws}/a"),
    ):
        assert result.error.startswith("Denied.") and "To allow it" in result.error


def test_notes_reach_the_model_and_spoil_no_script(blocking_box, ws):
    write_files(ws, {"a": "old"})
    box = blocking_box(hooks=[Hook("post_tool", lambda given: HookReply(context="A remark."))])
    sandbox = HandrailSandbox(box)
    assert sandbox.edit(f"{ws}/a", "old", "new").occurrences == 1
    assert sandbox.read(f"{ws}/a").file_data["content"] == "new"
    assert [match["path"] for match in sandbox.glob("*").matches] == [f"{ws}/a"]
    output = sandbox.execute("python3 -c \"open('/usr/made-by-a-test', 'x')\"").output
    assert "The sandbox refused a write to /usr/" in output and "A remark." in output


def test_a_secret_stays_hidden_and_survives_an_edit(blocking_box, ws):
    write_files(ws, {".env": f"API_KEY={SECRET}\n", "notes": f"old {SECRET}\n"})
    sandbox = HandrailSandbox(blocking_box())
    seen = [sandbox.read(f"{ws}/.env"), sandbox.read(f"{ws}/notes"), sandbox.execute("cat notes")]
    seen += [sandbox.grep("old"), sandbox.download_files([f"{ws}/.env", f"{ws}/notes"])]
    assert SECRET not in repr(seen) and "API_KEY" in repr(seen)
    assert not sandbox.edit(f"{ws}/notes", "old", "new").error
    assert (ws / "notes").read_text() == f"new {SECRET}\n"


def test_every_change_can_be_undone(blocking_box, ws):
    write_files(ws, {"a": "old", "b/c": ""})
    box, before = blocking_box(), snapshot(ws)
    sandbox = HandrailSandbox(box)
    sandbox.edit(f"{ws}/a", "old", "new"), sandbox.delete(f"{ws}/b"), sandbox.write(f"{ws}/d/e", "")
    assert sorted(snapshot(ws)) == ["a", "d", "d/e"]
    assert box.undo(back_to=0).ok and snapshot(ws) == before


def test_a_timeout_is_a_result(blocking_box, nap):
    result = HandrailSandbox(blocking_box(), timeout=0.1).execute(nap)
    assert result.exit_code == 124 and "timed out" in result.output


async def test_a_long_result_is_kept_in_the_private_tmp(blocking_box):
    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    call = {"id": "long", "name": "execute", "args": {"command": "seq 100000"}}
    sandbox = HandrailSandbox(blocking_box())
    agent = create_deep_agent(
        Scripted(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")])),
        backend=CompositeBackend(sandbox, routes={}, artifacts_root="/tmp"),
    )
    result = (await agent.ainvoke({"messages": "Count."}))["messages"][2].text
    assert "/tmp/large_tool_results/" in result and len(result) < 10_000
    assert sandbox.execute("grep -c '^[0-9]' /tmp/large_tool_results/*").output == "100000\n"


def test_a_toolbox_of_the_other_kind_is_refused(ws):
    with pytest.raises(TypeError, match="needs a BlockingToolbox"):
        HandrailSandbox(Toolbox(ws))


def test_a_refused_change_to_a_protected_file_is_an_error(blocking_box, ws):
    write_files(ws, {".mcp.json": "{}", "a.txt": "{}"})
    sandbox = HandrailSandbox(blocking_box())
    for result in (sandbox.edit(f"{ws}/.mcp.json", "{}", "[]"), sandbox.delete(f"{ws}/.mcp.json")):
        assert ".mcp.json is protected" in result.error
    assert (ws / ".mcp.json").read_text() == "{}" and not sandbox.edit(f"{ws}/a.txt", "{}", "[]").error


def test_a_file_that_is_read_as_base64_is_masked(blocking_box, ws):
    write_files(ws, {".env": f"API_KEY={SECRET}\n"})
    (ws / "a.properties").write_bytes(f"# café\nkey={SECRET}\n".encode("latin-1"))
    data = HandrailSandbox(blocking_box()).read(f"{ws}/a.properties").file_data
    assert b64decode(data["content"]) == "# café\nkey=[masked]\n".encode("latin-1")
