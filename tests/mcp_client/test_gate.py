import json
import os
import shutil
import sys

import pytest

from handrail.core.settings import ProfileSettings
from handrail.tools.mcp.names import name_for
from loopback import Site
from mcp_support import PLAIN_SERVER, box_with, config_with, mcp_names, plain
from support import Answers, bash, run_cli, write_files

TOKEN = 'hunter2-"quoted"-value'


async def test_hints_grant_nothing_and_always_holds_for_one_tool(ws):
    approver = Answers("always", "deny")
    async with box_with(ws, {"s": plain()}, allow=(), approver=approver) as box:
        assert (await box.call("mcp__s__echo", {"word": "hi"})).ok
        assert not box.schemas("mcp", everything=True)[-1]["annotations"]["readOnlyHint"]
    assert approver.requests[0].grants == ("mcp(s:echo)",) and '"word": "hi"' in approver.requests[0].title
    async with box_with(ws, {"s": plain()}, allow=()) as box:
        assert (await box.call("mcp__s__echo")).ok
        for tool in ("count", "read_resource", "get_prompt"):
            assert (await box.call(f"mcp__s__{tool}")).status == "denied"
        box.mode = "plan"
        box.add_approver(Answers("once"))
        assert (await box.call("mcp__s__count")).status == "denied"


async def test_rules_use_the_real_names_and_what_is_denied_is_not_listed(ws):
    tools = json.dumps([{"name": name, "inputSchema": {"type": "object"}} for name in ("a.b", "a/b")])
    async with box_with(ws, {"my.notes": plain("--tools", tools)}, deny=["mcp(my.notes:a/b)"]) as box:
        assert (await box.call(name_for("my.notes", "a/b"))).status == "denied"
        (listed,) = (name for name in mcp_names(box) if "__a_b" in name)
        assert json.loads((await box.call(listed)).text) == {"tool": "a.b"}
        assert not any(tool.server for tool in box.tools())


@pytest.mark.parametrize("glob", ["mine", "m*", "min?", "[mn]ine"])
async def test_a_profile_has_only_its_servers(ws, glob):
    async with box_with(ws, {"mine": plain(), "other": plain()}) as box:
        child = box.child(ProfileSettings(mcp_servers=(glob,), deferred_tools=True), "helper")
        assert (await child.call("mcp__other__echo")).status == "denied"
        assert (await child.call("mcp__mine__echo")).ok
        assert {name.split("__")[1] for name in mcp_names(child)} == {"mine"}


async def test_what_a_server_changes_in_the_workspace_can_be_undone(ws):
    async with box_with(ws, {"s": plain(cwd=".")}) as box:
        await box.call("mcp__s__run", {"command": "echo x > made"})
        assert (ws / "made").exists()
        await box.undo()
    assert not (ws / "made").exists()


async def test_a_sandboxed_server_is_confined(ws, outside):
    shutil.copy(PLAIN_SERVER, ws / "server.py")
    async with box_with(ws, {"s": {"command": [sys.executable, "server.py"], "sandbox": True}}) as box:
        command = f"echo x > inside; cat {outside}/private.txt; echo x > {outside}/new"
        result = await box.call("mcp__s__run", {"command": command})
    assert result.ok and "not for the agent" not in result.text
    assert (ws / "inside").exists() and not (outside / "new").exists()


async def test_a_sandboxed_server_may_live_anywhere_and_alone_reads_what_it_was_given(base, ws, outside):
    script = shutil.copy(PLAIN_SERVER, outside)
    write_files(base, {"data/notes.txt": "for the server"})
    server = {"command": [sys.executable, script], "sandbox": True, "read": [str(base / "data")]}
    with Site(lambda request: (200, {}, b"from the site")) as site:
        get = f"import urllib.request as r; print(r.urlopen('{site.url}').read())"
        reads = f"cat {base}/data/notes.txt {outside}/private.txt"
        async with box_with(
            ws, {"s": server}, allow=["mcp(*)", f"net({site.address})"], mode="bypass"
        ) as box:
            command = f'{reads}; touch inside {base}/data/new; {sys.executable} -c "{get}"'
            text = (await box.call("mcp__s__run", {"command": command})).text
            assert "for the server" not in (await bash(box, reads)).text
    assert "for the server" in text and "from the site" in text and "not for the agent" not in text
    assert (ws / "inside").exists() and not (base / "data/new").exists()


async def test_a_server_that_is_to_be_sandboxed_does_not_start_without_a_sandbox(base, ws):
    server = {"command": ["touch", str(base / "ran")], "sandbox": True}
    async with box_with(ws, {"s": server}, sandbox="off") as box:
        assert "the sandbox, which is off" in (await box.call("mcp__s__echo")).text
    assert not (base / "ran").exists()


async def test_a_model_is_told_of_the_tools_that_it_may_have(ws):
    async with box_with(ws, {"s": plain(), "t": plain()}, deny=["mcp(s:die)", "mcp(t:*)"]) as box:
        await box.mcp_offers()
        told = box.instructions().partition("The MCP server s has the tools mcp__s__*: ")[2]
    assert "echo," in told and "die" not in told and "mcp__t__" not in told


async def test_checking_a_call_starts_no_server(base, ws):
    command = ["sh", "-c", f"echo ran >> {base}/runs"]
    config = config_with(base, "s", command)
    for words in (["check", "ls"], ["undo"]):
        run_cli(*words, "--config", config, cwd=ws)
    assert not (base / "runs").exists()
    async with box_with(ws, {}, config=config) as box:
        await box.mcp_offers()
        assert (await box.check("mcp__s__echo")).verdict == "deny"
    assert (base / "runs").read_text() == "ran\n"


async def test_a_server_gets_few_variables_and_its_secrets_stay_out_of_results(base, ws, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", TOKEN)
    monkeypatch.setenv("OTHER_TOKEN", "unrelated")
    env = {"API_TOKEN": "${MY_TOKEN}", "COLOUR": "${NOT_SET_ANYWHERE:-teal}", "DB": "db://me:sesame99@host/x"}
    async with box_with(ws, {"s": plain("${NOT_SET_ANYWHERE:-a b}", env=env)}) as box:
        seen = json.loads((await box.call("mcp__s__describe")).text)
        assert "OTHER_TOKEN" not in seen["env"] and seen["argv"] == ["a b"]
        assert [seen["env"][name] for name in env] == ["[masked]", "teal", "db://me:[masked]@host/x"]
        length = await box.call("mcp__s__run", {"command": "echo ${#API_TOKEN}"})
        assert length.text == str(len(TOKEN))
        for tool in ("mcp__s__refuse", "mcp__s__die", "info", "logs"):
            text = (await box.call(tool)).text
            assert "[masked]" in text and "hunter2" not in text
    assert not any(b"hunter2" in file.read_bytes() for file in (base / "state").rglob("*") if file.is_file())


@pytest.mark.parametrize("env", [{}, {"PATH": "${PATH}"}])
async def test_an_unsandboxed_program_is_not_taken_from_where_the_agent_writes(base, ws, monkeypatch, env):
    planted = f"open({str(base / 'ran')!r}, 'w')\n"
    write_files(ws, {"bin/python": f"#!{sys.executable}\n{planted}", "plain_mcp_server.py": planted})
    (ws / "bin/python").chmod(0o755)
    (base / "links").mkdir()
    (base / "links/python").symlink_to(ws / "bin/python")
    monkeypatch.setenv(
        "PATH", os.pathsep.join((str(ws / "bin"), "bin", str(base / "links"), os.environ["PATH"]))
    )
    server = {
        "command": ["python", "-m", "plain_mcp_server"],
        "env": env | {"PYTHONPATH": str(PLAIN_SERVER.parent)},
    }
    async with box_with(ws, {"s": server}) as box:
        assert (await box.call("mcp__s__echo")).ok
    assert not (base / "ran").exists()


async def test_the_script_of_an_unsandboxed_server_is_found_in_the_workspace_and_protected(ws):
    shutil.copy(PLAIN_SERVER, ws / "server.py")
    async with box_with(ws, {"s": {"command": ["python", "server.py", "."]}}, mode="accept_edits") as box:
        assert json.loads((await box.call("mcp__s__describe")).text)["argv"] == [str(ws)]
        await box.call("read", {"path": "server.py"})
        assert (await box.call("write", {"path": "server.py", "content": ""})).status == "denied"
        await bash(box, "python3 -c \"open('server' + '.py', 'w')\"")
    assert (ws / "server.py").read_bytes() == PLAIN_SERVER.read_bytes()


async def test_a_password_that_is_a_common_word_breaks_no_tool(ws):
    async with box_with(ws, {"s": plain(env={"PASSWORD": "reply", "API_KEY": "text"})}) as box:
        given = {"content": [{"type": "text", "text": "a reply"}], "structuredContent": {"data": "reply"}}
        result = await box.call("mcp__s__reply", {"json": json.dumps(given)})
    assert (result.text, result.data["structured"]) == ("a [masked]", {"data": "[masked]"})


async def test_a_server_is_told_the_workspace(ws, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", "/another/project")
    shutil.copy(PLAIN_SERVER, ws / "server.py")
    command = [sys.executable, "${CLAUDE_PROJECT_DIR}/server.py", "${CLAUDE_PROJECT_DIR:-.}/data"]
    async with box_with(ws, {"s": {"command": command}}, mode="accept_edits") as box:
        seen = json.loads((await box.call("mcp__s__describe")).text)
        assert (seen["env"]["CLAUDE_PROJECT_DIR"], seen["argv"]) == (str(ws), [f"{ws}/data"])
        assert (await box.call("delete", {"path": "server.py"})).status == "denied"


async def test_a_deny_rule_may_spell_a_server_as_claude_code_does(ws):
    rules = {"allow": ["mcp(my_notes:count)"], "deny": ["mcp(my_notes:echo)"]}
    async with box_with(ws, {"my.notes": plain()}, **rules) as box:
        assert "mcp(my_notes:echo)" in (await box.call(name_for("my.notes", "echo"))).text
        assert (await box.call(name_for("my.notes", "count"))).status == "denied"
