"""A history belongs to a project, whatever its path."""

import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from handrail import Toolbox
from handrail.files.committer.journal import Record
from handrail.files.stored import stored_workspaces
from handrail.history.project import ProjectHistory, history_folder
from support import bash, need, run_cli, snapshot, unavailable, until, write_files


def work_in(folder, name):
    folder.mkdir(exist_ok=True)
    done = run_cli("exec", "--", "touch", name, cwd=folder)
    assert done.returncode == 0, done.stderr


def changed_in(folder):
    steps = json.loads(run_cli("history", "--json", cwd=folder).stdout)
    return [name for step in steps for name in step["changed"]]


def with_own_mounts(mount, script, base):
    need("unshare", "mount")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f"{mount} || exit 77\n{script}"]
    done = subprocess.run(command, cwd=base, capture_output=True, text=True)
    if done.returncode == 77 or done.stderr.startswith("unshare"):
        unavailable(f"`{mount}` in a user namespace")
    assert done.returncode == 0, done.stderr


def test_a_new_project_starts_afresh_and_the_old_history_is_listed_until_it_is_cleaned(ws):
    work_in(ws, "old")
    shutil.rmtree(ws)
    work_in(ws, "new")
    assert changed_in(ws) == ["new"]
    assert f"an earlier project at {ws} (gone)" in run_cli("clean", cwd=ws).stdout
    run_cli("clean", "--yes", cwd=ws)
    assert len(stored_workspaces()) == 1 and changed_in(ws) == ["new"]


async def test_the_service_expires_a_history_that_was_set_aside(ws):
    work_in(ws, "old")
    shutil.rmtree(ws)
    work_in(ws, "new")
    run_cli("stop", cwd=ws)
    (aside,) = (Path(stored.folder) for stored in stored_workspaces() if stored.is_gone)
    for path in aside.rglob("*"):
        os.utime(path, (time.time() - 400 * 86400,) * 2)
    work_in(ws, "newer")
    await until(lambda: not aside.exists())
    assert changed_in(ws) == ["newer", "new"]


@pytest.mark.parametrize("order", [("ws", "old"), ("old", "ws")])
def test_a_renamed_project_keeps_its_history_when_another_takes_its_name(base, ws, order):
    work_in(ws, "first")
    ws.rename(base / "old")
    ws.mkdir()
    for name in order:
        work_in(base / name, f"in-{name}")
    assert changed_in(ws) == ["in-ws"] and changed_in(base / "old") == ["in-old", "first"]
    assert run_cli("undo", "--to", 0, cwd=base / "old").returncode == 0 and not snapshot(base / "old")
    assert len(stored_workspaces()) == 2


def test_two_projects_swap_names_and_are_opened_by_several_processes_at_once(base):
    one, other = base / "one", base / "other"
    work_in(one, "a")
    work_in(other, "b")
    for old, new in ((one, base / "between"), (other, one), (base / "between", other)):
        old.rename(new)
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(changed_in, [one, other] * 3)) == [["b"], ["a"]] * 3


def test_a_copy_starts_afresh(base, ws):
    work_in(ws, "a")
    subprocess.run(["cp", "-a", ws, base / "copy"], check=True)
    assert changed_in(base / "copy") == [] and changed_in(ws) == ["a"]


async def test_an_open_toolbox_follows_the_project_at_its_path(base, ws, box):
    await bash(box, "touch first")
    ws.rename(base / "old")
    assert changed_in(base / "old") == ["first"]
    write_files(ws, {"first": ""})
    assert "nothing to undo" in (await box.undo()).text
    await bash(box, "touch second")
    assert changed_in(ws) == ["second"] and changed_in(base / "old") == ["first"]
    shutil.rmtree(ws)
    (base / "old").rename(ws)
    assert (await box.undo()).ok and not snapshot(ws)


async def test_closing_a_moved_history_leaves_the_one_at_its_old_path_whole(base, ws):
    async with Toolbox(ws, mode="accept_edits") as first:
        await bash(first, "touch first")
        ws.rename(base / "old")
        ws.mkdir()
        async with Toolbox(base / "old", mode="accept_edits") as moved:
            await bash(moved, "touch moved")
            await bash(first, "touch second")
        assert os.path.exists(f"{history_folder(str(ws))}/history.db-shm")


def test_a_change_that_was_cut_short_is_taken_back_in_the_renamed_project(base, ws):
    work_in(ws, "a")
    run_cli("stop", cwd=ws)
    records = (Record("open", "1", detail="token"), Record("made folder", f"{ws}/half"))
    write_files(history_folder(str(ws)), {"journal": b"".join(record.encoded() for record in records)})
    (ws / "half").mkdir()
    ws.rename(base / "old")
    (ws / "half").mkdir(parents=True)
    assert changed_in(base / "old") == ["a"]
    assert os.listdir(base / "old") == ["a"] and os.listdir(ws) == ["half"]


def marked(ws):
    project = ProjectHistory(str(ws), 30)
    write_files(project.folder, {"mark": ""})
    return project


def has_mark(ws):
    return os.path.exists(f"{ProjectHistory(str(ws), 30).folder}/mark")


def test_a_folder_that_is_claimed_is_the_same_project_for_every_session(base, ws):
    project, other = marked(ws), marked(ws)
    ws.rename(base / "old")
    write_files(ws, {"a": ""})
    assert not other.is_current()
    project.claim()
    assert project.is_current() and other.is_current() and has_mark(ws)


def test_a_history_that_has_gone_with_its_project_cannot_be_claimed(base, ws):
    project = marked(ws)
    ws.rename(base / "old")
    ws.mkdir()
    assert has_mark(base / "old")
    project.claim()
    assert has_mark(base / "old") and not has_mark(ws)


@pytest.mark.parametrize("files", [{}, {"of-another-project": ""}])
def test_after_a_command_removed_the_workspace_only_an_empty_folder_takes_its_place(base, ws, files):
    project = marked(ws)
    ws.rename(base / "old")
    project.claim()
    ws.mkdir()
    write_files(ws, files)
    assert has_mark(ws) == (not files)


def test_a_project_in_the_lower_layer_of_an_overlay_stays_the_same_when_it_is_first_changed(base):
    mount = "mkdir -p low/app up work top && mount -t overlay -o lowerdir=low,upperdir=up,workdir=work o top"
    script = """
        cd top/app; handrail exec --sandbox off -- touch a; handrail stop
        handrail undo; test ! -e a
    """
    with_own_mounts(mount, script, base)


def test_without_birth_times_a_history_stays_with_the_inode_at_its_path(base):
    script = """
        mkdir top/app; cd top/app; handrail exec --sandbox off -- touch a; handrail stop
        handrail history | grep -q touch
        mv ../app ../old; mkdir ../app; cd ../app; handrail history | grep -q 'No call'
        cd ..; rmdir app; mv old app; cd app; handrail undo; test ! -e a
    """
    with_own_mounts("mkdir top && mount -t ramfs none top", script, base)


def test_a_second_mount_of_a_project_does_not_take_its_history(base, ws):
    work_in(ws, "a")
    with_own_mounts(
        "mkdir twin && mount --bind ws twin", "cd twin; handrail history | grep -q 'No call'", base
    )
    assert changed_in(ws) == ["a"]
