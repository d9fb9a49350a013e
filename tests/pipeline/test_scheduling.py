import asyncio
import os
import random
from contextvars import Context

import pytest

from handrail import Kind, Read, Toolbox, Write, tool
from handrail.pipeline import schedule
from support import Answers, bash, processes_with, until, write_files


def edit(old, new):
    return {"path": "f", "old_string": old, "new_string": new}


async def test_reads_overlap_and_a_write_runs_alone(ws):
    timeline = []
    both_reading = asyncio.Barrier(2)

    @tool(effects=[], kind=Kind.READ)
    async def look(name: str):
        timeline.append(f"+{name}")
        await both_reading.wait()
        timeline.append(f"-{name}")

    @tool
    async def change():
        timeline.append("+w")
        await asyncio.sleep(0.01)
        timeline.append("-w")

    async with Toolbox(ws, mode="bypass", sandbox="off", tools=[look, change]) as box:
        looks = [box.call("look", {"name": name}) for name in "abcd"]
        await asyncio.gather(*looks[:2], box.call("change"), *looks[2:])
    assert timeline[4:6] == ["+w", "-w"]
    assert set(timeline[:4]) == {"+a", "+b", "-a", "-b"}


@pytest.mark.parametrize("mode", ["accept_edits", "default"])
async def test_calls_started_together_see_each_other_in_order(ws, mode):
    async with Toolbox(ws, mode=mode, approver=Answers("once")) as box:
        results = await asyncio.gather(
            box.call("write", {"path": "f", "content": "one\n"}),
            box.call("edit", edit("one", "two")),
            box.call("read", {"path": "f"}),
            box.call("edit", edit("two", "three")),
            bash(box, "cat f"),
        )
    assert all(result.ok for result in results)
    assert "two" in results[2].text and "three" in results[4].text


async def test_no_lock_is_held_during_a_prompt(ws):
    write_files(ws, {"f": "text"})
    asked, answer = asyncio.Event(), asyncio.Future()

    async def slow_person(request):
        asked.set()
        return await answer

    async with Toolbox(ws, sandbox="off", allow=["write(free)"], approver=slow_person) as box:
        waiting = asyncio.create_task(box.call("write", {"path": "asks", "content": ""}))
        await asked.wait()
        assert (await box.call("read", {"path": "f"})).ok
        assert (await box.call("write", {"path": "free", "content": ""})).ok
        answer.set_result("once")
        assert (await waiting).ok


async def test_a_quick_approver_lets_no_later_call_pass(ws, monkeypatch):
    monkeypatch.setattr(schedule, "PATIENCE_SECONDS", 60)
    later = []

    async def approver(request):
        if not later:
            later.append(asyncio.create_task(box.call("read", {"path": "f"}), context=Context()))
            await asyncio.sleep(0.01)
        return "once"

    async with Toolbox(ws, sandbox="off", approver=approver) as box:
        await box.call("write", {"path": "f", "content": "written"})
        assert "written" in (await later[0]).text


async def test_a_tool_may_call_other_tools(ws):
    @tool
    async def both():
        await box.call("write", {"path": "f", "content": "inner"})
        return await box.call("read", {"path": "f"})

    async with Toolbox(ws, mode="bypass", sandbox="off", tools=[both]) as box:
        assert "inner" in (await box.call("both")).text


async def test_a_cancelled_call_frees_the_line_whether_it_ran_or_waited(ws):
    async with Toolbox(ws, mode="accept_edits") as box:
        running = asyncio.create_task(bash(box, "touch began; sleep 61.5"))
        queued = asyncio.create_task(box.call("write", {"path": "never", "content": ""}))
        await until((ws / "began").exists)
        queued.cancel()
        running.cancel()
        outcomes = await asyncio.gather(running, queued, return_exceptions=True)
        assert [type(outcome) for outcome in outcomes] == [asyncio.CancelledError] * 2
        assert (await box.call("write", {"path": "later", "content": ""})).ok
    assert not (ws / "never").exists()


async def test_closing_gives_each_call_its_result(ws):
    async with Toolbox(ws, mode="accept_edits") as box:
        calls = [asyncio.create_task(bash(box, "touch began; sleep 62.5")) for _ in range(3)]
        await until((ws / "began").exists)
    assert [result.status for result in await asyncio.gather(*calls)] == ["cancelled"] * 3
    assert not processes_with("sleep\x0062.5")


async def test_read_only_commands_overlap_and_a_change_waits_for_them(ws):
    os.mkfifo(ws / "gate")
    async with Toolbox(ws, mode="accept_edits", sandbox="off", allow=["bash(touch *)"]) as box:
        commands = ("cat gate", "echo beside", "touch made", "ls made")
        waiting, beside, change, after = (asyncio.create_task(bash(box, command)) for command in commands)
        assert "beside" in (await beside).text
        await asyncio.sleep(0.1)
        assert not (waiting.done() or after.done() or (ws / "made").exists())
        await asyncio.to_thread((ws / "gate").write_text, "open")
        assert "open" in (await waiting).text and (await change).ok
        assert (await after).data["exit_code"] == 0


async def test_a_command_waits_for_an_earlier_read_that_is_being_asked_about(ws):
    write_files(ws, {".env": "", "a": ""})
    order = []

    async def slowly(request):
        await asyncio.sleep(0.1)
        return "once"

    async with Toolbox(ws, mode="accept_edits", approver=slowly) as box:
        box.add_listener(lambda event: event.kind == "result" and order.append(event.tool))
        await asyncio.gather(box.call("read", {"path": ".env"}), bash(box, "touch b"), box.call("ls"))
    assert order == ["read", "bash", "ls"]


async def test_in_plan_mode_a_read_waits_for_a_command_that_fills_tmp(ws):
    async with Toolbox(ws, mode="plan") as box:
        _, read = await asyncio.gather(bash(box, "sleep 0.2; echo late > /tmp/x"), bash(box, "cat /tmp/x"))
    assert "late" in read.text


@pytest.mark.parametrize("seed", range(5))
async def test_any_mix_of_prompts_and_cancellations_ends_with_writes_alone_and_in_order(ws, seed):
    choose = random.Random(seed)
    running, started, clashes = {}, [], []

    async def pause():
        for _ in range(choose.randrange(6)):
            await asyncio.sleep(0)

    def effects(arguments, view):
        return [(Write if arguments["writes"] else Read)(view.resolve(arguments["path"]))]

    @tool(effects=effects)
    async def work(number: int, path: str, writes: bool):
        if running and (writes or any(running.values())):
            clashes.append(number)
        running[number] = writes
        started.extend([number] * writes)
        try:
            await pause()
        finally:
            del running[number]

    async def approver(request):
        await pause()
        box.cancel(str(choose.randrange(60)))
        return choose.choice(("once", "deny"))

    options = {"mode": "accept_edits", "sandbox": "off", "ask": ["read(asked)"]}
    async with Toolbox(ws, tools=[work], approver=approver, **options) as box:
        inputs = [
            {"number": n, "path": choose.choice(("asked", "free")), "writes": choose.random() < 0.3}
            for n in range(40)
        ]
        calls = (box.call("work", given, call_id=str(given["number"])) for given in inputs)
        results = await asyncio.wait_for(asyncio.gather(*calls), 60)
    assert {result.status for result in results} == {"ok", "denied", "cancelled"}
    assert not clashes and started == sorted(started)
