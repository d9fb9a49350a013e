"""What does not fit in the history: it is not destroyed, or the result says that it was."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from handrail import Toolbox
from handrail.history.project import history_folder
from support import (
    Answers,
    bash,
    need_backend,
    run_cli,
    snapshot,
    unavailable,
    wait_for_file_clock,
    write_files,
)

MIB = 1 << 20
SMALL_STORE = {"history": {"max_bytes": MIB}}
TOO_LARGE = b"x" * 2 * MIB


@pytest.mark.parametrize("backend", ["native", "landlock"])
async def test_what_cannot_be_saved_is_not_destroyed(ws, backend):
    need_backend(backend)
    write_files(ws, {"big": TOO_LARGE, "small": "1"})
    before = snapshot(ws)
    async with Toolbox(ws, mode="bypass", sandbox=backend, settings=SMALL_STORE) as box:
        for command in ("rm big", "echo > big", "echo >> big", "truncate -s 1 big", "mv small big"):
            result = await bash(box, command)
            assert result.data["exit_code"] and snapshot(ws) == before, command
            assert "refused to change big" in result.text and '{"no_undo": true}' in result.text
        assert not (await bash(box, "chmod 600 big && mv big moved && rm small")).data["exit_code"]
        assert (await box.undo()).ok and snapshot(ws) == before


@pytest.mark.parametrize("mode", ["default", "accept_edits", "bypass"])
async def test_giving_up_undo_asks_in_every_mode_and_no_undo_passes_over_that_call(ws, mode):
    need_backend()
    write_files(ws, {"big": TOO_LARGE, "small": "1"})
    answers = Answers("deny", "once")
    async with Toolbox(ws, mode=mode, approver=answers, settings=SMALL_STORE) as box:
        refused = await bash(box, "rm big small", escalate={"no_undo": True})
        assert refused.status == "denied" and len(answers.requests) == 1 and (ws / "big").exists()
        await bash(box, "touch earlier")
        done = await bash(box, "rm big small", escalate={"no_undo": True})
        assert "undo cannot bring back: big." in done.text
        assert "no way to bring back: big" in (await box.undo()).text and os.listdir(ws) == ["earlier"]
        forced = await box.undo(force=True)
        assert not forced.ok and "Not brought back: big" in forced.text
        assert sorted(os.listdir(ws)) == ["earlier", "small"]


def test_a_person_gives_up_undo_with_a_flag(base, ws):
    need_backend()
    write_files(base, {"config/handrail/config.toml": f"[history]\nmax_bytes = {MIB}", "ws/big": TOO_LARGE})
    refused = run_cli("exec", "--", "rm", "big", cwd=ws)
    assert refused.returncode and "exec --no-undo" in refused.stderr and os.listdir(ws) == ["big"]
    assert run_cli("exec", "--no-undo", "--", "rm", "big", cwd=ws).returncode == 0 and os.listdir(ws) == []


REBUILDABLE = {"node_modules": "index.js", "env": "pyvenv.cfg", "target": "CACHEDIR.TAG"}


@pytest.mark.parametrize("folder", REBUILDABLE)
def test_a_rebuildable_folder_that_does_not_fit_is_let_go_and_the_undo_says_so(
    ws, open_session, listens, folder
):
    write_files(ws, {f"{folder}/{REBUILDABLE[folder]}": "", f"{folder}/lib/big": TOO_LARGE, "source": "1"})
    session = open_session(listens=listens, max_bytes=MIB)
    step = session.sh(f"rm -r {folder} source")
    assert step.notes == (f"Not saved for undo, since a tool can rebuild it: {folder}/.",)
    result = session.undo()
    assert not result.ok and f"to be rebuilt: {folder}/" in result.text and os.listdir(ws) == ["source"]


@pytest.mark.parametrize(
    "command", ["touch data/CACHEDIR.TAG; rm data/big", "mv data node_modules; rm -rf node_modules"]
)
async def test_a_command_cannot_make_files_count_as_rebuildable(ws, command):
    need_backend()
    write_files(ws, {"data/big": TOO_LARGE, "node_modules/index.js": ""})
    before = snapshot(ws)
    async with Toolbox(ws, mode="bypass", settings=SMALL_STORE) as box:
        assert "refused to change" in (await bash(box, command)).text
        assert (await box.undo()).ok and snapshot(ws) == before


def test_moving_files_needs_no_room(ws, open_session):
    write_files(ws, {f"from/{number}": os.urandom(60_000) for number in range(40)})
    before, session = snapshot(ws), open_session(listens=True, max_bytes=MIB)
    assert session.sh("mkdir to && mv from/* to").notes == ()
    assert session.undo().ok and snapshot(ws) == before


def test_a_file_that_was_only_opened_gives_its_room_back(ws, open_session):
    write_files(ws, {"opened": os.urandom(MIB // 3), "removed": os.urandom(MIB * 2 // 3)})
    before, session = snapshot(ws), open_session(listens=True, max_bytes=MIB)
    assert session.sh(": >> opened; rm removed").changed == ("removed",)
    assert session.undo().ok and snapshot(ws) == before


async def test_an_unsaved_change_that_keeps_size_and_time_is_still_a_step(ws):
    need_backend()
    write_files(ws, {"big": TOO_LARGE})
    command = 'touch -r big "$HOME/t"; printf XX | dd of=big conv=notrunc; touch -r "$HOME/t" big'
    async with Toolbox(ws, mode="bypass", approver=Answers("once"), settings=SMALL_STORE) as box:
        await bash(box, "touch earlier")
        await bash(box, command, escalate={"no_undo": True})
        assert "no way to bring back: big" in (await box.undo()).text


def test_a_rebuildable_folder_that_fits_comes_back(ws, open_session):
    write_files(ws, {"node_modules/lib/index.js": "1"})
    before, session = snapshot(ws), open_session(listens=True)
    assert session.sh("rm -r node_modules").changed == ("node_modules/",)
    assert session.undo().ok and snapshot(ws) == before


@pytest.mark.parametrize("backend", ["native", "landlock"])
async def test_a_store_on_another_disk_brings_everything_back(backend):
    need_backend(backend)
    if not os.access("/dev/shm", os.W_OK):
        unavailable("/dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        ws = Path(folder)
        write_files(ws, {"removed/big": os.urandom(MIB), "grown": os.urandom(MIB), "small": "1"})
        before = snapshot(ws)
        async with Toolbox(ws, mode="accept_edits", sandbox=backend) as box:
            await bash(box, "rm -r removed; echo more >> grown; echo 2 > small")
            after = snapshot(ws)
            assert after != before and os.stat(history_folder(folder)).st_dev != ws.stat().st_dev
            assert (await box.undo()).ok and snapshot(ws) == before
            assert (await box.redo()).ok and snapshot(ws) == after


async def test_pruning_drops_rebuildable_folders_then_large_old_contents_and_says_so(ws):
    need_backend()
    names = ("old", "node_modules/lib", "second", "third", "fourth")
    write_files(ws, {"small": "1"} | {name: os.urandom(MIB) for name in names})
    before, events = snapshot(ws), []
    async with Toolbox(
        ws, mode="bypass", settings={"history": {"max_bytes": int(3.9 * MIB)}}, on_event=events.append
    ) as box:
        for name in ("small", "old", "node_modules", *names[2:]):
            events.append(await bash(box, f"rm -r {name}"))
        told = [str(event).partition("undo has dropped")[2] for event in events]
        told = list(dict.fromkeys(text.partition(").")[0] for text in told if text))
        assert told == [" the old content of node_modules/ (step 3", " the old content of old (step 2"]
        assert "no way to bring back: old" in (await box.undo(2)).text
        for step in (1, 4, 5, 6):
            assert (await box.undo(step)).ok
    assert snapshot(ws) == {name: before[name] for name in ("small", *names[2:])}


def test_a_large_file_that_is_opened_for_writing_again_and_again_is_copied_once(ws, open_session):
    def copies():
        found = (path.stat() for path in Path(history_folder(str(ws))).rglob("*"))
        return [status.st_ino for status in found if status.st_size == len(content)]

    write_files(ws, {"db": (content := os.urandom(MIB))})
    wait_for_file_clock(20_000_000)
    session = open_session(listens=True)
    assert session.sh(": <> db").id is None
    (spare,) = Path(history_folder(str(ws))).rglob("spare-*")
    with spare.open():  # So that no later copy can get its number.
        first = copies()
        for _ in range(3):
            assert session.sh(": <> db").id is None and copies() == first
        session.sh("echo > db")
        assert copies() == first
    assert session.undo().ok and (ws / "db").read_bytes() == content


@pytest.mark.parametrize("second", ["echo two >> db", "rm db", "mv db moved", ": > small"])
def test_a_long_copy_is_whole_whatever_goes_on_beside_it(ws, open_session, second):
    write_files(ws, {"db": (content := os.urandom(40 * MIB))})
    wait_for_file_clock(20_000_000)
    session = open_session(listens=True)
    session.sh(f"echo one > db & sleep 0.005; {second}; wait")
    assert session.undo().ok and os.listdir(ws) == ["db"] and (ws / "db").read_bytes() == content


def test_a_config_with_the_former_limit_for_ignored_files_opens(base, ws):
    write_files(base, {"config/handrail/config.toml": "[history]\nmax_ignored_file_bytes = 5\nkeep_days = 7"})
    assert Toolbox(ws).settings.history.keep_days == 7


UNDER_ANOTHER_LISTENER = """
import ctypes, os, struct, sys
from handrail import BlockingToolbox

libc, allow_all = ctypes.CDLL(None), ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
seccomp, no_new_privileges, set_filter, new_listener = {"x86_64": 317}.get(os.uname().machine, 277), 38, 1, 8
libc.prctl(no_new_privileges, 1, 0, 0, 0)
assert libc.syscall(seccomp, set_filter, new_listener, struct.pack("HP", 1, ctypes.addressof(allow_all))) > 0

for most in sys.argv[1:]:
    with BlockingToolbox(".", mode="accept_edits", settings={"history": {"max_bytes": int(most)}}) as box:
        print(repr(box.call("bash", {"command": "python -c \\"open('big', 'w')\\""}).text))
        print(os.path.getsize("big"), box.run(box.toolbox.undo()).ok, os.path.getsize("big"))
"""


def test_with_no_listener_the_sandbox_lifts_the_prompt_only_if_the_scan_has_a_copy_of_all(ws):
    need_backend()
    write_files(ws, {"big": TOO_LARGE})
    command = [sys.executable, "-c", UNDER_ANOTHER_LISTENER, str(MIB), str(8 * MIB)]
    asked, untouched, _, undone = subprocess.check_output(command, cwd=ws, text=True).splitlines()
    assert "undo has no copy of big" in asked
    assert (untouched, undone) == (f"{2 * MIB} False {2 * MIB}", f"0 True {2 * MIB}")
