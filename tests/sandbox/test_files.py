"""What commands see of the file system."""

import os
import tempfile
from pathlib import Path

import pytest

from support import snapshot, write_files

with_mounts = pytest.mark.parametrize("backend", ["native", "bubblewrap"])
confining = pytest.mark.parametrize("backend", ["native", "bubblewrap", "landlock"])


@confining
def test_nested_missing_and_linked_paths_keep_their_rights(open_box, backend, base, ws):
    write_files(base, {"tools/v1/tool": "T", "tools/cache/old": "", "ws/sub/a": ""})
    (base / "current").symlink_to("tools/v1")
    readable = [base / "tools", base / "current", base / "missing", ws / "sub"]
    box = open_box(backend, readable=readable, writable=[base / "tools/cache", base / "absent", ws / "sub"])
    assert box.run(f"/bin/cat {base}/current/tool && touch {base}/tools/cache/new && ln sub/a b") == (0, "T")
    assert box.run(f"echo > {base}/tools/new").code != 0 and box.run(f"mkdir {base}/absent").code != 0


@confining
def test_a_link_in_a_writable_folder_opens_nothing(open_box, backend, ws, outside):
    (ws / "venv").symlink_to(outside)
    assert open_box(backend, readable=[ws / "venv"]).run("cat venv/private.txt").code != 0


@confining
def test_any_folder_name_works(open_box, backend, base):
    workspace = base / os.fsdecode(b"a b,c:d\\040'\"$\n\xff-\xc3\xa9")
    write_files(workspace, {"se cret": "S", "plain": "P"})
    box = open_box(
        backend, workspace=workspace, state=base / "st,a:te", masks={"hidden": [workspace / "se cret"]}
    )
    assert box.run("cat plain && echo > new") == (0, "P")
    assert (box.run("cat 'se cret'").code != 0) == box.sandbox.backend.hides_files
    box.remask()
    assert box.run("cat 'se cret'") == (0, "S")


@with_mounts
def test_a_workspace_under_tmp_lies_in_the_private_one(open_box, backend):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        write_files(folder, {"deep/ws/a": "A", "deep/beside": "B"})
        box = open_box(backend, workspace=Path(folder, "deep/ws"))
        assert box.run("cat a && echo > b && echo > /tmp/mine") == (0, "A")
        assert box.run("cat ../beside").code != 0 and box.run(f"mv {folder}/deep {folder}/moved").code != 0
        assert box.run("echo > c", read_only=True).code != 0
        assert sorted(os.listdir(f"{folder}/deep/ws")) == ["a", "b"] and (box.tmp / "mine").exists()


@confining
def test_in_a_home_as_workspace_the_state_is_masked_but_for_the_private_folders(open_box, backend, ws):
    state = ws / ".local/state/handrail"
    write_files(
        ws, {"project/a": "", ".local/state/handrail/grants": "G", ".local/state/handrail/outputs/1": "O"}
    )
    box = open_box(backend, state=state)
    assert box.run(f"echo > project/b && echo > ~/cache && cat {state}/outputs/1") == (0, "O")
    attempts = [
        f"cat {state}/grants",
        f"echo > {state}/grants",
        f"echo > {state}/outputs/1",
        "mv .local moved",
    ]
    attempts += [f"echo > {state}/new", "mv .local/state .local/moved"]
    assert [attempt for attempt in attempts if box.run(attempt).code == 0] == []
    assert (state / "home/cache").exists()


@confining
def test_masks_give_errors_and_cannot_be_worked_around(open_box, backend, ws):
    write_files(ws, {".env": "S", "keys/id": "S", ".git/config": "C", ".git/hooks/h": "H"})
    masks = {"hidden": [ws / ".env", ws / "keys", ws / "gone"], "pinned": [ws / ".git"]}
    box = open_box(backend, masks=masks | {"read_only": [ws / ".git/config", ws / ".git/hooks"]})
    before = snapshot(ws)
    for attempt in ("cat .env", "ls keys", "cat keys/id"):
        assert "Permission denied" in box.run(attempt).text
    attempts = ["chmod 644 .env", "rm .env", "mv .env x", "ln .env x", "echo > .env", "chmod 755 keys"]
    attempts += ["echo > .git/config", "echo > .git/hooks/new", "mv .git x", "mv .git/hooks .git/x"]
    assert [attempt for attempt in attempts if box.run(attempt).code == 0] == []
    assert snapshot(ws) == before
    assert box.run("cat .git/config && echo > .git/index") == (0, "C")


@confining
def test_a_mask_is_mended_when_the_host_replaces_its_file(open_box, backend, ws):
    write_files(ws, {".env": "S", "config": "C"})
    masks = {"hidden": [ws / ".env"], "read_only": [ws / "config"]}
    box = open_box(backend, masks=masks)
    box.run("true", read_only=True)
    for name in (".env", "config") * 2:  # The second file often gets the first one's inode number.
        (ws / "saved").write_text("new")
        os.replace(ws / "saved", ws / name)
    box.remask(**masks)
    assert box.run("cat .env").code == box.run("cat .env", read_only=True).code == 1
    assert box.run("cat config; echo > config").text.startswith("newbash")


@pytest.mark.parametrize("options", [{}, {"read_only": True}, {"widen": {"write_all": True}}], ids=str)
def test_masks_change_under_a_running_job(open_box, ws, options):
    write_files(ws, {"a/.env": "S\n"})
    box = open_box()
    job = box.start("while read; do cat a/.env; done", **options)
    steps = [
        ({"hidden": [ws / "a/.env"]}, False),
        ({"hidden": [ws / "a/.env"], "pinned": [ws / "a"]}, False),
        ({"pinned": [ws / "a"]}, True),
        ({}, True),
        ({"hidden": [ws / "a"]}, False),
        ({"hidden": [ws / "a/.env"], "read_only": [ws / "a"]}, False),
        ({"hidden": [ws / "a/.env"]}, False),
        ({"read_only": [ws / "a/.env"]}, True),
        ({}, True),
    ]
    for masks, readable in steps:
        box.remask(**masks)
        job.talk.send(b"\n")
        assert (job.line() == "S") == readable, masks
    assert box.run("echo >> a/.env && mv a b").code == 0


def test_a_mask_stays_with_a_renamed_folder_but_not_with_a_file_that_the_host_renames(open_box, ws):
    write_files(ws, {"a/.env": "S", ".env": "T"})
    box = open_box(masks={"hidden": [ws / "a/.env", ws / ".env"]})
    assert box.run("mv a b").code == 0
    (ws / ".env").rename(ws / "notes")
    box.remask()
    assert box.run("cat b/.env").code == 1 and box.run("cat notes") == (0, "T")


@confining
def test_a_mask_does_not_follow_a_link(open_box, backend, ws, outside):
    box = open_box(backend)
    box.run(f"ln -s {outside} hooks; ln -s /usr/bin/cat .env; ln -s /usr/bin sub")
    box.remask(hidden=[ws / ".env", ws / "sub/ls"], read_only=[ws / "hooks"])
    assert box.run("cat /dev/null && ls > /dev/null").code == 0 and box.run("cat hooks/private.txt").code == 1


@confining
def test_read_only_commands_write_only_temporary_files(open_box, backend, ws):
    write_files(ws, {"a": "A"})
    box = open_box(backend)
    tmp = "/tmp" if box.sandbox.backend.private_tmp else box.tmp
    job = box.start(f"echo shared > {tmp}/note; echo N > new; echo $$; exec sleep 600")
    pid, before = job.line(), (snapshot(ws), (ws / "a").stat().st_mtime_ns)
    assert box.run(f"cat {tmp}/note new; echo > {tmp}/b; ls -d /proc/{pid}", read_only=True).text.split() == [
        *("shared", "N", f"/proc/{pid}")
    ]
    attempts = ["echo > a", "touch a", "chmod 600 a", "rm a", "mkdir d", "echo > ~/x", f"kill -0 {pid}"]
    assert [attempt for attempt in attempts if box.run(attempt, read_only=True).code == 0] == []
    assert (snapshot(ws), (ws / "a").stat().st_mtime_ns) == before


@with_mounts
def test_the_machines_settings_cannot_be_written(open_box, backend):
    box = open_box(backend, readable=["/sys"], max_processes=1000)
    places = "/proc/sys/kernel /proc/sys/vm /proc/sysrq-trigger /sys/kernel /etc"
    probe = f"find {places} -maxdepth 1 -writable ! -type l"
    assert box.run(f"{probe} 2>/dev/null").text == ""
    assert box.run(f"{probe.replace('/etc', '')} 2>/dev/null", widen={"write_all": True}).text == ""
    assert box.run("find /dev -maxdepth 1 -type b; test ! -e /dev/kmsg -a ! -w /dev -a ! -w /") == (0, "")


@confining
def test_devices_and_shared_memory_work(open_box, backend):
    box = open_box(backend)
    assert box.run("head -c1 /dev/urandom > /dev/null && cat <(echo x)") == (0, "x\n")
    code = "import multiprocessing as m, os; m.Lock(); print(os.ttyname(os.openpty()[1])[:9])"
    assert box.python(code) == (0, "/dev/pts/\n")


@pytest.mark.parametrize("backend", ["native", "landlock", "off"])
def test_tmpdir_is_short_enough_for_sockets_and_leaves_no_trace(open_box, backend, base):
    box = open_box(backend, state=base / ("long" * 30))
    tmpdir = box.sandbox.backend.tmpdir
    assert len(tmpdir) < 30 and box.run(f"echo > {tmpdir}/note").code == 0 and (box.tmp / "note").exists()
    box.sandbox.close()
    assert not os.path.islink(tmpdir) or tmpdir == "/tmp"


def test_landlock_hides_files_inside_and_outside_the_workspace(open_box, ws, outside):
    write_files(ws, {".env": "S"})
    write_files(outside, {"open": "O"})
    box = open_box("landlock", readable=[outside])
    box.remask(hidden=[ws / ".env", outside / "private.txt"])
    assert box.sandbox.exposed() == []
    text = box.run(f"cat {outside}/open .env {outside}/private.txt").text
    assert text.startswith("Ocat: ") and text.count("Permission denied") == 2


@confining
def test_a_file_that_may_not_be_written_cannot_be_touched(open_box, backend, ws, outside):
    write_files(ws, {"fixed": "F", "open": "O"})
    files = [outside / "private.txt", ws / "fixed", ws / "open"]
    box = open_box(backend, readable=[outside], masks={"read_only": [ws / "fixed"]})
    assert [box.run(f"touch -c -d @5 {file}").code for file in files] == [1, 1, 0]
    assert [file.stat().st_mtime == 5 for file in files] == [False, False, True]
    assert box.run(f"touch /dev/null; cd {box.tmp}; mkdir d; ln -s d l; touch -h d l").code == 0
