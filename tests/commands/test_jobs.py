import asyncio

import pytest

from handrail import Toolbox
from support import Answers, bash, need, need_backend, processes_with, until

AWAIT_GO = "until test -e go; do sleep 0.02; done"


def alive(nap):
    return processes_with(nap.replace(" ", "\0"))


async def start(box, command, **options):
    result = await bash(box, command, background=True, **options)
    assert result.ok, result.text
    return result.data["job"]


async def output(box, job, **options):
    return await box.call("job_output", {"job": job, **options})


async def send(box, job, text, **options):
    return await box.call("job_input", {"job": job, "text": text, **options})


async def test_job_output_gives_only_what_is_new(box, ws):
    job = await start(box, f"printf first; {AWAIT_GO}; echo second; exit 5")
    early = await output(box, job, until="first")
    assert early.text.startswith("first") and early.data == {"state": "running", "job": job}
    assert "no new output" in (await output(box, job)).text
    (ws / "go").touch()
    late = await output(box, job, wait=30)
    assert late.text == f"second\n\nJob {job} exited with code 5."
    assert late.data == {"state": "exit", "exit_code": 5}
    assert job not in (await bash(box, "true")).text


async def test_an_ampersand_makes_a_job_whose_later_output_is_kept(box, ws):
    result = await bash(box, f"({AWAIT_GO}; echo later; exit 1) & echo now")
    assert result.text.startswith("now") and result.data["exit_code"] == 0
    (ws / "go").touch()
    text = (await output(box, result.data["job"], wait=30)).text
    assert text.startswith("later\n") and "exited with code 0" not in text


async def test_a_daemon_is_a_job_too(box, nap):
    job = (await bash(box, f"setsid {nap} > /dev/null 2>&1 < /dev/null &")).data["job"]
    await until(lambda: alive(nap))
    assert (await box.call("job_kill", {"job": job})).data["state"] == "killed" and not alive(nap)


async def test_a_slow_command_moves_to_the_background_unless_it_has_a_timeout(ws):
    async with Toolbox(ws, mode="accept_edits", settings={"shell": {"background_after": 0.1}}) as box:
        assert (await bash(box, "sleep 0.3", timeout=30)).data["exit_code"] == 0
        moved = await bash(box, f"{AWAIT_GO}; echo done")
        assert moved.ok and "exit_code" not in moved.data
        assert "input is closed" in (await send(box, moved.data["job"], "x\n")).text
        (ws / "go").touch()
        assert "done" in (await output(box, moved.data["job"], wait=30)).text


async def test_a_finished_job_is_mentioned_once(box):
    job = await start(box, "echo bye; exit 2")
    async with asyncio.timeout(30):
        while job not in (text := (await box.call("ls", {})).text):
            await asyncio.sleep(0.02)
    assert "exited with code 2" in text and "job_output" in text
    assert job not in (await box.call("ls", {})).text


async def test_a_timeout_holds_in_the_background(box, nap):
    result = await output(box, await start(box, nap, timeout=0.2), wait=30)
    assert result.ok and result.data["state"] == "timeout" and not alive(nap)


async def test_jobs_end_with_their_session(ws, nap):
    async with Toolbox(ws, mode="accept_edits") as box:
        await start(box, f"setsid {nap} & {nap}")
        await until(lambda: len(alive(nap)) == 2)
    assert not alive(nap)


async def test_jobs_are_read_and_killed_while_another_call_runs(box, ws, nap):
    job = await start(box, nap)
    blocking = asyncio.create_task(bash(box, f"touch begun; {AWAIT_GO}"))
    await until((ws / "begun").exists)
    assert (await output(box, job)).ok and (await box.call("job_kill", {"job": job})).ok
    assert not blocking.done()
    (ws / "go").touch()
    await blocking


async def test_an_unknown_job_lists_the_known(box, nap):
    job = await start(box, nap)
    result = await output(box, "7")
    assert result.status == "failed" and job in result.text
    assert (await output(box, 1)).data["job"] == job


async def test_the_number_of_jobs_is_limited(ws, nap):
    async with Toolbox(ws, mode="accept_edits", settings={"shell": {"max_jobs": 1}}) as box:
        await start(box, nap)
        assert "shell.max_jobs" in (await bash(box, nap, background=True)).text


async def test_input_larger_than_a_pipe_arrives_and_can_be_closed(box):
    job = await start(box, "wc -c")
    assert (await send(box, job, "x" * 200_000 + "\n", close=True)).ok
    assert (await output(box, job, wait=30)).text.startswith("200001")
    assert "Nothing was sent" in (await send(box, job, "more")).text


async def test_job_input_can_wait_for_the_answer(box):
    job = await start(box, "cat")
    assert (await send(box, job, "echoed\n", wait=30)).text.startswith("echoed")


async def test_an_interpreter_on_a_terminal_takes_lines_and_ctrl_c(box):
    job = await start(box, "python3 -q", pty=True)
    await output(box, job, until=">>> ")
    await send(box, job, "import time; print(6 * 7); time.sleep(300)\n")
    assert "42" in (await output(box, job, until="42")).text
    await send(box, job, "\x03")
    assert "KeyboardInterrupt" in (await output(box, job, until="KeyboardInterrupt")).text


@pytest.mark.parametrize("shell", ["bash", "cd . && env sh -s", "bash -o pipefail -i"])
async def test_a_deny_rule_holds_for_what_is_typed_into_a_shell(ws, shell):
    async with Toolbox(ws, mode="bypass", deny=["bash(touch *)"], approver=Answers("once")) as box:
        for *earlier, last in (
            ["touch no\n"],
            ["tou", "ch no\n"],
            ["tou\\\n", "ch no\n"],
            ["true\rtouch no\r"],
        ):
            job = await start(box, shell, pty=True)
            assert all([(await send(box, job, piece)).ok for piece in earlier])
            refused = await send(box, job, last)
            assert refused.status == "denied" and "bash(touch *)" in refused.text
    assert not (ws / "no").exists()


async def test_each_input_to_a_shell_is_asked_about(ws):
    answers = Answers("once", "once", "deny")
    async with Toolbox(ws, mode="accept_edits", approver=answers) as box:
        job = await start(box, "bash")
        assert (await send(box, job, "echo $((6 * 7))\n", wait=30)).text.startswith("42")
        assert (await send(box, job, "touchx\x7f no\n")).status == "denied"


async def test_typing_into_an_escalated_job_asks_again(ws, outside):
    answers = Answers("once", "deny")
    async with Toolbox(ws, mode="accept_edits", approver=answers) as box:
        job = await start(box, "python3", escalate={"write": [str(outside)]})
        assert (await send(box, job, "print(1)\n")).status == "denied"
    assert "print(1)" in answers.requests[1].title


async def test_the_plan_mode_closes_the_input_of_a_job_that_can_write(box):
    job = await start(box, "python3")
    box.mode = "plan"
    assert (await send(box, job, "open('made', 'w')\n")).status == "denied"


async def test_a_later_command_sees_and_ends_a_read_only_job(box, nap):
    need_backend()
    need("pgrep")
    started = await bash(box, f"{nap} & echo $!")
    job, pid = started.data["job"], started.text.split()[0]
    assert nap in (await bash(box, "pgrep -a sleep")).text
    assert (await bash(box, f"kill {pid}")).data["exit_code"] == 0
    assert (await box.call("job_output", {"job": job, "wait": 30})).data["state"] == "exit"
