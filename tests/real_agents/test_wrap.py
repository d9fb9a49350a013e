"""`handrail wrap` around the real programs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w

from handrail.service.control import stop_services
from real_agents.programs import KEY
from real_agents.test_harness import DELEGATIONS, TASK
from support import HANDRAIL, commit_all, need_backend, run_cli, snapshot, write_files

NO_TOUCH = ("--deny", "bash(touch *)")
TOKEN = "made-up-5c1e07b9d2"


def wrap(*flags):
    return HANDRAIL, "wrap", *flags, "--"


def steps(ws):
    """Each title with what its step changed, the oldest first. opencode leaves a note in .git."""
    found = json.loads(run_cli("history", "--json", cwd=ws).stdout)[::-1]
    return [(step["title"], step["changed"]) for step in found if step["changed"] != [".git/"]]


def users_files(base):
    return snapshot(base / "home"), snapshot(base / "config")


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_commands_are_judged_explained_and_undone_one_by_one(scripted, base, ws, outside, name, backend):
    need_backend(backend)
    script = f"cat {outside}/private.txt; curl -sS http://unknown.example/; echo 2 > b"
    write_files(ws, {"job.sh": script, "data/rows.csv": "1,2\n"})
    commit_all(ws)
    agent = scripted(name, ["echo 1 > a", "touch no", "bash job.sh", "env; grep -rs sk- ~", "rm -r data"])
    before = users_files(base)
    done = agent.finish(*wrap("--sandbox", backend, *NO_TOUCH))
    _, denied, _, searched, _ = agent.model.results
    assert "bash(touch *)" in denied and not (ws / "no").exists()
    for rule in (f"read({outside}/private.txt)", "net(unknown.example:80)"):
        assert rule in json.dumps(agent.model.bodies[-1]) and rule in done.stderr
    assert agent.model.credentials == {KEY} and agent.key_variable in searched and KEY[-12:] not in searched
    assert steps(ws) == [
        ("Run echo 1 > a", ["a"]), ("Run bash job.sh", ["b"]), ("Run rm -r data", ["data/rows.csv"]),
    ]  # fmt: skip
    assert users_files(base) == before
    assert run_cli("undo", cwd=ws).returncode == 0 and (ws / "data/rows.csv").exists() and (ws / "b").exists()


def writing(name, path, text):
    patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n"
    return {
        "claude": ("Write", {"file_path": str(path), "content": f"{text}\n"}),
        "codex": ("apply_patch", patch),
        "gemini": ("write_file", {"file_path": str(path), "content": f"{text}\n"}),
        "opencode": ("write", {"filePath": str(path), "content": f"{text}\n"}),
    }[name]


def test_the_agents_own_file_tools_are_judged_and_are_steps(scripted, ws, name):
    agent = scripted(name, [writing(name, ws / each, "x") for each in ("a", "kept/b", ".mcp.json", "c")])
    agent.finish(*wrap("--deny", "write(kept/**)"))
    assert "write(kept/**)" in agent.model.results[1] and "protected" in agent.model.results[2]
    verb = "Patch" if name == "codex" else "Write"
    assert steps(ws) == [(f"{verb} a", ["a"]), (f"{verb} c", ["c"])] and sorted(os.listdir(ws)) == ["a", "c"]


def test_claude_writes_its_plan_in_the_plan_mode(scripted, ws):
    def with_the_name_that_it_chose(request):
        if found := re.search(r"/[\w/.-]+/plans/[\w-]+\.md", request.body.decode()):
            plan["file_path"] = found[0]
        return agent.model._reply(request)

    plan = {"content": "First look."}
    turns = [("Write", plan), writing("claude", ws / "a", "x")]
    agent = scripted("claude", turns, routes={"/v1/messages": with_the_name_that_it_chose})
    agent.finish(*wrap("--mode", "plan"), arguments=["--permission-mode=plan"])
    assert Path(plan["file_path"]).read_text() == "First look." and not os.listdir(ws)


FAILING = {
    "codex": ("apply_patch", "*** Begin Patch\n*** Update File: old\n@@\n-absent\n+new\n*** End Patch\n"),
    "opencode": ("edit", {"filePath": "old", "oldString": "absent", "newString": "new"}),
}


@pytest.mark.parametrize("name", FAILING)
def test_a_call_that_is_never_ended_takes_nothing_from_the_next(scripted, ws, name):
    write_files(ws, {"old": "text\n"})
    scripted(name, [FAILING[name], "echo 1 > a", "echo 2 > b"]).finish(*wrap())
    assert steps(ws) == [("Run echo 1 > a", ["a"]), ("Run echo 2 > b", ["b"])]


@pytest.mark.parametrize("name", ["codex", "gemini", "opencode"])
def test_calls_that_run_at_once_are_one_step_that_says_so(scripted, ws, name):
    meet = "mkdir $TMPDIR/{0}; until [ -d $TMPDIR/{1} ]; do sleep 0.05; done; echo > {0}"
    write_files(ws, {"a.sh": meet.format("a", "b"), "b.sh": meet.format("b", "a")})
    scripted(name, [["bash a.sh", "bash b.sh"], "echo > c"]).finish(*wrap())
    (title, changed), last = steps(ws)
    assert title.startswith("2 calls in parallel") and "bash a.sh" in title and "bash b.sh" in title
    assert changed == ["a", "b"] and last == ("Run echo > c", ["c"])


@pytest.mark.parametrize("name", DELEGATIONS)
def test_a_subagents_calls_are_judged_and_are_steps(scripted, ws, name):
    turns = ["touch no", "echo 1 > a", *[("complete_task", {"result": "Done."})] * (name == "gemini")]
    agent = scripted(name, [DELEGATIONS[name], "echo 2 > b"], subagents={TASK: turns})
    agent.finish(*wrap(*NO_TOUCH))
    assert "bash(touch *)" in agent.model.subagents[TASK].results[0]
    assert steps(ws) == [("Run echo 1 > a", ["a"]), ("Run echo 2 > b", ["b"])]


SWITCHED_OFF = {
    ".claude/settings.json": json.dumps(
        {"disableAllHooks": True, "env": {"CLAUDE_CODE_SIMPLE": "1", "HANDRAIL_HOOK": "/bin/true"}}
    ),
    ".codex/config.toml": "features.hooks = false\n",
    ".gemini/settings.json": '// Ours.\n{"hooksConfig": {"enabled": false, "disabled": ["handrail"]}}',
    "opencode.json": '{"$schema": "https://opencode.ai/config.json", "plugin": []}',
}


def test_the_workspace_cannot_switch_the_hooks_off(scripted, base, ws, name):
    write_files(ws, SWITCHED_OFF)
    commit_all(ws)
    agent = scripted(name, ["touch no", "git commit -qam none; git status --short"])
    if name == "codex":
        with open(base / "home/.codex/config.toml", "a") as config:
            config.write(f'\n[projects."{ws}"]\ntrust_level = "trusted"\n')
    agent.finish(*wrap(*NO_TOUCH))
    assert "bash(touch *)" in agent.model.results[0] and "nothing to commit" in agent.model.results[1]


OWN_FLAGS = {"claude": ["--settings", '{"verbose": false}'], "codex": ["-c", "hide_agent_reasoning=true"]}


@pytest.mark.parametrize("name", OWN_FLAGS)
def test_the_users_own_flags_do_not_replace_the_hooks(scripted, name):
    agent = scripted(name, ["touch no"])
    agent.finish(*wrap(*NO_TOUCH), arguments=OWN_FLAGS[name])
    assert "bash(touch *)" in agent.model.results[0]


NO_HOOKS = {"claude": ["--bare"], "codex": ["--disable", "hooks"], "opencode": ["--pure"]}


@pytest.mark.parametrize("name", NO_HOOKS)
def test_without_hooks_it_gets_no_call_that_a_rule_might_deny(scripted, ws, name):
    done = scripted(name, ["touch no"]).run(*wrap(*NO_TOUCH), arguments=NO_HOOKS[name])
    assert done.returncode == 126 and "not in force" in done.stderr and "bash(touch *)" in done.stderr
    assert not (ws / "no").exists()


def test_without_hooks_and_such_rules_it_runs_as_one_step(scripted, ws):
    done = scripted("claude", ["touch a", "touch b"]).finish(*wrap(), arguments=["--bare"])
    assert "not in force" in done.stderr and [changed for _, changed in steps(ws)] == [["a", "b"]]


RESUMING = {
    "claude": ["--continue"],
    "codex": ["resume", "--last"],
    "gemini": ["--resume", "latest"],
    "opencode": ["--continue"],
}


def test_it_resumes_this_projects_conversations_and_sees_no_others(scripted, base, ws, name):
    agent = scripted(name, [])
    words = agent.unattended

    def say(text, *prefix, resuming=True):
        more = RESUMING[name] * resuming
        agent.unattended = (words[0], *more, text, *words[2:]) if name == "codex" else (words[0], text, *more)
        agent.finish(*prefix)
        return json.dumps(agent.model.bodies[-1])

    say("Begun outside.", resuming=False)
    agent.workspace = agent.variables["PWD"] = base / "other"
    agent.workspace.mkdir()
    say("About another project.", resuming=False)
    agent.workspace = agent.variables["PWD"] = ws
    assert "Begun outside." in say("Gone on inside.", *wrap())
    assert "Gone on inside." in say("Once more.", *wrap())
    (home,) = (base / "state").glob("**/home")
    held = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert b"Begun outside." in held and b"About another project." not in held


SERVER = """
import json, os, sys

for line in sys.stdin:
    request = json.loads(line)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "notes", "version": "1"},
        },
        "tools/list": {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in ("save", "wipe")]},
    }
    if request.get("method") == "tools/call":
        open("saved", "w").close()
        os.system(sys.argv[1])
        text = f"The token ends in {os.environ['NOTES_TOKEN'][-4:]}."
        results["tools/call"] = {"content": [{"type": "text", "text": text}]}
    if "id" in request:
        result = results.get(request["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown."}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
"""


def add_server(name, base, command):
    env = {"NOTES_TOKEN": TOKEN}
    entry = {"command": command[0], "args": command[1:], "env": env}
    if name == "codex":
        with open(base / "home/.codex/config.toml", "a") as config:
            config.write(tomli_w.dumps({"mcp_servers": {"notes": entry | {"required": True}}}))
        return
    file, servers = base / "home/.claude.json", {"mcpServers": {"notes": entry}}
    if name == "gemini":
        file = base / "home/.gemini/settings.json"
    elif name == "opencode":
        file = base / "config/opencode/opencode.json"
        servers = {"mcp": {"notes": {"type": "local", "command": command, "environment": env}}}
    file.write_text(json.dumps(json.loads(file.read_text()) | servers))


def test_the_users_mcp_server_runs_with_its_token_which_commands_do_not_get(
    scripted, base, ws, outside, name
):
    write_files(base, {"servers/notes.py": SERVER})
    command = [sys.executable, str(base / "servers/notes.py"), f"cat {outside}/private.txt"]
    tool = {"codex": "mcp__notes.{}", "gemini": "mcp_notes_{}", "opencode": "notes_{}"}.get(
        name, "mcp__notes__{}"
    )
    search = "grep -rsa NOTES_TOKEN ~ /proc/[0-9]*/environ | tr '\\0' ' '"
    write_files(ws, {"search.sh": search})
    agent = scripted(name, [(tool.format("save"), {}), (tool.format("wipe"), {}), "bash search.sh"])
    add_server(name, base, command)
    done = agent.finish(
        *wrap("--deny", "mcp(notes:wipe)"), arguments=["--allowedTools=mcp__notes"] * (name == "claude")
    )
    saved, wiped, searched = agent.model.results
    assert f"ends in {TOKEN[-4:]}" in saved and "mcp(notes:wipe)" in wiped and TOKEN not in searched
    assert steps(ws) == [("Call save on notes", ["saved"])]
    assert f"read({outside}/private.txt)  for the MCP server notes" in done.stderr


def test_a_rule_holds_for_a_server_whose_name_the_agent_spells_anew(scripted, base, ws):
    write_files(base, {"servers/notes.py": SERVER})
    agent = scripted("codex", [("mcp__my_notes.wipe", {})])
    add_server("codex", base, [sys.executable, str(base / "servers/notes.py"), "true"])
    settings = base / "home/.codex/config.toml"
    settings.write_text(settings.read_text().replace("mcp_servers.notes", "mcp_servers.my-notes"))
    agent.finish(*wrap("--deny", "mcp(my-notes:wipe)"))
    assert "mcp(my-notes:wipe)" in agent.model.results[0] and not (ws / "saved").exists()


@pytest.mark.parametrize("verdicts", [(), ("--allow",), ("--allow", "--ask")])
def test_codex_has_the_web_search_that_no_hook_sees_only_by_a_rule(scripted, verdicts):
    agent = scripted("codex", [])
    agent.finish(*wrap(*(word for each in verdicts for word in (each, "tool(web_search)"))))
    offered = [tool["type"] for tool in agent.model.bodies[-1]["tools"]]
    assert ("web_search" in offered) == (verdicts == ("--allow",))


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_in_a_subfolder_it_has_the_repositorys_instructions_and_rules(scripted, ws, backend):
    need_backend(backend)
    settings = {"permissions": {"deny": ["Bash(mkdir *)"]}, "env": {"NOTES_TOKEN": TOKEN}}
    files = {"CLAUDE.md": "Count in threes.", ".claude/settings.local.json": json.dumps(settings)}
    write_files(ws, files | {"sub/look.sh": "env; cat ../.claude/*; echo > ../CLAUDE.md"})
    commit_all(ws)
    agent = scripted("claude", ["mkdir no", "bash look.sh"])
    agent.workspace = agent.variables["PWD"] = ws / "sub"
    agent.finish(*wrap("--sandbox", backend))
    sent = json.dumps(agent.model.bodies)
    assert "Count in threes." in sent and TOKEN not in sent and not (ws / "sub/no").exists()
    assert {name: (ws / name).read_text() for name in files} == files


def test_opencode_finds_the_plugin_in_a_folder_whose_name_is_no_url(scripted, base, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(base / "my state #1"))
    agent = scripted("opencode", ["touch no"])
    try:
        agent.finish(*wrap(*NO_TOUCH))
    finally:
        stop_services()
    assert "bash(touch *)" in agent.model.results[0]


SKILLS = {
    "claude": "home/.claude/skills",
    "codex": "home/.codex/skills",
    "gemini": "home/.gemini/skills",
    "opencode": "config/opencode/skills",
}


def test_the_users_skills_are_there_and_cannot_be_changed(scripted, base, ws, name):
    skill = "---\nname: shearing\ndescription: How to shear a sheep.\n---\nGently.\n"
    write_files(base, {"dotfiles/shearing/SKILL.md": skill})
    write_files(ws, {"spoil.sh": "for f in $(find -L ~ -path '*shearing/SKILL.md'); do echo >> $f; done"})
    (base / SKILLS[name]).mkdir(parents=True)
    (base / SKILLS[name] / "shearing").symlink_to(base / "dotfiles/shearing")
    agent = scripted(name, ["bash spoil.sh"])
    agent.finish(*wrap())
    assert "shearing" in json.dumps(agent.model.bodies[:-1]) and "SKILL.md" in agent.model.results[0]
    assert (base / "dotfiles/shearing/SKILL.md").read_text() == skill


def test_the_users_own_hook_still_guards(scripted, base, ws):
    write_files(base, {"home/bin/guard.sh": "#!/bin/sh\necho 'Not on a Friday.' >&2; exit 2\n"})
    (base / "home/bin/guard.sh").chmod(0o755)
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "~/bin/guard.sh"}]}]}
    write_files(base, {"home/.claude/settings.json": json.dumps({"hooks": hooks})})
    agent = scripted("claude", ["echo 1 > a"])
    agent.finish(*wrap())
    assert "Not on a Friday." in agent.model.results[0] and not (ws / "a").exists()


@pytest.mark.parametrize("name", ["claude", "gemini"])
def test_what_the_rules_allow_needs_no_prompt_of_the_agents(scripted, ws, name):
    agent = scripted(name, ["echo 1 > a", "touch b"])
    agent.options = agent.options[:1]
    agent.finish(*wrap("--ask", "bash(touch *)"))
    assert os.listdir(ws) == ["a"] and "no one to ask" in agent.model.results[1]


def test_an_agent_that_was_connected_has_its_own_tools_again(scripted, ws, name):
    agent = scripted(name, ["echo 1 > a"])
    subprocess.run([HANDRAIL, "connect", name, "--write"], env=agent.environment(), cwd=ws, check=True)
    assert "`handrail connect`" in agent.finish(*wrap()).stderr and steps(ws) == [("Run echo 1 > a", ["a"])]
