"""Masks cover what the policy closes, and follow the host and the rules."""

import asyncio
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support import Answers, bash, commit_all, git, processes_with, until, write_files

pytestmark = pytest.mark.usefixtures("home")


async def test_the_policy_and_the_sandbox_agree(base, ws, home, outside, session):
    names = [
        "a.txt", ".env", ".env.example", "deep/er/.env.local", "secrets/key", "notes/private.md",
        "notes/open.md", "frozen/a", "asked.txt", ".mcp.json", ".claude/settings.json", ".handrail/notes",
        "x/.ssh/id", "b.pem",
    ]  # fmt: skip
    beyond = [
        "outside/private.txt",
        "shown/a",
        "shown/.env",
        "shown/b.key",
        "open/a",
        "home/notes",
        "config/handrail/a",
    ]
    commit_all(ws)
    write_files(ws, dict.fromkeys(names, "{}"))
    write_files(base, dict.fromkeys(beyond, "{}"))
    (ws / "nested/inner").mkdir(parents=True)
    git(ws / "nested/inner", "init", "-q")
    names += [".git/config", ".git/description", ".git/hooks/pre-push.sample", "nested/inner/.git/config"]
    paths = [str(ws / name) for name in names] + [str(base / name) for name in beyond]
    rules = {
        "allow": [f"read({base}/shown/**)", f"write({base}/open/**)"],
        "ask": ["write(asked.txt)", "read(notes/private.md)"],
        "deny": ["read(secrets/**)", "write(frozen/**)", "read(*.pem)", f"read({base}/shown/*.key)"],
    }
    async with session(mode="accept_edits", **rules) as shell:
        probe = '[ "$(< $p)" ] && echo "read $p"; echo x >> $p'
        text = (await shell.run(f"for p in {' '.join(paths)}; do {probe}; done 2> /dev/null; true")).text
        changed = {f"write {path}" for path in paths if Path(path).read_text().endswith("x\n")}
        calls = {"read": lambda p: {"path": p}, "write": lambda p: {"path": p, "content": "x"}}
        allowed = set()
        for path in paths:
            for tool, arguments in calls.items():
                await shell.box.call("read", {"path": path})
                if (await shell.box.check(tool, arguments(path))).verdict == "allow":
                    allowed.add(f"{tool} {path}")
    assert {line for line in text.splitlines() if line.startswith("read /")} | changed == allowed
    assert 10 < len(allowed) < len(paths)


async def test_links_to_a_hidden_file_are_hidden_too(ws, session):
    write_files(ws, {"real/settings": "secret-1", "app/.env": "secret-2"})
    (ws / ".env").symlink_to("real/settings")
    os.link(ws / "app/.env", ws / "early")
    async with session() as shell:
        await shell.ok("true")
        os.link(ws / "app/.env", ws / "late")
        text = (await shell.run("cat .env real/settings early late; ln app/.env mine; cat mine")).text
    assert "secret-" not in text and text.count("Permission denied") >= 2


async def test_a_mask_moves_with_its_folder_or_holds_it_in_place(ws, session):
    write_files(ws, {"app/.env": "A=1\nsecret-1", "conf/prod/key": "secret-2"})
    async with session(deny=["read(conf/prod/key)"]) as shell:
        await shell.ok("mv app moved; chmod 0 moved; ! mv conf other && ! mv conf/prod conf/other")
        text = (await shell.run("chmod 700 moved; cat moved/.env conf/*/key")).text
    assert "secret-" not in text and "A=1" in text and "key: Permission denied" in text


async def test_a_running_job_loses_sight_of_a_new_secret(ws, session):
    async with session() as shell:
        script = "touch started; until grep -q KEY=standin new/.env; do sleep 0.02; done; touch masked"
        await shell.run(script, background=True)
        await until((ws / "started").exists)
        write_files(ws, {"new/.env": "KEY=a-made-up-secret"})
        await until((ws / "masked").exists)


async def test_a_change_of_mode_takes_no_mask_off_under_a_job(ws, session, nap):
    write_files(ws, {"dev.pem": "-----BEGIN PRIVATE KEY-----\n"})
    async with session() as shell:
        await shell.run(nap, background=True)
        write_files(ws, {"dev.pem": "no key now"})
        await shell.ok("! cat dev.pem")
        shell.box.mode = "accept_edits"
        assert "Permission denied" in (await shell.run("cat dev.pem")).text


async def test_a_secret_added_to_an_allowed_folder_is_hidden(outside, session):
    async with session(allow=[f"read({outside}/**)"]) as shell:
        await shell.ok(f"cat {outside}/private.txt")
        write_files(outside, {"later/.env": "KEY=secret"})
        assert "KEY=secret" not in (await shell.run(f"cat {outside}/later/.env")).text


async def test_rules_hold_inside_an_escalation(outside, session):
    write_files(outside, {"app/.env": "KEY=secret"})
    async with session(mode="accept_edits", approver=Answers("once")) as shell:
        result = await shell.run(f"cd {outside}; cat private.txt app/.env", escalate={"read": [str(outside)]})
    assert "not for the agent" in result.text and "KEY=secret" not in result.text


@pytest.mark.parametrize("with_job", [False, True])
async def test_grants_and_refusals_reach_the_running_sandbox(with_job, ws, outside, session):
    write_files(ws, {".env": "KEY=granted"})
    async with session(mode="accept_edits", approver=Answers("session")) as shell:
        job = await bash(shell.box, "sleep 100", background=True) if with_job else None
        look = f"cat .env {outside}/private.txt"
        assert "granted" not in (await shell.run(look)).text
        for path in (".env", f"{outside}/private.txt"):
            await shell.box.call("read", {"path": path})
        text = await shell.ok(look)
        assert "granted" in text and "not for the agent" in text
        if job:
            assert "job" in (await shell.box.call("job_output", {"job": job.data["job"]})).data


async def test_a_killed_supervisor_is_replaced(ws, session):
    def parent(pid):
        with open(f"/proc/{pid}/stat") as stat:
            return int(stat.read().rpartition(")")[2].split()[1])

    write_files(ws, {".env": "KEY=secret"})
    marker = f"100.{os.getpid()}"
    async with session() as shell:
        await shell.ok("touch /tmp/kept")
        await shell.run(f"exec sleep {marker}", background=True)
        await until(lambda: processes_with(marker))
        ours = processes_with(marker)[0]
        while parent(parent(ours)) != os.getpid():
            ours = parent(ours)
        os.kill(ours, signal.SIGKILL)
        await until(lambda: not processes_with(marker))
        assert "KEY=secret" not in await shell.ok("test -e /tmp/kept; cat .env")


async def test_an_unsandboxed_command_has_the_real_home_and_keeps_what_it_makes(ws, home, session):
    async with session(approver=Answers("once")) as shell:
        await bash(shell.box, "echo 'echo $HOME; echo {} > .mcp.json' > job.sh")
        result = await bash(shell.box, "bash job.sh", escalate={"unsandboxed": True})
        await shell.ok("true")
    assert str(home) in result.text and (ws / ".mcp.json").exists()


async def test_without_inotify_masks_and_sweeps_still_work(ws, session, monkeypatch):
    monkeypatch.setattr("handrail.files.inotify.is_remote", lambda root: True)
    async with session() as shell:
        await shell.ok("git init -q made")
        write_files(ws, {"later/.env": "KEY=secret", ".mcp.json": "mine"})
        result = await shell.run("cat later/.env; git init -q --bare bare; rm -r made")
    assert "KEY=secret" not in result.text and sorted(os.listdir(ws)) == [".mcp.json", "later"]


async def test_a_job_that_keeps_moving_a_folder_never_finds_it_unmasked(ws, session):
    write_files(ws, {"a/.env": "KEY=committed"})
    commit_all(ws)
    (ws / "a").rename(ws / "decoy")
    write_files(ws, {"a/.env": "KEY=secret"})
    # Once a new secret is closed to the script, the masks have been renewed with the folders as they are.
    script = """
        renewed() { touch at$1; until [ -e new$1/.env ] && ! grep -q new new$1/.env; do sleep 0.01; done; }
        for step in 0 2 4; do
            mv a b; mv decoy a; renewed $step
            mv a decoy; mv b a; cat a/.env; renewed $((step + 1)); cat a/.env
        done
    """
    async with session() as shell:
        running = asyncio.create_task(shell.run(script))
        for step in range(6):
            await until((ws / f"at{step}").exists)
            write_files(ws, {f"new{step}/.env": "new"})
        text = (await running).text
    assert text.count("KEY=") - text.count("KEY=VALUE") == 6 and "KEY=secret" not in text


STEP = "d" * 200


def descend(levels):
    """Bash that enters that many folders, one in the other."""
    return f"for _ in $(seq {levels}); do mkdir -p {STEP} 2> /dev/null; cd {STEP} || exit 0; done"


def on_host(ws, levels, script):
    command = ["bash", "-c", f"set -e; {descend(levels)}; {script}"]
    return subprocess.run(command, cwd=ws, check=True, capture_output=True, text=True).stdout


def levels_for(ws, length):
    """As many as leave a folder's path just within that length."""
    return (length - len(str(ws))) // (len(STEP) + 1)


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
@pytest.mark.parametrize("early", [True, False])
@pytest.mark.parametrize(
    "making",
    [
        "echo secret > .env; ln -s .env probe",
        "ln {ws}/.env probe",
        "echo secret > .env; ln .env {ws}/probe",
        "echo secret > {ws}/probe; ln -s {ws}/probe .env",
    ],
)
async def test_a_hidden_file_is_hidden_however_long_its_path(ws, session, backend, early, making):
    write_files(ws, {".env": "secret", "plain": "open to all"})
    on_host(ws, 25, making.format(ws=ws) if early else "true")
    async with session(sandbox=backend) as shell:
        await shell.ok("true")
        on_host(ws, 25, "true" if early else making.format(ws=ws))
        text = (await shell.run(f"cat plain probe; {descend(25)}; cat probe")).text
    assert "open to all" in text and "secret" not in text


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
@pytest.mark.parametrize("length", [4000, 4001, 4090, 4095, 4096])
async def test_a_hidden_file_is_hidden_at_the_longest_path(ws, session, backend, length):
    levels = levels_for(ws, length - 10)
    last = "e" * (length - len(f"{ws}{f'/{STEP}' * levels}//.env"))
    on_host(ws, levels, f"mkdir {last}; echo secret > {last}/.env")
    async with session(sandbox=backend) as shell:
        text = (await shell.run(f"echo began; {descend(levels)}; cat {last}/.env")).text
    assert "began" in text and "secret" not in text


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
@pytest.mark.parametrize("name", [".git/config", ".git/hooks/pre-commit", "a.lock"])
async def test_a_read_only_file_is_kept_however_long_its_path(ws, session, backend, name):
    on_host(ws, 25, f"mkdir -p .git/hooks; echo '# mine' > {name}")
    async with session(sandbox=backend, deny=["write(*.lock)"]) as shell:
        text = (await shell.run(f"{descend(25)}; cat {name}; echo changed > {name}")).text
    assert "# mine" in text and on_host(ws, 25, f"cat {name}") == "# mine\n"


async def test_a_hook_that_is_planted_at_a_long_path_is_quarantined(ws, session, quarantined):
    async with session() as shell:
        await shell.ok(f"{descend(25)}; mkdir -p .git/hooks; echo planted > .git/hooks/pre-commit")
    assert quarantined() == ["planted\n"] and not on_host(ws, 25, "find . -name pre-commit")


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
async def test_a_secret_stays_hidden_when_its_path_grows_long_and_short_again(ws, session, backend):
    write_files(ws, {"app/.env": "A=1\nsecret"})
    async with session(sandbox=backend) as shell:
        await shell.ok(f"{descend(25)}; mv {ws}/app .")
        assert "secret" not in (await shell.run(f"{descend(25)}; cat app/.env")).text
        on_host(ws, 25, f"mv app {ws}")
        assert await shell.ok("test $(cat app/.env) = A=1")


async def test_opening_the_folder_above_a_long_path_does_not_open_the_secret(ws, session):
    on_host(ws, 25, "echo secret > .env")
    above = f"{ws}{f'/{STEP}' * levels_for(ws, 4000)}"
    async with session() as shell:
        text = (await shell.run(f"echo began; {descend(25)}; cat .env", escalate={"read": [above]})).text
    assert "began" in text and "secret" not in text


@pytest.mark.parametrize("backend", ["native", "bubblewrap"])
async def test_work_goes_on_beside_a_secret_at_a_long_path(ws, session, backend):
    write_files(ws, {"a.txt": "a"})
    commit_all(ws)
    on_host(ws, 25, "echo secret > .env")
    async with session(sandbox=backend) as shell:
        await shell.ok(f"echo b > {STEP}/b.txt; git add -A; git commit -m more")
    assert git(ws, "ls-files").split() == ["a.txt", f"{STEP}/b.txt"]


async def test_a_long_path_that_needs_no_mask_stays_open(ws, session):
    on_host(ws, 25, "echo plain > notes")
    async with session() as shell:
        assert "plain" in await shell.ok(f"{descend(25)}; cat notes; cd {ws}; rm -r {STEP}")
    assert not (ws / STEP).exists()


@pytest.mark.parametrize(
    "change",
    ["sed -i s/old/new/ a/v", "rm a/v; echo secret > a/v", "mkdir b; echo secret > b/v; ln -sfn b to"],
)
async def test_a_hidden_link_stays_closed_when_what_it_leads_to_changes(ws, session, change):
    subprocess.run(
        "mkdir a; echo old secret > a/v; ln -s a to; ln -s to/v .env", shell=True, cwd=ws, check=True
    )
    async with session() as shell:
        await shell.run("true")
        subprocess.run(change, shell=True, cwd=ws, check=True)
        assert await shell.ok('test -z "$(cat .env)"')


@pytest.mark.parametrize("bulk", ["objects", "refs"])
async def test_a_secret_that_was_moved_among_a_repositorys_objects_stays_hidden(ws, session, bulk):
    write_files(ws, {"a/.env": "KEY=hidden\n"})
    async with session() as shell:
        await shell.ok(f"mkdir -p n/.git/{bulk} && mv a n/.git/{bulk}/a")
    async with session() as shell:
        text = (await shell.run("grep -r KEY n")).text
    assert "KEY=" in text and "KEY=hidden" not in text
