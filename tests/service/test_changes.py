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
        echo secret > m/.env; handrail exec -- python3 -c 'print(open("m/." + "env").read())' || echo hidden
    """
    assert with_own_mounts(script, ws).split() == ["there", "written", "hidden"]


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
    assert with_own_mounts(script, ws).endswith("is being emptied.\nother\nsame\n")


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
    done = run_cli("exec", "-c", "git config user.name; name=settings; echo >> $name", cwd=ws)
    assert done.stdout == "Near\n" and (ws / "settings").read_text() == text
