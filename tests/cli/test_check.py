"""The policy as a user meets it: through `handrail check` and a real session."""

import json
import socket

from handrail import Toolbox
from support import Answers, bash, commit_all, run_cli, write_files


def test_it_explains_each_part_and_runs_nothing(base, ws):
    write_files(base, {"team.toml": 'rules.deny = ["bash(git push *)"]'})
    done = run_cli("check", "--config", base / "team.toml", "touch a > log; git push \x1b[2K", cwd=ws)
    words = " ".join(done.stdout.split())
    assert done.returncode == 0 and words.startswith("DENY") and "\x1b" not in words
    assert all(
        part in words for part in ("ask run `touch a > log`", "write log", "bash(git push *)", "team.toml")
    )
    assert list(ws.iterdir()) == []


def test_it_judges_any_tool_call(ws):
    arguments = json.dumps({"path": "a", "content": ""})
    write_files(ws, {".handrail/config.toml": 'rules.allow = ["write(a)"]'})
    done = run_cli("check", "--json", "--tool", "write", "-", cwd=ws, stdin=arguments)
    report = json.loads(done.stdout)
    assert "handrail trust" in done.stderr
    assert report["verdict"] == "ask" and "create a" in report["reasons"][0]
    assert "Give a command" in run_cli("check", cwd=ws).stderr


async def test_always_and_never_outlast_the_session(ws):
    async with Toolbox(ws, approver=(answers := Answers("always", "never"))) as box:
        assert [(await bash(box, c)).status for c in ("touch a", "touch b")] == ["ok", "denied"]
    assert answers.requests[0].grants == ("bash(touch a)",)
    async with Toolbox(ws) as box:
        found = [await box.check("bash", {"command": f"touch {name}"}) for name in "abc"]
    assert [decision.verdict for decision in found] == ["allow", "deny", "ask"]


async def test_an_env_file_is_free_only_while_it_equals_its_commit(ws):
    write_files(ws, {".env": "PORT=1\n"})
    commit_all(ws)
    async with Toolbox(ws) as box:
        assert "PORT=1" in (await bash(box, "cat .env")).text
        write_files(ws, {".env": "TOKEN=2\n"})
        assert (await box.call("read", {"path": ".env"})).status == "denied"


async def test_a_yes_opens_a_path_for_one_command(ws, outside):
    write_files(ws, {"job.sh": f"cat {outside}/private.txt"})
    async with Toolbox(ws, mode="accept_edits", approver=Answers("once")) as box:
        assert "not for the agent" in (await bash(box, f"cat {outside}/private.txt")).text
        assert "not for the agent" not in (await bash(box, "bash job.sh")).text


async def test_the_delete_tool_removes_a_repository_after_a_yes(ws):
    commit_all(ws)
    async with Toolbox(ws, mode="bypass", approver=(answers := Answers("once"))) as box:
        result = await box.call("delete", {"path": ".git"})
    assert result.status == "ok" and len(answers.requests) == 1 and not (ws / ".git").exists(), result.text


async def test_a_rule_opens_a_socket_of_the_host(ws, outside):
    path = str(outside / "app.sock")
    write_files(ws, {"call.py": f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})"})
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        for allow, exit_code in (([], 1), ([f"net(unix:{path})"], 0)):
            async with Toolbox(ws, mode="accept_edits", allow=allow) as box:
                assert (await bash(box, "python3 call.py")).data["exit_code"] == exit_code


async def test_an_edit_that_would_fail_for_now_is_still_judged_as_a_change(ws):
    write_files(ws, {"unread": "a"})
    async with Toolbox(ws, sandbox="off") as box:
        write = await box.check("write", {"path": "unread", "content": "b"})
        edit = await box.check("edit", {"path": "unread", "old_string": "a", "new_string": "b"})
    assert write.verdict == edit.verdict == "ask"
