"""After `handrail connect --write`, each agent works through Handrail."""

import json
import subprocess
from pathlib import Path

import pytest

from real_agents.programs import AGENTS, DELEGATIONS, HAND_BACK, TASK
from support import HANDRAIL, run_cli, write_files

PREFIXES = {
    "claude": "mcp__handrail__",
    "codex": "mcp__handrail.",
    "gemini": "mcp_handrail_",
    "opencode": "handrail_",
}
OWN_TOOLS = {
    "claude": {"Bash", "Read", "Write", "Edit", "Glob", "Grep"},
    "codex": {"exec_command", "write_stdin", "view_image"},
    "gemini": {"run_shell_command", "read_file", "write_file", "replace", "glob", "grep_search", "web_fetch"},
    "opencode": {"bash", "read", "write", "edit", "glob", "grep", "webfetch"},
}


def ours(name, tool, **arguments):
    return PREFIXES[name] + tool, arguments


def connect(agent, *flags):
    """The settings must be enough, so this takes away the options that lift prompts, and returns them."""
    command = [HANDRAIL, "connect", agent.name, "--write", *flags]
    done = subprocess.run(command, cwd=agent.home, env=agent.environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    taken = [option for option in agent.options if not option.startswith("--model")]
    agent.options = [option for option in agent.options if option not in taken]
    return taken


def test_calls_go_through_handrail_under_the_users_rules(scripted, base, ws, name):
    write_files(base, {"config/handrail/config.toml": 'rules.deny = ["bash(touch *)"]'})
    write_files(ws, {"handrail.py": "raise SystemExit('The workspace chose the code.')"})
    lines = ["echo 1 > made", "touch by-config", "mkdir by-flag"]
    turns = [*(ours(name, "bash", command=line) for line in lines), ours(name, "glob", pattern="mad*")]
    agent = scripted(name, turns)
    connect(agent, "--mode", "accept_edits", "--deny", "bash(mkdir *)")
    # As when it starts from the desktop. opencode needs one of the two for its own settings.
    agent.finish(
        variables={"XDG_STATE_HOME": None} | ({} if name == "opencode" else {"XDG_CONFIG_HOME": None})
    )
    _, by_config, by_flag, found = agent.model.results
    assert "bash(touch *)" in by_config and "bash(mkdir *)" in by_flag and "made" in found
    assert sorted(path.name for path in ws.iterdir()) == ["handrail.py", "made"]
    assert not agent.model.tools & OWN_TOOLS[name]
    assert "echo 1 > made" in run_cli("history", cwd=ws).stdout
    assert run_cli("undo", cwd=ws).returncode == 0 and not (ws / "made").exists()


def test_the_agents_own_shell_is_gone_even_with_its_prompts_off(scripted, ws, name):
    agent = scripted(name, ["echo 1 > around"])
    permissive = connect(agent)
    agent.finish(arguments=permissive)
    assert len(agent.model.results) == 1 and not (ws / "around").exists()


@pytest.mark.parametrize("before", ['sandbox_mode = "workspace-write"', 'default_permissions = ":workspace"'])
def test_codex_cannot_use_its_own_patch_tool(scripted, ws, before):
    agent = scripted("codex", [("apply_patch", "*** Begin Patch\n*** Add File: around\n+1\n*** End Patch")])
    settings = agent.home / ".codex/config.toml"
    trusting = f'[projects."{ws}"]\ntrust_level = "trusted"\n'
    settings.write_text(f"{before}\n{settings.read_text()}\n{trusting}")
    connect(agent)
    agent.finish()
    assert "read-only" in agent.model.results[0] and not (ws / "around").exists()


def test_a_codex_model_that_calls_its_tools_from_javascript(scripted, ws):
    calls = ['mcp__handrail__bash({command: "echo 1 > made"})', 'exec_command({cmd: "echo 1 > around"})']
    agent = scripted("codex", [("exec", f"text(await tools.{call});") for call in calls])
    connect(agent, "--mode", "accept_edits")
    agent.finish(arguments=["--model=gpt-6-sol"])
    assert [path.name for path in ws.iterdir()] == ["made"] and "not a function" in agent.model.results[1]


@pytest.mark.parametrize("name", DELEGATIONS)
def test_a_subagent_has_no_shell_either(scripted, ws, name):
    turns = ["echo 1 > around", ours(name, "bash", command="echo 1 > made"), *HAND_BACK.get(name, ())]
    agent = scripted(name, [DELEGATIONS[name]], subagents={TASK: turns})
    permissive = connect(agent, "--mode", "accept_edits")
    agent.finish(arguments=permissive)
    assert [path.name for path in ws.iterdir()] == ["made"]


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_the_agents_names_for_our_tools_are_not_switched_off_with_its_own(scripted, ws, name):
    tool, arguments = AGENTS[name].shell_call("echo 1 > made")
    agent = scripted(name, [ours(name, tool, **arguments)])
    permissive = connect(agent, "--mode", "accept_edits", "--dialect", name)
    # With no terminal, Gemini CLI hides any server's tool that has the name of its shell, unless in yolo.
    agent.finish(arguments=permissive if name == "gemini" else ())
    assert (ws / "made").exists() and tool not in agent.model.tools


def test_a_later_wildcard_does_not_give_opencode_its_shell_back(scripted, base, ws):
    agent = scripted("opencode", ["echo 1 > around"])
    path = base / "config/opencode/opencode.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"permission": {"bash": "ask", "*": "allow"}}))
    connect(agent)
    agent.finish()
    assert "bash" not in agent.model.tools and not (ws / "around").exists()


@pytest.mark.parametrize(
    ("name", "variable", "usual"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ""),
        ("codex", "CODEX_HOME", ".codex"),
        ("gemini", "GEMINI_CLI_HOME", ""),
    ],
)
def test_a_moved_settings_folder_and_a_fixed_workspace(scripted, base, outside, name, variable, usual):
    agent = scripted(name, [ours(name, "write", path="made", content="1")])
    agent.variables[variable] = str(Path(agent.home, usual).rename(base / "moved"))
    agent.home.mkdir(exist_ok=True)
    connect(agent, "--mode", "accept_edits", "--workspace", "../outside")
    agent.finish()
    assert (outside / "made").read_text() == "1"


def test_geminis_list_of_tools_gains_ours(scripted, ws):
    agent = scripted("gemini", [ours("gemini", "bash", command="echo 1 > made"), "echo 1 > around"])
    path = agent.home / ".gemini/settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"tools": {"core": ["run_shell_command"]}}))
    connect(agent, "--mode", "accept_edits")
    agent.finish()
    assert [path.name for path in ws.iterdir()] == ["made"]
