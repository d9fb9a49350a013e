"""What happens while a command runs: jobs, a person's edits, other sessions, and Handrail's death."""

import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from handrail import Toolbox
from handrail.history import pending
from handrail.history.project import history_folder
from handrail.sandbox.supervisor.saved import records
from support import bash, need_backend, processes_with, snapshot, until, write_files

WAIT = "until [ -e go ]; do sleep 0.01; done"


@pytest.fixture(params=["native", "landlock"])
def backend(request):
    need_backend(request.param)
    return request.param


@pytest.fixture
async def box(ws, backend):
    async with Toolbox(ws, mode="bypass", sandbox=backend) as box:
        yield box


def texts(ws):
    return {name: held.decode() for name, (_, held) in snapshot(ws).items() if name != "go"}


def has_finished_with(path):
    """Whether a listener has noted what a command left there, as it does in a lull."""
    folder = f"{history_folder(str(path.parent))}/pending"
    for name in pending.log_names(folder) if os.path.isdir(folder) else ():
        if records.AFTER.encode() in (data := Path(folder, name).read_bytes()):
            return bytes(path) in data.rpartition(records.AFTER.encode())[2]
    return False


@asynccontextmanager
async def in_mid_command(box, first, then="true"):
    """`first` writes the file f."""
    call = asyncio.ensure_future(bash(box, f"{first}; {WAIT}; {then}"))
    await until(lambda: has_finished_with(box.workspace / "f"))
    yield
    (box.workspace / "go").touch()
    assert (await call).ok


async def start(box, command):
    return (await bash(box, command, background=True)).data["job"]


async def let_end(box, job):
    (box.workspace / "go").touch()
    await box.call("job_output", {"job": job, "wait": 30})


async def steps(box):
    return [(step["kind"], step["changed"]) for step in (await box.call("history", {})).data["steps"]][::-1]


async def test_a_jobs_steps_go_with_its_call_and_leave_the_persons_edits(ws, box):
    await bash(box, "echo 1 > earlier")
    job = await start(box, f"echo 1 > first; {WAIT}; echo 1 > second")
    await until((ws / "first").exists)
    assert (await steps(box))[-1][1] == ["first"]
    write_files(ws, {"mine": "1"})
    await let_end(box, job)
    assert (await steps(box))[-1][1] == ["second"]
    assert (await box.undo()).ok and texts(ws).keys() == {"earlier", "mine"}
    assert (await box.redo()).ok and texts(ws).keys() == {"earlier", "mine", "first", "second"}


async def test_going_back_covers_what_a_job_did_after_that_step(ws, box):
    job = await start(box, f"{WAIT}; echo job >> f; echo 1 > late")
    step = (await bash(box, "echo call > f")).data["step"]
    (ws / "go").touch()
    await until((ws / "late").exists)
    await let_end(box, job)
    assert (await box.undo(back_to=step)).ok and texts(ws) == {"f": "call\n"}


async def test_a_file_that_a_job_holds_open_is_a_conflict(ws, box):
    job = await start(box, f"exec 3> log; echo 1 >&3; touch begun; {WAIT}; echo 2 >&3")
    await until((ws / "begun").exists)
    refused = await box.undo()
    assert not refused.ok and "still running is at work on: " in refused.text and "log" in refused.text
    await let_end(box, job)
    assert texts(ws) == {"begun": "", "log": "1\n2\n"}
    assert (await box.undo()).ok and texts(ws) == {}


async def test_a_jobs_last_changes_are_recorded_on_closing(ws, listens, nap):
    options = {"mode": "bypass", "sandbox": "native" if listens else "off"}
    async with Toolbox(ws, **options) as box:
        await start(box, f"{WAIT}; echo 1 > log; {nap}")
        (ws / "go").touch()
        await until((ws / "log").exists)
    async with Toolbox(ws, **options) as box:
        assert await steps(box) == [("job", ["log"] if listens else ["go", "log"])]


async def test_what_a_scan_found_while_a_job_ran_is_undone_only_when_named(ws):
    async with Toolbox(ws, mode="bypass", sandbox="off") as box:
        await bash(box, "echo 1 > earlier")
        await let_end(box, await start(box, f"{WAIT}; echo 1 > log"))
        assert "undo it by number" in (await box.undo()).text and texts(ws).keys() == {"earlier", "log"}
        assert (await box.undo(back_to=1)).ok and texts(ws).keys() == {"earlier"}


async def test_a_persons_edit_of_what_the_command_wrote_is_a_conflict(ws, box):
    write_files(ws, {"f": "old"})
    async with in_mid_command(box, "echo command > f"):
        write_files(ws, {"f": "mine"})
    assert "would be lost: f" in (await box.undo()).text and texts(ws) == {"f": "mine"}
    assert (await box.undo(force=True)).ok and texts(ws) == {"f": "old"}
    assert (await box.redo()).ok and texts(ws) == {"f": "mine"}


@pytest.mark.parametrize("then", ["echo again > f", "rm f"])
async def test_a_persons_edit_that_the_command_then_overwrote_comes_back(ws, box, then):
    write_files(ws, {"f": "old"})
    async with in_mid_command(box, "echo command > f", then):
        write_files(ws, {"f": "mine"})
    assert (await box.undo()).ok and texts(ws) == {"f": "mine"}
    assert "would be lost: f" in (await box.undo()).text and texts(ws) == {"f": "mine"}
    assert (await box.undo(force=True)).ok and texts(ws) == {"f": "old"}


@pytest.mark.parametrize("step", [0, 1])
async def test_going_back_over_another_sessions_edit_in_mid_command(ws, box, step):
    await bash(box, "echo old > f")
    async with Toolbox(ws, mode="bypass") as other, in_mid_command(box, "echo one >> f", "echo three >> f"):
        await bash(other, "echo two >> f")
    assert (await box.undo()).ok and texts(ws) == {"f": "old\none\ntwo\n"}
    assert (await box.undo(back_to=step)).ok and texts(ws) == ({"f": "old\n"} if step else {})


DOOMED = """
import sys
from handrail import BlockingToolbox
with BlockingToolbox(".", mode="bypass", sandbox=sys.argv[1]) as box:
    box.call("bash", {"command": sys.stdin.read()})
"""


async def test_after_kill_9_in_mid_command_a_plain_undo_takes_back_that_command(ws, backend, nap):
    write_files(ws, {"big": b"x" * 300_000, "d/a": "1", "f": "old"})
    before = snapshot(ws)
    with subprocess.Popen([sys.executable, "-c", DOOMED, backend], cwd=ws, stdin=subprocess.PIPE) as doomed:
        doomed.stdin.write(f"rm big; mv d e; echo 2 > e/a; echo new > f; touch begun; {nap}".encode())
        doomed.stdin.close()
        try:
            await until((ws / "begun").exists)
        finally:
            doomed.kill()
    await until(lambda: not processes_with(nap))
    write_files(ws, {"mine": "1"})
    async with Toolbox(ws, mode="bypass", sandbox=backend) as box:
        result = await box.undo()
        assert result.ok and (await steps(box))[0][0] == "interrupted", result.text
    (ws / "mine").unlink()
    assert snapshot(ws) == before


BUSY = {
    "moving": "for n in {1..60}; do echo $n >> d*/f; chmod 7$((n % 8))0 d*; mv d* d$n; done",
    "removing": "for n in {1..30}; do touch {1..20}; rm {1..20}; done; rm -r d0",
}


@pytest.mark.parametrize("work", BUSY)
async def test_a_job_that_is_busy_while_its_steps_are_made_is_undone_exactly(ws, box, work):
    write_files(ws, {"d0/f": "old\n"})
    before = snapshot(ws)
    job = await start(box, BUSY[work])
    while "exit_code" not in (await box.call("job_output", {"job": job})).data:
        await steps(box)
    result = await box.undo()
    assert result.ok and snapshot(ws) == before, result.text


async def test_a_job_that_goes_on_writing_a_linked_file_changes_both_names(ws, box):
    write_files(ws, {"log": "0\n"})
    os.link(ws / "log", ws / "twin")
    job = await start(box, f"exec 3>> log; echo 1 >&3; touch begun; {WAIT}; echo 2 >&3")
    await until((ws / "begun").exists)
    await steps(box)
    await let_end(box, job)
    assert (await steps(box))[-1] == ("job", ["log", "twin"])
    assert (await box.undo()).ok and texts(ws) == {"log": "0\n", "twin": "0\n"}


async def test_what_a_job_does_after_input_belongs_to_that_input(ws, box):
    job = await start(box, f"read; {WAIT}; echo 1 > late")
    await bash(box, "echo 1 > between")
    await box.call("job_input", {"job": job, "text": "\n"})
    await let_end(box, job)
    assert (await box.undo()).ok and texts(ws).keys() == {"between"}


async def test_a_calls_write_to_a_file_that_a_job_holds_is_in_one_step_only(ws, box):
    job = await start(box, f"exec 3>> log; echo job >&3; touch begun; {WAIT}")
    await until((ws / "begun").exists)
    await bash(box, "echo call >> log")
    await let_end(box, job)
    assert (await box.undo()).ok and texts(ws) == {"begun": "", "log": "job\n"}
    assert (await box.undo()).ok and texts(ws) == {}


async def test_a_large_file_that_a_job_keeps_writing_comes_back_with_no_alarm(ws, box):
    write_files(ws, {"log": (old := b"x" * 17_000_000)})
    job = await start(box, f"exec 3>> log; echo 1 >&3; touch begun; {WAIT}; echo 2 >&3")
    await until((ws / "begun").exists)
    told = [(await bash(box, "touch other")).text]
    (ws / "go").touch()
    told.append((await box.call("job_output", {"job": job, "wait": 30})).text)
    assert "cannot bring back" not in str(told)
    assert (await box.undo(back_to=0)).ok and (ws / "log").read_bytes() == old


async def test_a_persons_edit_in_the_middle_of_a_large_file_is_a_conflict(ws, box):
    write_files(ws, {"f": "a" * 500_000})
    async with in_mid_command(box, "echo >> f"):
        with (ws / "f").open("r+") as file:
            file.seek(250_000)
            file.write("mine")
    assert "would be lost: f" in (await box.undo()).text and "mine" in texts(ws)["f"]


async def test_a_persons_change_of_mode_in_mid_command_is_a_conflict(ws, box):
    write_files(ws, {"f": "old"})
    async with in_mid_command(box, "chmod +x f"):
        (ws / "f").chmod(0o600)
    assert "would be lost: f" in (await box.undo()).text


async def test_going_back_over_sessions_that_appended_in_turns(ws, backend, box):
    write_files(ws, {"f": "old\n"})
    async with Toolbox(ws, mode="bypass", sandbox=backend) as other:
        appending = "for n in {1..20}; do echo $n >> f; sleep 0.005; done"
        await asyncio.gather(bash(box, appending), bash(other, appending))
    result = await box.undo(back_to=0)
    assert result.ok and texts(ws) == {"f": "old\n"}, result.text


@pytest.mark.parametrize("persons", ["rm f", "mv old f", "cp -p old f"])
async def test_going_back_does_not_take_a_persons_older_file_for_the_first_version(ws, box, persons):
    write_files(ws, {"f": "first\n", "old": "mine\n"})
    os.utime(ws / "old", (1e9, 1e9))
    job = await start(box, f"{WAIT}; echo job >> f")
    await bash(box, "echo call >> f")
    subprocess.run(persons, shell=True, cwd=ws, check=True)
    await let_end(box, job)
    assert "would be lost: f" in (await box.undo(back_to=0)).text
    assert (await box.undo(back_to=0, force=True)).ok and texts(ws)["f"] == "first\n"


@pytest.mark.parametrize("then", ["touch -c f", "touch -c f; chmod +x f", "touch -h -d @0 f"])
async def test_a_command_may_set_the_time_of_a_large_file_that_it_has_finished(ws, box, then):
    async with in_mid_command(box, "head -c 5000000 /dev/zero > f", then):
        pass
    assert (await box.undo()).ok and not (ws / "f").exists()


async def test_a_jobs_change_of_mode_counts_though_it_then_only_holds_the_large_file_open(ws, box):
    write_files(ws, {"f": b"x" * 300_000})
    before = snapshot(ws)["f"]
    job = await start(box, f"chmod 600 f; exec 3>> f; touch begun; {WAIT}")
    await until((ws / "begun").exists)
    await steps(box)
    await let_end(box, job)
    assert (await box.undo()).ok and snapshot(ws)["f"] == before
