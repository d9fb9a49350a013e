"""A result says which paths the sandbox closed, and how to open them."""

import re

import pytest

from support import Answers, commit_all, give_away, write_files

pytestmark = pytest.mark.usefixtures("home")


@pytest.mark.parametrize(
    "script, rule",
    [
        ("echo x > {outside}/new", "write({outside}/**)"),
        ("echo x >> {outside}/private.txt", "write({outside}/**)"),
        ("mkdir -p {outside}/a/b", "write({outside}"),
        ("python3 -c \"open('{outside}/new', 'w')\"", "write({outside}/**)"),
        ("cat {outside}/private.txt", "read({outside}/private.txt)"),
        ("cat ../outside/private.txt", "read({outside}/private.txt)"),
        ("cat '{outside}/two words'", "read({outside}/two words)"),
        ("cat < {outside}/private.txt", "read({outside}/private.txt)"),
        ("ls {outside}", "read({outside}/**)"),
        ("cat app/.netrc", "read(app/.netrc)"),
        ("source app/.netrc", "read(app/.netrc)"),
    ],
)
async def test_the_rule_that_is_named_lets_the_command_through(script, rule, ws, outside, session):
    write_files(ws, {"app/.netrc": "password=hunter22"})
    write_files(outside, {"two words": "text"})
    script = script.format(outside=outside)
    async with session() as shell:
        text = (await shell.run(script)).text
    assert rule.format(outside=outside) in text
    async with session(allow=re.findall(r"add the rule (\w+\([^)]*\))", text)) as shell:
        await shell.ok(script)


@pytest.mark.parametrize(
    "script",
    [
        "cat missing.txt /no/such/place /usr/no-such-file {outside}/missing",
        "touch mine; chmod 0 mine; cat mine",
        "echo 'error: Permission denied'; echo 'see: {outside}/private.txt'",
        "/usr/bin/env no-such-program",
    ],
)
async def test_other_failures_are_not_blamed_on_the_sandbox(script, outside, session):
    async with session() as shell:
        assert "sandbox" not in (await shell.run(script.format(outside=outside))).text


async def test_a_deny_rule_is_named_and_no_allow_rule_offered(ws, session):
    write_files(ws, {"secrets/key": "k", "frozen/a": "a"})
    async with session(deny=["read(secrets/**)", "write(frozen/**)"]) as shell:
        text = (await shell.run("cat secrets/key; touch frozen/a")).text
    assert "read(secrets/**)" in text and "write(frozen/**)" in text and "add the rule" not in text


async def test_the_read_only_sandbox_is_named(ws, session):
    write_files(ws, {"job.sh": "echo x > new.txt"})
    async with session(mode="plan") as shell:
        assert "read-only sandbox" in (await shell.box.call("bash", {"command": "bash job.sh"})).text


async def test_the_private_home_is_named_when_the_user_has_the_file(home, session):
    write_files(home, {"notes.txt": "mine"})
    async with session() as shell:
        text = (await shell.run("cat ~/notes.txt")).text
    assert "private home" in text and f"{home}/notes.txt" in text


@pytest.mark.parametrize(
    "command, told",
    [
        ("git config core.pager x", ".git/config (core.pager) is protected"),
        ("mkfifo .git/hooks/pre-push", "refused this change to .git/hooks,"),
        ("rm -rf .git", "use the delete tool"),
        ("kill -0 1", "job_kill"),
    ],
)
async def test_one_cause_is_told_once_and_by_its_name(command, told, base, session):
    (root := base / "two words").mkdir()
    commit_all(root)
    async with session(root) as shell:
        result = await shell.run(command)
    assert result.text.count(told) == 1


async def test_root_is_told_of_another_users_folder(ws, session):
    (ws / "theirs").mkdir()
    async with session() as shell:
        give_away(ws / "theirs")
        assert "belongs to user 54321" in (await shell.run("touch theirs/a")).text


async def test_an_opened_folder_that_cannot_be_removed_is_explained(outside, session):
    async with session(approver=Answers("once")) as shell:
        text = (await shell.run(f"rm -r {outside}", escalate={"write": [str(outside)]})).text
    assert "use the delete tool" in text
