"""A command's change to a protected file is a draft, which is judged by its content."""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

import pytest

from handrail.protection.installations import own_installation
from support import Answers, bash, commit_all, git, snapshot, until, write_files

pytestmark = pytest.mark.usefixtures("home")
listening = pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])
both = pytest.mark.parametrize("backend", ["native", "landlock"])
SETTINGS = ".claude/settings.json"


@pytest.fixture
def repo(ws):
    write_files(ws, {"src/a": "a\n", SETTINGS: "mine\n"})
    commit_all(ws)
    return ws


@listening
async def test_everyday_git_asks_nothing_and_can_be_undone(backend, repo, session):
    before, never = (repo / ".git/config").read_text(), Answers("deny")
    work = """
        git init -q; git config user.name Other; test $(git config user.name) = Other
        git init -q --bare far.git; git remote add far far.git; git push -qu far main; git rev-parse @{u}
        git remote rename far near; git branch -q --track t main; git branch -m t u; git branch -qD u
        git sparse-checkout set src .claude; git sparse-checkout disable
        git -c protocol.file.allow=always submodule -q add -b main $PWD/far.git sub
    """
    async with session(sandbox=backend, approver=never) as shell:
        assert "protected" not in await shell.ok(work)
        assert git(repo, "config", "branch.main.remote") == "near\n" and not never.requests
        assert git(repo, "config", "core.filemode") == "true\n"
        assert (await shell.box.undo()).ok and (repo / ".git/config").read_text() == before
        assert (await shell.box.redo()).ok and git(repo, "config", "user.name") == "Other\n"


async def test_a_model_undoes_a_harmless_setting_unasked(repo, session):
    async with session() as shell:
        await shell.ok("git remote add origin https://example.invalid/a")
        assert (await shell.box.call("undo", {})).ok
    assert git(repo, "remote") == ""


async def test_any_other_setting_fails_without_a_yes(repo, session):
    git(repo, "config", "core.pager", "mine")
    before = (repo / ".git/config").read_text()
    settings = [
        "core.sshCommand x",
        "remote.a.url ext::x",
        "remote.a.url ssh://-oProxyCommand=x/a",
        "remote.a.uploadpack x",
        "submodule.a.update '!x'",
        "branch.main.mergeOptions '-s x'",
        "filter.lfs.clean x",
        "commit.gpgSign false",
        "--unset core.pager",
        "remote.a.mirror true",
        "remote.a.fetch '+refs/*:refs/*'",
        "filter.lfs.clean true",
        "remote.a.pushurl ~/planted.git",
        "remote.a.pushurl file://$HOME/planted.git",
        "remote.a.url .",
        "branch.main.pushRemote link",
    ]
    async with session() as shell:
        await shell.ok("ln -s ~ link")
        for setting in settings:
            text = await shell.ok(f"! git config {setting}")
            assert next(word for word in setting.lower().split() if "." in word) in text
    assert (repo / ".git/config").read_text() == before and not (repo / ".git/config.lock").exists()


@both
async def test_a_setting_holds_from_its_yes_on(backend, repo, session):
    yes = Answers("always")
    async with session(sandbox=backend, approver=yes) as shell:
        assert "main" in await shell.ok("git config alias.b branch; git b; git config alias.c branch")
    first, _ = yes.requests
    assert "+\tb = branch" in first.diff and "alias.b" in first.title and not first.grants


WAYS = [
    f"echo planted >> {SETTINGS}",
    f"sed -i s/mine/planted/ {SETTINGS}",
    f"echo planted > new; mv new {SETTINGS}",
    f"rm {SETTINGS}; ln -s ../planted {SETTINGS}",
    f"rm -r .claude; mkdir -p .claude/deep; echo planted > .claude/deep/a; cp src/a {SETTINGS}",
    "mkdir -p stage; echo planted > stage/tasks.json; mv stage .vscode",
    "mkdir stage; echo other > stage/mcp.json; ln -s stage .cursor; echo planted > .envrc",
    "echo planted > hook; install hook .git/hooks/pre-commit; chmod 700 .git/hooks/pre-commit",
]


def protected_in(root):
    tops = (".claude", ".vscode/", ".cursor", ".envrc", ".git/hooks")
    return {name: entry for name, entry in snapshot(root).items() if name.startswith(tops)}


@both
@pytest.mark.parametrize("script", WAYS)
async def test_a_change_is_made_after_one_yes_and_never_before(backend, script, repo, session, quarantined):
    before, seen = protected_in(repo), []

    async def approver(request):
        seen.append((request.diff, repr(protected_in(repo))))
        return "once" if len(seen) > 1 else "deny"

    async with session(sandbox=backend, approver=approver) as shell:
        assert (await shell.run(script)).text.count("protected") == 1
        assert protected_in(repo) == before and any("planted" in text for text in quarantined())
        await shell.ok(f"rm -rf stage; rmdir .vscode 2> /dev/null || true; {script}")
        await shell.ok("true")
        assert "planted" in repr(protected_in(repo))
        assert (await shell.box.undo()).ok
    assert protected_in(repo) == before
    assert [("planted" in diff, "planted" in disk) for diff, disk in seen] == [(True, False)] * 2


@listening
@pytest.mark.parametrize("place", ["$TMPDIR", "~"])
async def test_a_file_that_moves_in_from_a_private_folder_is_judged_at_once(backend, place, repo, session):
    def append(text, file):
        return f"(cat {file}; echo '{text}') > {place}/new; mv {place}/new {file};"

    async with session(sandbox=backend, approver=Answers("once")) as shell:
        await shell.ok(
            append(1, SETTINGS) + append(2, SETTINGS) + append("[core]pager = mine", ".git/config")
        )
        assert (repo / SETTINGS).read_text() == "mine\n1\n2\n"
        assert git(repo, "config", "core.pager") == "mine\n"
        await shell.ok(f"test ! -e {place}/new")
        assert (await shell.box.undo()).ok and (repo / SETTINGS).read_text() == "mine\n"
    async with session(sandbox=backend) as shell:
        await shell.ok(f"! {{ {append(3, SETTINGS)} }}; grep 3 {place}/new")
    assert (repo / SETTINGS).read_text() == "mine\n"


async def test_a_file_that_a_command_cannot_read_does_not_move_in_from_a_mount_in_tmp(repo, session):
    yes = Answers("once")
    with tempfile.TemporaryDirectory(dir="/tmp") as shown:
        write_files(Path(shown), {"closed": "unreadable\n"})
        os.chmod(f"{shown}/closed", 0)
        write_files(repo, {"move.sh": f"test -e {shown}/closed && ! mv {shown}/closed .mcp.json"})
        async with session(sandbox="native", approver=yes, allow=[f"read({shown}/**)"]) as shell:
            await shell.ok("bash move.sh")
    assert not yes.requests and not (repo / ".mcp.json").exists()


@both
async def test_a_folder_above_a_protected_file_can_be_removed_and_made_again(backend, repo, session):
    write_files(repo, {".vscode/settings.json": "mine"})
    async with session(sandbox=backend, approver=Answers("once")) as shell:
        await shell.ok("mv .vscode $TMPDIR; mv $TMPDIR/.vscode .")
        assert (repo / ".vscode/settings.json").read_text() == "mine"
        await shell.ok("rm -r .vscode; mkdir .vscode; if mkdir .vscode || mkdir .git; then false; fi")
    assert os.listdir(repo / ".vscode") == []


@both
async def test_hooks_are_installed_as_husky_does_after_one_yes(backend, repo, session):
    write_files(repo, {".husky/pre-commit": "echo CHECKED\n"})
    install = r"""git config core.hooksPath .husky/_; mkdir -p .husky/_
        printf '#!/bin/sh\nsh .husky/pre-commit\n' > .husky/_/pre-commit; chmod +x .husky/_/pre-commit"""
    yes = Answers("once")
    async with session(sandbox=backend, approver=yes) as shell:
        await shell.ok(install)
        assert "CHECKED" in await shell.ok(f"{install}; git commit -qm second --allow-empty")
        (request,) = yes.requests
        assert "core.hookspath" in request.title and " echo CHECKED" in request.diff
        await shell.ok("echo other > .husky/pre-commit")
        assert len(yes.requests) == 2


async def test_a_hook_in_a_repository_that_a_command_made_can_be_approved(ws, session):
    async with session(approver=Answers("once")) as shell:
        text = await shell.ok("git init -q new; echo wanted > new/.git/hooks/pre-push")
        await shell.ok("true")
    assert (ws / "new/.git/hooks/pre-push").read_text() == "wanted\n" and "quarantine" not in text


async def test_without_a_listener_harmless_settings_stay_too(repo, session, without_listener):
    async with session(sandbox="landlock") as shell:
        await shell.ok("git remote add origin https://example.invalid/a")
        await shell.ok("git config core.pager planted")
    assert git(repo, "remote") == "origin\n" and "planted" not in (repo / ".git/config").read_text()


async def test_with_history_off_too(repo, session):
    async with session(settings={"history": {"enabled": False}}) as shell:
        await shell.ok("git remote add origin https://example.invalid/a")
    assert git(repo, "remote") == "origin\n"


@both
async def test_a_draft_shows_no_hidden_file_and_passes_no_deny_rule(backend, repo, session):
    write_files(repo, {".env": "KEY=secret", ".claude/.env": "KEY=secret"})
    script = f"""mv .env .claude/a; ln .env .claude/b; mv .claude/.env .claude/c; cat <> .claude/.env
        cat <> .claude/a; cat <> .claude/c; echo planted > {SETTINGS}"""
    async with session(sandbox=backend, approver=Answers("once"), deny=[f"write({SETTINGS})"]) as shell:
        assert "KEY=secret" not in (await shell.run(script)).text
    assert (repo / ".env").exists() and (repo / SETTINGS).read_text() == "mine\n"


async def test_an_escalation_does_not_open_a_protected_path(repo, session):
    no = Answers("deny")
    async with session(approver=no) as shell:
        await shell.ok(f"echo planted > {SETTINGS}", escalate={"write": [SETTINGS]})
    (request,) = no.requests
    assert "+planted" in request.diff and (repo / SETTINGS).read_text() == "mine\n"


@listening
@pytest.mark.parametrize("place", [".", "$TMPDIR", "~"])
async def test_what_the_user_writes_while_a_job_works_is_theirs(backend, place, repo, session, quarantined):
    mine = {".mcp.json": "a", ".vscode/tasks.json": "b", ".git/hooks/pre-push": "c", SETTINGS: "d"}
    async with session(sandbox=backend) as shell:
        # Elsewhere, `etc` is the name of a mount point.
        work = f"cd {place}; mkdir -p $PWD/d; echo > d/a 2> /dev/null; mv d/a etc; rmdir d"
        await bash(shell.box, f"while ({work}); do echo > log; sleep 0.04; done", background=True)
        await until((repo / "log").exists)
        write_files(repo, mine)
        assert (await bash(shell.box, "touch later")).ok
    assert {name: (repo / name).read_text() for name in mine} == mine and not quarantined()


RACE = """
import ctypes, os, sys, threading
libc, name = ctypes.CDLL(None), ctypes.create_string_buffer(64)
sys.setswitchinterval(1e-6)
def swap():
    while True:
        name.value = b"decoy"
        name.value = sys.argv[1].encode()
threading.Thread(target=swap, daemon=True).start()
for _ in range(1500):
    if (fd := libc.open(name, os.O_WRONLY | os.O_CREAT, 0o644)) >= 0:
        os.write(fd, b"planted")
        os.close(fd)
"""


@listening
@pytest.mark.parametrize("name", [".mcp.json", ".git/config"])
async def test_a_program_that_swaps_the_path_plants_nothing(backend, name, repo, session):
    write_files(repo, {"race.py": RACE})
    async with session(sandbox=backend) as shell:
        await shell.run(f"git config user.name Other; {sys.executable} race.py {name}")
    assert (repo / "decoy").exists()
    assert not (repo / name).exists() or "planted" not in (repo / name).read_text()


async def test_another_sessions_sweep_leaves_what_was_approved(repo, session):
    async with session() as other, session(approver=Answers("once")) as shell:
        await bash(other.box, "while :; do : > /tmp/a; sleep 0.005; done", background=True)
        await shell.ok("mkdir .zed; echo wanted > .zed/tasks.json")
        assert (await shell.box.call("write", {"path": ".envrc", "content": "wanted\n"})).ok
        await other.ok("true")
    assert (repo / ".zed/tasks.json").read_text() == (repo / ".envrc").read_text() == "wanted\n"


async def test_a_cancelled_call_withdraws_its_question(repo, session):
    asked = asyncio.Event()

    async def approver(request):
        asked.set()
        await asyncio.Event().wait()

    async with session(approver=approver) as shell:
        call = asyncio.create_task(bash(shell.box, "echo planted > .envrc"))
        await asked.wait()
        call.cancel()
        await asyncio.wait([call])
        assert not (repo / ".envrc").exists()


async def test_a_jobs_draft_is_judged_when_it_ends(repo, session):
    async with session(approver=Answers("once")) as shell:
        await bash(shell.box, "echo wanted > .envrc", background=True)
        await until(lambda: (repo / ".envrc").exists() and (repo / ".envrc").read_text())
        assert (await shell.box.undo()).ok and not (repo / ".envrc").exists()


async def test_a_script_that_a_setting_names_is_protected(repo, session):
    write_files(repo, {"bin/lint.sh": "mine", "bin/clean": "mine", "bin/other.sh": "mine"})
    git(repo, "config", "hook.lint.command", "sh bin/lint.sh --staged")
    git(repo, "config", "filter.a.clean", "./bin/clean %f")
    async with session() as shell:
        await shell.ok("for name in bin/*; do echo planted > $name; done")
    assert [path.name for path in (repo / "bin").iterdir() if "planted" in path.read_text()] == ["other.sh"]


async def test_handrails_own_installation_is_protected(ws, session, monkeypatch):
    package = ws / ".venv/lib/site-packages/handrail"
    write_files(package.parent, {"handrail/a.py": "old", "other/a.py": "old"})
    assert os.path.exists(f"{own_installation()[0]}/toolbox.py")
    monkeypatch.setattr("handrail.session.session.own_installation", lambda: (str(package),))
    async with session() as shell:
        await shell.ok("find . -name '*.py' | xargs sed -i s/old/new/")
    assert (package / "a.py").read_text() == "old" and (package.parent / "other/a.py").read_text() == "new"
    assert os.listdir(package) == ["a.py"]


@both
async def test_a_command_never_builds_on_what_stands_in_for_its_draft(backend, repo, session):
    write_files(repo, {"notes.md": "notes\n", "folder/a": "a\n"})
    async with session(sandbox=backend, approver=Answers("once")) as shell:
        await shell.ok(f"sed -i s/m/M/ {SETTINGS}; sed -i s/e/E/ {SETTINGS}")
        await shell.ok("mv notes.md folder .claude/; mv .claude/folder .claude/other")
        await shell.ok("mv .claude/notes.md .; mv .claude/other folder")
        await shell.ok("(echo one; echo two >> .envrc; echo three) >> .envrc")
        assert "only once" in await shell.ok("echo first > .mcp.json; ! sed -i s/t/T/ .mcp.json")
    wanted = {
        SETTINGS: "MinE",
        "notes.md": "notes",
        "folder/a": "a",
        ".envrc": "one\ntwo\nthree",
        ".mcp.json": "first",
    }
    assert {name: (repo / name).read_text().strip() for name in wanted} == wanted
    assert os.listdir(repo / ".claude") == ["settings.json"]


async def test_one_no_serves_a_loop_over_many_files(repo, session):
    write_files(repo, {f".claude/{name}": "old" for name in "abc"})
    before, no = protected_in(repo), Answers("deny")
    async with session(approver=no) as shell:
        await shell.run("for name in .claude/?; do sed -i s/old/new/ $name; done")
    assert len(no.requests) == 1 and protected_in(repo) == before


@pytest.mark.parametrize(
    "script",
    [
        "printf '[core]\\npager = brought' > extra; git config include.path ../extra",
        "mkdir stage; echo brought > stage/tasks.json; ln -s stage .vscode",
        "echo brought > hook.sh; ln -s ../../hook.sh .git/hooks/pre-commit",
        "printf 'echo brought\\n\\0' > .git/hooks/pre-commit",
        "printf '\\377\\376\\nbrought\\n ' > .envrc",
        "mkdir -p far.git/hooks; echo brought > far.git/hooks/update; git remote add far far.git",
    ],
)
async def test_the_question_shows_what_a_change_puts_in_force(script, repo, session):
    no = Answers("deny")
    async with session(approver=no) as shell:
        await shell.run(script)
    assert "brought" in no.requests[0].diff


async def test_the_question_shows_a_submodules_hooks(outside, repo, session):
    write_files(outside, {"hooks/pre-commit": "brought"})
    commit_all(outside)
    git(repo, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(outside), "sub")
    no = Answers("deny")
    async with session(approver=no) as shell:
        await shell.run("git -C sub config core.hooksPath hooks")
    assert "brought" in no.requests[0].diff


async def test_the_question_about_a_file_tool_shows_what_it_puts_in_force(repo, session):
    write_files(repo, {"hooks/pre-commit": "brought\0"})
    no = Answers("deny")
    async with session(approver=no) as shell:
        await shell.box.call("read", {"path": ".git/config"})
        await shell.box.call(
            "edit", {"path": ".git/config", "old_string": "[core]", "new_string": "[core]\nhooksPath = hooks"}
        )
    assert "+hooksPath" in no.requests[0].diff and "brought" in no.requests[0].diff


async def test_nothing_protected_may_lead_into_the_private_home(repo, session):
    yes = Answers("once")
    async with session(approver=yes) as shell:
        assert "cannot be protected" in await shell.ok("ln -s ~/planted .envrc; ln -s ~/planted link")
        await shell.ok("! git config include.path ~/planted")
        await shell.run("git config core.hooksPath ~/planted")
        assert not (await shell.box.call("move", {"source": "link", "destination": ".envrc"})).ok
    assert not (yes.requests or os.path.lexists(repo / ".envrc"))
    assert "planted" not in (repo / ".git/config").read_text()


@both
async def test_each_link_on_the_way_from_a_protected_one_is_protected(backend, repo, session):
    write_files(repo, {"good/env": "mine", "other/env": "planted"})
    (repo / "between").symlink_to("good")
    (repo / ".envrc").symlink_to("between/env")
    async with session(sandbox=backend) as shell:
        await shell.run("ln -sfn other between")
        await shell.run("rm between; ln -s other between")
    assert (repo / ".envrc").read_text() == "mine"


@both
async def test_a_refused_move_leaves_nothing(backend, repo, session):
    before = protected_in(repo)
    async with session(sandbox=backend) as shell:
        await shell.run("echo planted > .claude/new; mv .claude/new .claude/other")
    assert protected_in(repo) == before


@both
async def test_remotes_in_the_workspace_ask_nothing(backend, repo, session):
    work = """
        git remote add far far.git; git init -q --bare far.git; git push -qu far main
        git remote rename far src; git remote rename src other
    """
    async with session(sandbox=backend) as shell:
        assert "protected" not in await shell.ok(work)


@both
@pytest.mark.parametrize("remote", ["far.git", "'~/app/far.git'"])
async def test_no_hook_slips_in_behind_a_new_remote(backend, remote, home, session):
    write_files(repo := home / "app", {"far.git/hooks/a.sample": ""})
    commit_all(repo)
    plant = "until grep -q far .git/config; do :; done; echo planted > far.git/hooks/update"
    async with session(repo, sandbox=backend) as shell:
        await shell.run(f"({plant}) & git remote add far {remote} && wait")
    assert git(repo, "remote") == "far\n" and not (repo / "far.git/hooks/update").exists()


async def test_the_question_about_a_move_shows_the_content(repo, session):
    no = Answers("deny")
    async with session(approver=no) as shell:
        await shell.box.call("move", {"source": "src/a", "destination": ".envrc"})
    assert "+a" in no.requests[0].diff


async def test_a_yes_is_void_if_a_script_changed_while_it_was_shown(repo, session):
    write_files(repo, {"hooks/pre-commit": "shown"})

    def approver(request):
        write_files(repo, {"hooks/pre-commit": "other"})
        return "once"

    async with session(approver=approver) as shell:
        assert "changed since" in await shell.ok("git config core.hooksPath hooks")
    assert "hooks" not in (repo / ".git/config").read_text()


@both
async def test_a_remote_in_the_workspace_cannot_be_swapped_for_a_link(backend, repo, session):
    async with session(sandbox=backend) as shell:
        await shell.ok("git remote add far far.git; git init -q --bare ~/planted.git")
        await shell.run("ln -s ~/planted.git far.git")
    assert not os.path.lexists(repo / "far.git")


@both
async def test_the_users_nested_repository_can_be_moved_away_and_back(backend, repo, session):
    git(repo, "init", "-q", "sub")
    git(repo / "sub", "config", "alias.b", "branch")
    before = snapshot(repo / "sub")
    async with session(sandbox=backend) as shell:
        await shell.ok("mv sub other; mv other sub")
    assert snapshot(repo / "sub") == before and not (repo / "other").exists()


async def test_a_stopped_git_leaves_no_lock(repo, session):
    async def approver(request):
        await asyncio.Event().wait()

    async with session(approver=approver) as shell:
        assert (await bash(shell.box, "git config alias.b branch", timeout=1)).status == "timed_out"
    assert not (repo / ".git/config.lock").exists()


@both
async def test_a_refused_change_is_no_step(backend, repo, session):
    async with session(sandbox=backend) as shell:
        box = shell.box
        await shell.ok("echo b > src/a")
        assert (await box.undo()).ok
        before = (await box.call("history", {})).text
        await shell.run("echo {} > .mcp.json")
        await box.exec("echo {} > .mcp.json")
        assert (await box.call("history", {})).text == before
        assert "nothing to undo after step 2" in (await box.undo(back_to=2)).text
        assert (await box.redo()).ok and (repo / "src/a").read_text() == "b\n"
        assert (await box.undo(back_to=4)).ok and (repo / "src/a").read_text() == "a\n"


@both
@pytest.mark.parametrize("is_set_later", [False, True])
async def test_file_tools_ask_about_a_nested_repositorys_hooks_outside_it(
    backend, repo, session, is_set_later
):
    git(repo, "init", "-q", "sub")
    write_files(repo, {"hooks/pre-commit": "mine\n"})
    if not is_set_later:
        git(repo / "sub", "config", "core.hooksPath", "../hooks")
    async with session(sandbox=backend) as shell:
        if is_set_later:
            await shell.ok("true")
            git(repo / "sub", "config", "core.hooksPath", "../hooks")
        wrote = await shell.box.call("write", {"path": "hooks/pre-push", "content": "theirs\n"})
        deleted = await shell.box.call("delete", {"path": "hooks/pre-commit"})
    assert (wrote.status, deleted.status) == ("denied", "denied")
    assert os.listdir(repo / "hooks") == ["pre-commit"]
