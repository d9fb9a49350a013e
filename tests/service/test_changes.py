"""A kept session gives what a new one would, whatever has happened to the machine since."""

import os
import shutil
import subprocess

import pytest

from handrail.files.state import workspace_state
from support import HANDRAIL, need, need_backend, run_cli, write_files


def with_own_mounts(script, cwd):
    """The output of a script that may mount, and that calls Handrail as `handrail`."""
    need_backend()
    need("unshare")
    start = f"set -e; handrail() {{ {HANDRAIL} \"$@\"; }}; trap 'handrail stop > /dev/null' EXIT\n"
    done = subprocess.run(
        ["unshare", "-rm", "bash", "-c", start + script], cwd=cwd, input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_new_mount_in_the_workspace_is_seen_watched_and_written_to(ws):
    script = """
        mkdir m; handrail exec -- touch first
        mount -t tmpfs none m; echo there > m/f
        handrail exec -c 'cat m/f; echo written > m/g'; cat m/g
        printf 'A=1\\nsecret' > m/.env; handrail exec -- python3 -c 'print(open("m/." + "env").read())'
    """
    assert with_own_mounts(script, ws).split() == ["there", "written", "A=1"]


def test_a_new_mount_outside_is_seen_and_tmp_lasts(ws, outside):
    script = f"""
        run() {{ handrail exec --allow 'read({outside}/**)' -c "$1"; }}
        mkdir {outside}/m; run 'echo kept > /tmp/note'
        mount -t tmpfs none {outside}/m; echo there > {outside}/m/f
        run 'cat {outside}/m/f /tmp/note'
    """
    assert with_own_mounts(script, ws).split() == ["there", "kept"]


def test_a_command_that_fills_the_disk_through_tmp_locks_no_one_out(ws, outside):
    script = f"""
        mkdir -p $XDG_STATE_HOME; mount -t tmpfs -o size=6m none $XDG_STATE_HOME
        handrail exec -c 'head -c 9000000 /dev/zero > /tmp/big' 2>&1 || true
        handrail exec --workspace {outside} -- echo other; handrail exec -c 'ls /tmp; echo same'
    """
    assert with_own_mounts(script, ws).endswith("ends them all.\nother\nsame\n")


def test_a_workspace_whose_disk_is_not_mounted_is_not_gone(ws, outside):
    script = f"""
        mount -t tmpfs none {outside}; mkdir {outside}/a {outside}/b
        for name in a b; do handrail exec --workspace {outside}/$name -- true; done
        rmdir {outside}/a; handrail clean | grep -c '(gone)'
        handrail stop > /dev/null; umount {outside}; handrail clean --yes | tail -1
    """
    assert with_own_mounts(script, ws) == "1\nThere is nothing to remove.\n"


@pytest.mark.parametrize("name", ["history", "home", "audit.db"])
def test_stored_files_that_a_person_removes_are_made_again(ws, name):
    run_cli("exec", "--", "touch", "first", cwd=ws)
    path = f"{workspace_state(str(ws))}/{name}"
    if os.path.isdir(path):
        shutil.rmtree(path)
    else:
        for suffix in ("", "-wal", "-shm"):
            os.unlink(path + suffix)
    assert run_cli("exec", "-c", "touch second ~/x", cwd=ws).returncode == 0
    assert "second" in run_cli("audit", cwd=ws).stdout
    assert run_cli("undo", cwd=ws).returncode == 0 and not (ws / "second").exists()


def test_a_relative_path_in_a_variable_starts_at_the_clients_folder(ws, monkeypatch):
    need_backend()
    write_files(ws, {"settings": (text := "[user]\nname = Near\n")})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "settings")
    done = run_cli("exec", "-c", "git config user.name; echo >> $(printf set)tings", cwd=ws)
    assert done.stdout == "Near\n" and (ws / "settings").read_text() == text


COMMIT = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m x"
TRACKED = f"{COMMIT}; echo secret > .env; git add .env; {COMMIT}"
READ_ENV = "cat $(printf .e)nv"


@pytest.mark.parametrize(
    ("before", "flags", "change", "script"),
    [
        ("mkdir a b; echo text > b/f; ln -s a link", "--deny=read(link/**)", "ln -sfn b link", "cat b/f"),
        ("mkdir b; echo text > b/f", "--deny=read(link/**)", "ln -s b link", "cat $(printf b)/f"),
        (
            "cd $OUT; mkdir a b; ln -s a link",
            "--allow=write($OUT/link/**)",
            "ln -sfn b $OUT/link",
            "touch $OUT/a/f",
        ),
        ("", "--allow=write($OUT/new/**)", "mkdir $OUT/new", "touch $OUT/new/f"),
        (f"git init -q; {TRACKED}", "", "git reset -q HEAD~", READ_ENV),
        (
            f"git init -q; git config core.logAllRefUpdates false; {TRACKED}",
            "",
            "git reset -q HEAD~",
            READ_ENV,
        ),
        ("ln -s later .env", "", "echo secret > later", "cat later || test -e later"),
        (f"git init -q ..; {TRACKED}", "", "git reset -q HEAD~", READ_ENV),
        ("git init -q; echo secret > .env", "", f"git add .env; {COMMIT}", READ_ENV),
        ("echo secret > .env", "", f"git init -q; git add .env; {COMMIT}", READ_ENV),
    ],
)
def test_a_change_between_two_execs_shows_as_it_does_to_a_new_service(
    ws, outside, before, flags, change, script
):
    need_backend()
    (folder := ws / "project").mkdir()

    def on_host(script):
        subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=os.environ | {"OUT": str(outside)}, check=True
        )

    def run():
        words = [word.replace("$OUT", str(outside)) for word in (*flags.split(), "-c", script)]
        done = run_cli("exec", *words, cwd=folder)
        return done.returncode, done.stdout

    on_host(before)
    first = run()
    on_host(change)
    second = run()
    run_cli("stop", cwd=folder)
    assert second == run() != first


def test_a_large_folder_outside_is_looked_at_for_each_client(ws, outside):
    need_backend()
    write_files(outside, {f"{number}/file": "" for number in range(400)})
    command = ("exec", f"--allow=read({outside}/**)", "-c", f"cat {outside}/1/$(printf .e)nv")
    for _ in range(2):
        run_cli(*command, cwd=ws)
    write_files(outside, {"1/.env": "A=1\nsecret"})
    assert run_cli(*command, cwd=ws).stdout == "A=1\n"


def test_the_hooks_of_a_repository_that_one_exec_made_are_closed_to_the_next(ws):
    need_backend()
    run_cli("exec", "--", "git", "init", cwd=ws)
    assert "is protected" in run_cli("exec", "-c", "touch $(printf .git/ho)oks/pre-commit", cwd=ws).stderr
