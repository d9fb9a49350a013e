"""Undo through the pipeline, and from the command line."""

import json
import os

import pytest

from handrail import Toolbox
from support import Answers, bash, commit_all, git, need_backend, run_cli, snapshot, until, write_files


async def test_tools_and_commands_are_undone_in_turn(ws):
    write_files(ws, {"a": "1\n"})
    before = snapshot(ws)
    async with Toolbox(ws, mode="accept_edits") as box:
        await box.call("write", {"path": "new/b", "content": "2\n"})
        result = await bash(box, "mv a new && echo 3 > c")
        assert result.data["changed"] == ["a", "c", "new/a"] and "new/a" in result.text
        after = snapshot(ws)
        assert (await box.call("undo", {})).ok and (await box.undo()).ok and snapshot(ws) == before
        assert (await box.undo()).status == "failed"
        assert (await box.redo()).ok and (await box.redo()).ok and snapshot(ws) == after


async def test_a_model_may_not_force_and_is_asked_like_any_edit(ws):
    answers = Answers("once")
    async with Toolbox(ws, approver=answers) as box:
        await box.call("write", {"path": "a", "content": "1\n"})
        write_files(ws, {"a": "mine\n"})
        forced = await box.call("undo", {"force": True})
        assert forced.status == "denied" and "Only the user may force an undo." in forced.text
        assert (await box.check("undo", {"force": True})).verdict == "deny"
        assert (ws / "a").read_text() == "mine\n" and len(answers.requests) == 1
        assert (await box.undo(force=True)).ok and not (ws / "a").exists()
        await box.call("write", {"path": "b", "content": "2\n"})
        assert (await box.call("undo", {})).ok and "-2" in answers.requests[-1].diff


async def test_rules_hold_for_undo_and_for_diffs(ws):
    async with Toolbox(ws, mode="accept_edits") as box:
        await bash(box, "printf 'hush%s\\n' 42 > secret; echo plain > open")
    async with Toolbox(ws, mode="accept_edits", deny=["read(secret)"]) as box:
        shown = (await box.call("history", {"step": 1})).text
        assert "+plain" in shown and "hush42" not in shown and "may not be read" in shown
        assert (await box.undo()).status == "denied" and (ws / "open").exists()
    async with Toolbox(ws, mode="plan") as box:
        assert (await box.call("undo", {})).status == "denied"


async def test_an_edit_does_not_reach_a_denied_file_through_a_hard_link(ws):
    write_files(ws, {"locked": "1\n"})
    os.link(ws / "locked", ws / "alias")
    async with Toolbox(ws, mode="accept_edits", deny=["write(locked)"]) as box:
        await box.call("read", {"path": "alias"})
        result = await box.call("write", {"path": "alias", "content": "2\n"})
    assert "guarded" in result.text
    assert [(ws / name).read_text() for name in ("locked", "alias")] == ["1\n", "2\n"]


async def test_git_init_is_undone_although_its_config_is_protected(ws):
    async with Toolbox(ws, mode="accept_edits") as box:
        await bash(box, "git init -q sub")
        await bash(box, "true")
        after = snapshot(ws)
        result = await box.undo()
        assert result.ok and os.listdir(ws) == [], result.text
        assert (await box.redo()).ok and (await bash(box, "true")).ok and snapshot(ws) == after


@pytest.mark.parametrize(
    "command",
    [
        "git worktree add -q tree",
        "git clone -q . copy",
        "rm -rf .git/objects a",
        "git rm -q a && git commit -qm Gone",
    ],
)
async def test_work_on_a_repository_in_the_sandbox_is_undone_and_redone(ws, command):
    def tree():
        return {name: entry for name, entry in snapshot(ws).items() if not name.startswith(".git/objects/")}

    write_files(ws, {"a": "1\n"})
    commit_all(ws)
    async with Toolbox(ws, mode="bypass") as box:
        before = tree()
        assert (await bash(box, command)).ok
        after = tree()
        assert after != before
        for move, expected in ((box.undo, before), (box.redo, after), (box.undo, before)):
            result = await move()
            await bash(box, "true")
            assert result.ok and tree().keys() == expected.keys(), result.text
    assert git(ws, "status", "--short") == ""


async def test_a_jobs_changes_are_a_step_of_their_own(ws):
    async with Toolbox(ws, mode="bypass") as box:
        await bash(box, "until [ -e /tmp/go ]; do sleep 0.01; done; echo 1 > log", background=True)
        await box.call("write", {"path": "/tmp/go", "content": ""})
        await until((ws / "log").exists)
        await bash(box, "echo 1 > a")
        steps = (await box.call("history", {})).data["steps"]
        assert ("job", ["log"]) in [(step["kind"], step["changed"]) for step in steps]


async def test_with_history_off_edits_work_and_undo_says_why_not(ws):
    async with Toolbox(ws, mode="accept_edits", settings={"history": {"enabled": False}}) as box:
        assert (await box.call("write", {"path": "a", "content": "1"})).ok
        assert (await bash(box, "echo 1 > b")).ok
        assert "History is off" in (await box.undo()).text


@pytest.fixture
def two_steps(ws, open_session):
    session = open_session()
    session.sh("echo one > a")
    session.sh("printf 'two\\033[2J\\n' > a; chmod 755 a; ln -s a link")
    session.close()


def test_the_history_command_lists_steps_and_shows_diffs(ws, two_steps):
    assert "echo one > a  [a]" in run_cli("history", cwd=ws).stdout.splitlines()[1]
    shown = run_cli("history", 2, cwd=ws).stdout
    assert "-one\n+two\\x1b[2J\n" in shown and "-> 755" in shown and "link: nothing -> link to a" in shown
    (step,) = json.loads(run_cli("history", "--json", "--diff", "-n", 1, cwd=ws).stdout)
    assert (step["id"], step["changed"], step["undone"]) == (2, ["a", "link"], False) and step["diff"]


def test_the_undo_and_redo_commands(ws, two_steps):
    write_files(ws, {"a": "mine"})
    refused = run_cli("undo", cwd=ws)
    assert refused.returncode == 1 and "--force" in refused.stderr
    assert run_cli("undo", "--to", 0, "--force", cwd=ws).returncode == 0 and os.listdir(ws) == []
    assert json.loads(run_cli("redo", "--json", cwd=ws).stdout)["status"] == "ok"
    assert (ws / "a").read_text() == "mine"


@pytest.mark.parametrize("command", ["history", "undo"])
def test_hooks_stay_in_the_sandbox_for_the_commands_of_the_history(base, ws, outside, two_steps, command):
    need_backend()
    write_files(ws, {"job": f"touch ran {outside}/escaped; true"})
    write_files(base, {"c.toml": '[[hooks]]\nevent = "post_tool"\ncommand = "sh < job"\n'})
    assert run_cli(command, "--config", base / "c.toml", cwd=ws).returncode == 0
    assert (ws / "ran").exists() and not (outside / "escaped").exists()
