import asyncio
import os
import tracemalloc

import pytest

from handrail import Toolbox
from support import Answers, bash, need_backend, processes_with, until, write_files


def alive(nap):
    return processes_with(nap.replace(" ", "\0"))


async def test_both_outputs_keep_their_order_and_any_exit_code_is_ok(box):
    result = await bash(box, "echo one; echo two >&2; echo three; exit 3")
    assert result.text == "one\ntwo\nthree\n\nThe command exited with code 3."
    assert (result.status, result.data["state"], result.data["exit_code"]) == ("ok", "exit", 3)


async def test_a_signal_is_told_from_an_exit(box):
    killed, exited = await bash(box, "kill -TERM $$"), await bash(box, "exit 143")
    assert (killed.data["state"], killed.data["signal"]) == ("signal", "SIGTERM") and "SIGTERM" in killed.text
    assert exited.data == {"state": "exit", "exit_code": 143}


async def test_only_files_last_between_calls(box, ws):
    await bash(box, "mkdir sub; cd sub; export KEPT=yes")
    assert (await bash(box, 'pwd; echo "[$KEPT]"; cat')).text == f"{ws}\n[]\n"
    assert (await bash(box, "pwd", cwd="sub")).text == f"{ws}/sub\n"


@pytest.mark.parametrize(
    "arguments, status, word",
    [
        ({"command": " \n"}, "invalid", "empty"),
        ({"command": "touch ran\0"}, "invalid", "NUL"),
        ({"command": "touch ran #" + "x" * 2**20}, "invalid", "1 MiB"),
        ({"command": "touch ran", "timeout": 0}, "invalid", "timeout"),
        ({"command": "touch ran", "cwd": "nowhere"}, "failed", "not a folder"),
        ({"command": "touch ran", "cwd": ".."}, "denied", "read("),
        ({"command": "touch ran", "preview": True, "background": True}, "invalid", "preview"),
        ({"command": "touch ran", "escalate": {"hosts": ["https://a.test/x"]}}, "invalid", "HOST:PORT"),
    ],
)
async def test_a_bad_call_runs_nothing(box, ws, arguments, status, word):
    result = await box.call("bash", arguments)
    assert result.status == status and word in result.text
    assert not (ws / "ran").exists()


async def test_a_command_longer_than_one_argument_runs_with_empty_stdin(box, ws):
    content = "é and $HOME\n" * 75_000
    result = await bash(box, f"cat > long <<'END'\n{content}END\nwc -c; exit 4")
    assert result.text.startswith("0\n") and result.data["exit_code"] == 4
    assert (ws / "long").read_text() == content


async def test_long_output_keeps_its_ends_and_read_pages_the_rest(box):
    result = await bash(box, "seq 100000")
    assert (
        result.text.startswith("1\n2\n") and result.text.endswith("\n100000\n") and len(result.text) < 50_000
    )
    page = await box.call("read", {"path": result.data["output_file"], "offset": 54321, "limit": 1})
    assert page.text.count("54321") >= 2


async def test_a_flood_fills_neither_memory_nor_disk(ws):
    async with Toolbox(ws, mode="accept_edits", settings={"limits": {"output_bytes": 10**6}}) as box:
        await bash(box, "echo warm | head")
        tracemalloc.start()
        result = await bash(box, "yes | head -c 30000000; head -c 30000000 /dev/zero | tr '\\0' x; echo end")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert os.path.getsize(result.data["output_file"]) == 10**6
    assert peak < 5 * 10**6 and result.text.endswith("xend\n") and "limits.output_bytes" in result.text


async def test_a_deadline_ends_the_whole_tree_and_keeps_the_output(box, nap):
    result = await bash(box, f"trap '' TERM; echo begun; setsid {nap} & {nap}", timeout=1)
    assert (result.status, result.data["state"]) == ("timed_out", "timeout") and "begun" in result.text
    assert not alive(nap)


async def test_a_command_may_tidy_up_at_its_deadline(box, ws, nap):
    await bash(box, f"trap 'touch tidied; exit' TERM; {nap} & wait", timeout=1)
    assert (ws / "tidied").exists()


async def test_output_streams_and_a_stop_by_the_user_keeps_it(box, nap):
    streamed = []
    box.add_listener(lambda event: event.kind == "output" and streamed.append(event.text))
    call = asyncio.create_task(bash(box, f"echo begun; setsid {nap} & {nap}"))
    await until(lambda: streamed == ["begun\n"] and len(alive(nap)) == 2)
    box.cancel()
    result = await call
    assert (result.status, result.data["state"]) == ("cancelled", "cancelled")
    assert result.text.startswith("begun") and "stopped by the user" in result.text and not alive(nap)


async def test_a_cancelled_task_leaves_no_process(box, nap):
    call = asyncio.create_task(bash(box, nap))
    await until(lambda: alive(nap))
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert not alive(nap)


async def test_no_descriptor_is_left_however_a_command_ends(box, nap):
    async def every_ending():
        await bash(box, "touch a; seq 100000")
        await bash(box, "echo a", pty=True)
        await bash(box, nap, timeout=0.05)
        for options in ({"background": True}, {"background": True, "pty": True}):
            await box.call("job_kill", {"job": (await bash(box, nap, **options)).data["job"]})

    await every_ending()
    before = len(os.listdir("/proc/self/fd"))
    await every_ending()
    await until(lambda: len(os.listdir("/proc/self/fd")) <= before, seconds=5)


async def test_a_killed_supervisor_gives_a_result_and_then_a_new_sandbox(box, nap):
    call = asyncio.create_task(bash(box, f"echo begun; {nap}"))
    await until(lambda: alive(nap))
    ancestors = [alive(nap)[0]]
    while ancestors[-1] != os.getpid():
        with open(f"/proc/{ancestors[-1]}/stat") as status:
            ancestors.append(int(status.read().rpartition(")")[2].split()[1]))
    os.kill(ancestors[-2], 9)
    result = await call
    assert (result.status, result.data["state"]) == ("failed", "lost") and "begun" in result.text
    await until(lambda: not alive(nap))
    assert (await bash(box, "echo again")).text == "again\n"


async def test_pty_gives_a_terminal(box):
    script = "test -t 0 -a -t 1 && echo terminal || echo pipe"
    assert (await bash(box, script)).text == "pipe\n"
    assert (await bash(box, f"{script}; stty size", pty=True)).text == "terminal\n50 200\n"


async def test_a_refusal_names_its_rule_and_an_escalation_holds_once(ws, outside):
    write_files(ws, {"save.sh": f"echo x > {outside}/new"})
    yes = Answers("once")
    async with Toolbox(ws, mode="accept_edits", approver=yes) as box:
        assert f"write({outside}" in (await bash(box, "bash save.sh", escalate={})).text and not yes.requests
        assert (await bash(box, "bash save.sh", escalate={"write": ["../outside"]})).data["exit_code"] == 0
        assert yes.requests[0].effects[-1].write == (str(outside),)
        assert (await bash(box, "bash save.sh")).data["exit_code"] == 1


async def test_the_result_tells_of_quarantine(box, ws):
    write_files(ws, {"plant.sh": "echo {} > .mcp.json"})
    assert "quarantine" in (await bash(box, "bash plant.sh")).text and not (ws / ".mcp.json").exists()


async def test_an_approved_file_outside_can_be_edited_in_place(ws, outside):
    need_backend()
    async with Toolbox(ws, mode="accept_edits", approver=Answers("once")) as box:
        result = await bash(box, f"sed -i s/not/also/ {outside}/private.txt")
        assert result.data["exit_code"] == 0, result.text
        write_files(ws, {"move.sh": "cd ../outside; mv private.txt unnamed"})
        moved = await bash(box, "bash move.sh", escalate={"write": ["../outside/private.txt"]})
    assert "did not keep" in moved.text
    assert (outside / "private.txt").read_text() == "also for the agent\n"
