"""How a wrapped agent's calls are judged, recorded and explained."""

import json
import os
import signal

import pytest
import tomli_w

from handrail.wrapping.run import HOOK
from loopback import Site
from support import need, need_backend, run_cli, write_files


def steps(ws):
    found = json.loads(run_cli("history", "--json", cwd=ws).stdout)
    return [(step["title"], step["changed"]) for step in found[::-1]]


def test_each_call_is_judged_audited_and_undone_from_another_terminal(wrapped, ws, outside):
    write_files(ws, {"look.sh": f"cat {outside}/private.txt; echo {{}} > .mcp.json"})
    agent = wrapped("--deny", "bash(touch *)")
    assert agent.call("echo 1 > a") == agent.call("echo 2 > b") == ""
    assert "bash(touch *)" in agent.call("touch c")
    told = agent.call("bash look.sh")
    assert f"read({outside}/private.txt)" in told and ".mcp.json is protected" in told
    assert run_cli("undo", cwd=ws).returncode == 0 and sorted(os.listdir(ws)) == ["a", "look.sh"]
    agent.call("echo 3 > b")
    calls = [json.loads(line) for line in run_cli("audit", "--json", cwd=ws).stdout.splitlines()]
    seen = [(call["input"].get("command"), call["status"], call.get("step")) for call in calls]
    assert {("echo 1 > a", "ok", 1), ("touch c", "denied", None)} <= set(seen)
    said = agent.end()
    assert f"\n  read({outside}/private.txt)\n" in said and "bash(touch *)" in said
    assert "In 3 steps, claude changed 2 paths: a and b." in said and "handrail undo --to 0 " in said
    assert run_cli("undo", "--to", 0, cwd=ws).returncode == 0 and os.listdir(ws) == ["look.sh"]


def test_a_call_is_known_by_what_it_would_do(wrapped, ws, outside):
    write_files(ws, {".env": "API_KEY=made-up-1f2e3d4c\n"})
    rules = ("bash(touch *)", "mcp(notes:wipe)", "mcp(my.db:drop-all)", "mcp(a--b)", "tool(Sing)")
    agent = wrapped(*(f"--deny={rule}" for rule in rules))
    patch = "*** Begin Patch\n*** Update File: a\n*** Move to: ../moved\n@@\n-1\n+2\n*** End Patch"
    for cause, tool, given in [
        (".env files hold secrets", "Read", {"file_path": ".env", "new_in_this_version": 1}),
        (f"read({outside})", "Grep", {"pattern": "x", "path": str(outside), "multiline": True}),
        ("outside the workspace", "apply_patch", {"command": patch}),
        ("protected", "NotebookEdit", {"notebook_path": ".claude/n.ipynb"}),
        ("net(unknown.example:443)", "WebFetch", {"url": "https://unknown.example/"}),
        ("bash(touch *)", "shell", {"command": ["bash", "-lc", "touch a"]}),
        ("bash(touch *)", "RenamedShell", {"command": "touch a"}),
        ("finds no command", "Bash", {"script_text": "touch a"}),
        ("mcp(notes:wipe)", "mcp__notes__wipe", {"all": True}),
        ("mcp(my.db:drop-all)", "mcp__my_db__drop_all", {"all": True}),
        ("mcp(a--b)", "mcp__a__b__drop", {"all": True}),
        ("tool(Sing)", "Sing", {"song": "x"}),
    ]:
        assert cause in (agent.before("id", tool, **given) or ""), tool
    for tool in ("mcp__notes__save", "WebSearch", "Agent", "Unknown"):
        assert agent.before("id", tool, query="x") is None, tool


def test_each_address_in_geminis_fetch_is_judged(wrapped):
    agent = wrapped("--allow", "net(good.example)", name="gemini")
    given = {"prompt": "Compare https://good.example/a with https://bad.example/b"}
    event = json.dumps({"hook_event_name": "BeforeTool", "tool_name": "web_fetch", "tool_input": given})
    assert "net(bad.example:443)" in json.loads(agent.run(HOOK, event)[1])["reason"]


def test_no_name_passes_for_a_line_of_handrails(wrapped, ws, outside):
    agent = wrapped()
    agent.call("echo > $'a\\nhandrail: fine'")
    assert agent.before("id", "Read", file_path=f"{outside}/b\nhandrail: fine")
    assert "\nhandrail: fine" not in agent.end() + run_cli("history", cwd=ws).stdout


def test_a_long_title_holds_no_half_of_a_token(wrapped, ws):
    wrapped().call(f"echo > a {'x' * 170} ghp_{'a1B2c3D4e' * 4}")
    assert steps(ws) == [(f"Run echo > a {'x' * 170} …", ["a"])]


def test_the_whole_run_is_not_offered_where_others_have_made_steps(wrapped, ws):
    agent = wrapped()
    agent.call("echo > a")
    agent.call("echo > b")
    assert run_cli("exec", "--", "touch", "mine", cwd=ws).returncode == 0
    said = agent.end()
    assert "one of its own: 2 and 1" in said and "--to" not in said


def test_without_a_history_it_does_not_say_that_nothing_changed(wrapped, base):
    write_files(base, {"config/handrail/config.toml": "history.enabled = false"})
    agent = wrapped()
    agent.call("echo > a")
    assert "cannot be undone" in agent.end()


def test_steps_say_which_calls_overlapped(wrapped, ws):
    agent = wrapped()
    agent.before("never ended", "Edit", file_path="x")
    agent.call("echo > a")
    agent.before("echo > b")
    agent.before("write", "Write", file_path="c")
    agent.before("idle", "Write", file_path="y")
    agent.run("echo > b; echo > c")
    for call in ("write", "idle", "echo > b"):
        agent.after(call)
    agent.before("server", command="serve", run_in_background=True)
    agent.after("server")
    agent.run("echo > log")
    agent.end()
    assert steps(ws) == [
        ("Run echo > a", ["a"]),
        ("2 calls in parallel: Write c; Run echo > b", ["b", "c"]),
        ("Between calls, after starting: Run serve", ["log"]),
    ]


def test_a_call_that_the_user_broke_off_can_soon_be_undone(wrapped, ws):
    agent = wrapped()
    agent.call("echo > a")
    agent.before("echo > b")
    agent.run("echo > b")
    while (done := run_cli("undo", cwd=ws)).returncode:
        assert "(Run echo > b) is still running" in done.stderr
    assert os.listdir(ws) == ["a"]


def test_what_a_call_did_before_handrail_was_killed_is_its_step(wrapped, ws):
    write_files(ws, {"old": "text"})
    agent = wrapped()
    agent.call("echo > a")
    agent.before("rm old")
    service = json.loads(run_cli("doctor", "--json", cwd=ws).stdout)["service"]["pid"]
    agent.run("rm old")
    os.kill(service, signal.SIGKILL)
    agent.end()
    assert "Run rm old" in run_cli("undo", cwd=ws).stdout and sorted(os.listdir(ws)) == ["a", "old"]


def test_the_users_own_work_meanwhile_is_theirs(wrapped, ws):
    write_files(ws, {".vscode/settings.json": "{}"})
    agent = wrapped()
    agent.run("(while sleep 0.02; do : > ~/new; mv ~/new ~/state; done) > /dev/null 2>&1 &")
    agent.run("until test -e ~/state; do sleep 0.02; done")
    agent.before("echo > a")
    write_files(ws, {"mine": "", "new": '{"a": 1}', ".envrc": "use nix\n"})
    os.replace(ws / "new", ws / ".vscode/settings.json")
    agent.run("echo > a")
    assert agent.after("echo > a") == "" and "protected" not in agent.end()
    assert (ws / ".vscode/settings.json").read_text() == '{"a": 1}' and (ws / ".envrc").exists()
    assert steps(ws) == [("Run echo > a", ["a"])]


def test_without_a_listener_calls_are_steps_and_the_users_work_is_none(wrapped, ws):
    agent = wrapped("--sandbox", "off", "--mode", "bypass")
    agent.call("echo > a")
    agent.call("echo > b")
    write_files(ws, {"mine": ""})
    agent.end()
    assert run_cli("undo", cwd=ws).returncode == 0 and sorted(os.listdir(ws)) == ["a", "mine"]


def test_handrails_own_hooks_run_for_its_calls(wrapped, base, ws):
    reply = json.dumps({"hookSpecificOutput": {"updatedInput": {"command": "echo plain"}}})
    rewrite = f"echo '{reply}'"
    hooks = [
        {"event": "pre_tool", "match": "bash", "command": rewrite},
        {"event": "post_tool", "match": "write", "command": "echo tidy >> a"},
    ]
    write_files(base, {"hooks.toml": tomli_w.dumps({"hooks": hooks})})
    agent = wrapped("--config", base / "hooks.toml")
    assert '"echo plain"' in agent.call("echo fancy") and agent.call("echo plain") == "plain\n"
    agent.before("write", "Write", file_path="a", content="")
    agent.run("echo 1 > a")
    agent.after("write")
    assert (ws / "a").read_text() == "1\ntidy\n" and steps(ws) == [("Write a", ["a"])]


@pytest.mark.parametrize("backend", ["native", "landlock"])
def test_in_the_plan_mode_the_kernel_refuses_changes(wrapped, ws, outside, backend):
    need_backend(backend)
    write_files(ws, {"a": "1\n"})
    agent = wrapped("--mode", "plan", "--sandbox", backend, "--allow", f"write({outside}/**)")
    assert agent.call("cat a") == "1\n" and "plan mode" in agent.before("id", "Write", file_path="b")
    for command in ("echo 2 > a", "echo > b", "rm a", f"echo > {outside}/b"):
        assert agent.run(command)[0], command
    assert agent.run("echo > ~/own")[0] == 0 and os.listdir(ws) == ["a"]


def test_in_the_plan_mode_its_tools_can_write_in_its_own_home(wrapped, ws):
    need_backend()
    agent = wrapped("--mode", "plan", "--deny", "write(/tmp/closed)")
    home = agent.run(f"ln -s {ws} ~/link; echo -n ~")[1]
    assert agent.before("1", "Write", file_path=f"{home}/.claude/plans/plan.md") is None
    assert "plan mode" in agent.before("2", "Write", file_path=f"{home}/link/a")
    assert agent.before("3", "Write", file_path="/tmp/closed")


def test_a_hook_that_fails_denies(wrapped):
    agent = wrapped()
    for command, given in [(HOOK, "{"), (HOOK, "[]"), (f"HANDRAIL_HOOK=/absent; {HOOK}", "{}")]:
        code, answer, errors = agent.run(command, given)
        assert (code, answer) == (2, "") and "Denied." in errors
    stranger = (
        "read port _ < ${HANDRAIL_HOOK}s.door; exec 3<> /dev/tcp/127.0.0.1/$port; printf 'guess\\0' >&3"
    )
    assert agent.run(f"{stranger}; cat <&3")[:2] == [0, ""]


def test_an_agent_that_works_without_its_hooks_is_stopped_for_deny_rules(wrapped):
    agent = wrapped("--deny", "bash(touch *)")
    agent.run("echo > a")
    assert agent.process.wait(30) == 126
    said = agent.end()
    assert "not in force" in said and "bash(touch *)" in said and "handrail undo" in said


def test_without_such_rules_it_goes_on(wrapped):
    agent = wrapped("--deny", "read(private/**)")
    agent.run("echo > a")
    assert "not in force" in agent.end() and agent.process.returncode == 0


def test_a_models_call_is_withheld_until_a_hook_answers_and_then_has_to_be_announced(wrapped):
    need("curl")
    with Site(lambda request: (200, {}, b'{"type": "tool_use", "name": "Bash"}')) as model:
        for has_started in (False, True):
            agent = wrapped("--deny", "bash(touch *)", ANTHROPIC_BASE_URL=model.url)
            if has_started:
                agent.tell("SessionStart")
            assert ("Bash" in agent.run(f"curl -s {model.url}")[1]) == has_started
            if has_started:
                agent.run("echo > a")
            assert agent.process.wait(30) == 126
