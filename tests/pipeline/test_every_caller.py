"""One table of calls gives the same verdicts, hooks and audit entries through every caller."""

import json
import os

import pytest
from mcp import Client, StdioServerParameters

from handrail import Toolbox
from handrail.testing import ScriptedModel, call
from support import HANDRAIL, need_modules, run_cli, write_files

HOOK = """
import json, sys
given = json.load(sys.stdin)
event, command = given["hook_event_name"], given["tool_input"]["command"]
with open(sys.argv[1], "a") as log:
    print(json.dumps([event, command]), file=log)
if event == "PreToolUse" and command == "touch blocked":
    sys.exit(2)
if event == "PreToolUse" and command == "touch asked-for":
    print(json.dumps({"hookSpecificOutput": {"updatedInput": {"command": "touch rewritten"}}}))
"""
RAN, REFUSED = ["PreToolUse", "PostDecision", "PostToolUse"], ["PreToolUse", "PostDecision"]
# The command as sent and as audited, its verdict, the layer that gave it, status, exit code and hooks.
TABLE = [
    ("ls", "ls", "allow", "mode", "ok", 0, RAN),
    ("touch made", "touch made", "allow", "mode", "ok", 0, RAN),
    ("ls missing", "ls missing", "allow", "mode", "ok", 2, RAN),
    ("rm kept", "rm kept", "deny", "rule", "denied", None, REFUSED),
    ("touch blocked", "touch blocked", "deny", "hook", "denied", None, REFUSED),
    ("touch asked-for", "touch rewritten", "allow", "mode", "ok", 0, RAN),
]


async def library(ws, commands):
    async with Toolbox(ws) as box:
        for command in commands:
            await box.call("bash", {"command": command})


async def exec_script(ws, commands):
    for command in commands:
        run_cli("exec", "-c", command, cwd=ws)


async def exec_program(ws, commands):
    for command in commands:
        run_cli("exec", "--", *command.split(), cwd=ws)


async def json_lines(ws, commands):
    lines = (json.dumps({"tool": "bash", "arguments": {"command": command}}) for command in commands)
    run_cli("call", cwd=ws, stdin="\n".join(lines))


async def mcp(ws, commands):
    server = StdioServerParameters(command=HANDRAIL, args=["mcp"], env=dict(os.environ), cwd=ws)
    async with Client(server) as client:
        for command in commands:
            await client.call_tool("bash", {"command": command})


def model_for(commands):
    return ScriptedModel(*(call("bash", command=command) for command in commands), "Done.")


async def agent(ws, commands):
    async with Toolbox(ws, model=model_for(commands)) as box:
        await box.loop().run("Go")


async def acp(ws, commands):
    need_modules("acp")
    from acp_support import Editor, connected

    async with connected(Editor(), ws, model_for(commands)) as editor:
        await editor.say()


CALLERS = [library, exec_script, exec_program, json_lines, mcp, agent, acp]


def audited(ws):
    return [json.loads(line) for line in run_cli("audit", "--json", cwd=ws).stdout.splitlines()]


@pytest.mark.parametrize("caller", CALLERS)
async def test_the_table(base, ws, caller):
    config = 'mode = "accept_edits"\n[rules]\ndeny = ["bash(rm *)"]\n'
    for event in ("pre_tool", "post_decision", "post_tool"):
        config += (
            f'[[hooks]]\nevent = "{event}"\ncommand = "python3 {base}/hook.py {base}/log"\nsandbox = false\n'
        )
    write_files(base, {"config/handrail/config.toml": config, "hook.py": HOOK, "ws/kept": ""})

    await caller(ws, [row[0] for row in TABLE])

    def summary(entry):
        layer = [each["layer"] for each in entry["decisions"] if each["verdict"] == entry["verdict"]][-1]
        return entry["input"]["command"], entry["verdict"], layer, entry["status"], entry.get("exit_code")

    assert list(map(summary, audited(ws))) == [row[1:6] for row in TABLE]
    assert list(map(json.loads, (base / "log").read_text().splitlines())) == [
        [event, sent if event == "PreToolUse" else ran] for sent, ran, *_, events in TABLE for event in events
    ]
    assert sorted(os.listdir(ws)) == ["kept", "made", "rewritten"]


@pytest.mark.parametrize("caller", CALLERS)
async def test_no_caller_has_a_tool_that_is_switched_off(base, ws, caller):
    write_files(base, {"config/handrail/config.toml": 'mode = "accept_edits"\n[features]\nshell = false\n'})
    await caller(ws, ["touch made"])
    assert [entry["status"] for entry in audited(ws)] == ["denied"] and not os.listdir(ws)


def test_undo_redo_and_history_are_hooked_and_audited_too(base, ws):
    run_cli("exec", "--", "touch", "made", cwd=ws)
    hook = f'[[hooks]]\nevent = "post_tool"\ncommand = "echo >> {base}/log"\nsandbox = false\n'
    write_files(base, {"config/handrail/config.toml": hook})
    assert [run_cli(command, cwd=ws).returncode for command in ("undo", "redo", "history")] == [0] * 3
    assert [entry["tool"] for entry in audited(ws)] == ["bash", "undo", "redo", "list_steps"]
    assert (base / "log").read_text() == "\n" * 3
