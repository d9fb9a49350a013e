"""Hooks that were written for Claude Code."""

import json

import pytest

from handrail import Toolbox
from handrail.core.errors import ConfigError
from handrail.policy.claude.conditions import Condition, Fit
from handrail.policy.claude.tools import matcher_takes
from handrail.testing import ScriptedModel
from handrail.tools.mcp.names import name_for
from mcp_support import plain
from support import bash, snapshot, write_files

WRITE = ("write", {"path": "f", "content": "x\n"})
RECORD = "{ cat; echo; } >> seen.jsonl"


def box_with(ws, command, mode="default", servers=None, **more):
    hook = {"event": "pre_tool", "dialect": "claude", "command": command, **more}
    return Toolbox(ws, mode=mode, settings={"hooks": [hook], "mcp": servers or {}})


def saying(verdict=None, **more):
    return f"echo '{json.dumps({'hookSpecificOutput': {'permissionDecision': verdict, **more}})}'"


def seen(ws):
    return [json.loads(line) for line in (ws / "seen.jsonl").read_text().splitlines()]


def patch(*lines):
    return "apply_patch", {"patch": "\n".join(("*** Begin Patch", *lines, "*** End Patch"))}


@pytest.mark.parametrize(
    ("matcher", "tool", "takes"),
    [
        ("Read , Grep|Glob", "Grep", True),
        ("Edit, Write", "TodoWrite", False),
        ("Task", "Agent", True),
        ("^Task$", "Agent", True),
        ("mcp__web-search", "mcp__web-search__find", False),
        ("mcp__web-search__.*", "mcp__web-search__find", True),
    ],
)
def test_matchers(matcher, tool, takes):
    assert matcher_takes(matcher, tool) is takes


@pytest.mark.parametrize(
    ("rule", "line", "fit"),
    [
        ("git *", "git status", Fit.YES),
        ("git:*", "make && git push", Fit.YES),
        ("rm *", "echo $(rm a)", Fit.YES),
        ("rm *", "echo $(date)", Fit.NO),
        ("git *", "gitk", Fit.NO),
        ("git push *", "git pull", Fit.NO),
        ("git push *", "git $verb", Fit.PERHAPS),
        ("git push *", "git -C app push", Fit.PERHAPS),
        ("git *", "./git status", Fit.PERHAPS),
        ("git *", "PATH=. git status", Fit.PERHAPS),
        ("git *", "$program", Fit.PERHAPS),
        ("cd web && make", "cd web && make", Fit.YES),
    ],
)
def test_a_condition_on_commands(rule, line, fit):
    assert Condition(f"Bash({rule})").fit("Bash", {"command": line}, [], "/w", "/h") is fit


@pytest.mark.parametrize(
    ("rule", "tool", "places", "fit"),
    [
        ("Edit(*.ts)", "Edit", ["/w/src/a.ts"], Fit.YES),
        ("Edit(*.ts)", "Write", ["/w/src/a.ts"], Fit.NO),
        ("Edit(src/**)", "Edit", ["/w/lib/src/a"], Fit.NO),
        ("Read(~/notes/**)", "Read", ["/h/notes/a"], Fit.YES),
        ("Read(//etc/*)", "Read", ["/w/link", "/etc/hosts"], Fit.PERHAPS),
        ("WebFetch(domain:*.a.example)", "WebFetch", ["docs.a.example"], Fit.YES),
        ("WebFetch(domain:a.example)", "WebFetch", ["b.example"], Fit.NO),
        ("mcp__db", "mcp__db__query", [], Fit.YES),
        ("mcp__db", "mcp__dbx__query", [], Fit.NO),
    ],
)
def test_other_conditions(rule, tool, places, fit):
    assert Condition(rule).fit(tool, {"file_path": ""}, places, "/w", "/h") is fit


@pytest.mark.parametrize("more", [{"when": "Teleport(x)"}, {"when": "Bash", "dialect": "handrail"}])
async def test_a_condition_that_cannot_hold_is_an_error(ws, more):
    with pytest.raises(ConfigError, match="`when`"):
        async with box_with(ws, "true", **more):
            pass


async def test_a_yes_counts_only_where_the_condition_surely_holds(ws):
    async with box_with(ws, f"{RECORD}; {saying('allow')}", when="Bash(touch *)") as box:
        statuses = [(await bash(box, line)).status for line in ("touch a", "mkdir b", "./touch c")]
    assert statuses == ["ok", "denied", "denied"]
    assert [each["tool_input"]["command"] for each in seen(ws)] == ["touch a", "./touch c"]


async def test_a_yes_to_one_file_is_none_to_a_whole_patch(ws):
    async with box_with(ws, saying("allow"), when="Write(*.md)") as box:
        assert (
            await box.call(*patch("*** Add File: a.md", "+1", "*** Add File: b.py", "+2"))
        ).status == "denied"
        assert (await box.call(*patch("*** Add File: a.md", "+1"))).ok
        assert (await box.call("delete", {"path": "a.md"})).status == "denied"


async def test_arguments_meet_no_shell_and_their_script_is_protected(ws):
    write_files(ws, {"guard.sh": 'printf "<%s>" "$@" >&2; exit 2'})
    args = ["${CLAUDE_PROJECT_DIR}/guard.sh", "a b", "$HOME", "~/*", ""]
    async with box_with(ws, "sh", "bypass", match="Glob", args=args) as box:
        assert "<a b><$HOME><~/*><>" in (await box.call("glob", {"pattern": "$(touch ran)"})).text
        await box.call("read", {"path": "guard.sh"})
        assert (await box.call("write", {"path": "guard.sh", "content": ""})).status == "denied"
    assert list(snapshot(ws)) == ["guard.sh"]


async def test_a_shell_without_a_script_is_not_fed_the_call(ws):
    async with box_with(ws, "/bin/bash", "bypass") as box:
        result = await box.call("write", {"path": "f", "content": "$(touch ran)"})
    assert "import it again" in result.text and list(snapshot(ws)) == ["f"]


@pytest.mark.parametrize(
    ("command", "more", "mode", "status", "said"),
    [
        (f"{saying('deny', permissionDecisionReason='why')}; exit 7", {}, "bypass", "denied", "why"),
        (f"{saying('deny', permissionDecisionReason='why')}; exit 2", {}, "bypass", "denied", "why"),
        (f"{saying('allow')}; exit 2", {}, "bypass", "denied", "blocked"),
        (f"{saying('allow')}; exit 1", {}, "default", "ok", "f"),
        (f"{saying('allow')}; exit 1", {"on_error": "block"}, "bypass", "denied", "code 1"),
        (f"echo quoting; {saying('allow')}", {}, "default", "denied", "approval"),
        (saying("defer"), {}, "bypass", "denied", "asks"),
        ("no-such-guard", {"args": []}, "bypass", "ok", "no-such-guard"),
        ("no-such-guard", {"args": [], "on_error": "block"}, "bypass", "denied", "no-such-guard"),
    ],
)
async def test_replies_and_failures(ws, command, more, mode, status, said):
    async with box_with(ws, command, mode, **more) as box:
        result = await box.call(*WRITE)
    assert result.status == status and said in result.text


async def test_no_file_tool_gets_round_a_guard(ws, base, monkeypatch):
    monkeypatch.setenv("HOME", str(base))
    write_files(ws, {"vendor/a": "1\n", "b": "2\n"})
    guard = f"""case "$(cat)" in *'"file_path": "{ws}/vendor'*|*TODO*) exit 2;; *crash*) exit 1;; esac"""
    calls = [
        ("write", {"path": f"~/{ws.name}/vendor/c", "content": ""}),
        ("multi_edit", {"path": "b", "edits": [{"old_string": "2", "new_string": "TODO"}]}),
        ("move", {"source": "vendor/a", "destination": "c"}),
        ("copy", {"source": "b", "destination": "vendor/c"}),
        ("delete", {"path": "vendor/a"}),
        patch("*** Update File: b", "@@", "-2", "+TODO"),
        patch("*** Add File: crash", "+1", "*** Delete File: vendor/a"),
        patch("*** Update File: b", "*** Move to: vendor/b", "@@", "-2", "+3"),
    ]
    async with box_with(ws, guard, "bypass", match="Edit, Write") as box:
        for call in calls:
            assert "blocked this call" in (await box.call(*call)).text, call
        assert (await box.call("copy", {"source": "vendor/a", "destination": "c"})).ok


async def test_a_rewrite_replaces_the_input_but_keeps_the_folder(ws):
    (ws / "app").mkdir()
    async with box_with(ws, f"{RECORD}; {saying(updatedInput={'command': 'pwd'})}", "bypass") as box:
        assert (await bash(box, "ls", cwd="app", background=True)).text.strip() == str(ws / "app")
        assert "rewrites" in (await box.call(*patch("*** Add File: a", "+1"))).text
    assert (seen(ws)[0]["cwd"], seen(ws)[0]["tool_input"]["run_in_background"]) == (str(ws / "app"), True)


async def test_a_hook_after_a_command_runs_only_if_that_succeeded(ws):
    async with box_with(ws, RECORD, "bypass", event="post_tool") as box:
        await bash(box, "false")
        await bash(box, "true")
    assert [each["tool_input"]["command"] for each in seen(ws)] == ["true"]


async def test_a_server_has_the_name_that_claude_code_gives_it(ws):
    async with box_with(ws, "exit 2", "bypass", {"my.notes": plain()}, match="mcp__my_notes__.*") as box:
        assert "blocked this call" in (await box.call(name_for("my.notes", "echo"))).text


async def test_a_hook_gets_each_tools_fields_under_their_names(ws):
    calls = {
        "TodoWrite": {"todos": [{"content": "Go", "status": "pending"}]},
        "Grep": {"pattern": "x", "-A": 1, "-B": 2, "-i": True, "output_mode": "count"},
    }
    async with box_with(ws, RECORD, "bypass") as box:
        for call in calls.items():
            assert (await box.call(*call)).ok
    assert {each["tool_name"]: each["tool_input"] for each in seen(ws)} == calls


async def test_a_sub_agent_of_no_type_is_the_general_one(ws, open_box):
    hook = {"event": "pre_tool", "dialect": "claude", "command": "exit 2", "when": "Agent(general-purpose)"}
    for guard in ({"settings": {"hooks": [hook]}}, {"deny": ["tool(agent profile=default)"]}):
        box = await open_box(model=ScriptedModel("Done."), mode="bypass", **guard)
        assert (await box.call("Agent", {"prompt": "Go"})).status == "denied"
