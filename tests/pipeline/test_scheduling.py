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


@tool(effects=[], kind=Kind.SESSION)
async def pass_by():
    """Takes no place in line."""


async def let_others_advance(box):
    """Send a call through every step. Those that began earlier have then got as far as they may."""
    assert (await asyncio.create_task(box.call("pass_by"), context=Context())).ok


def events_of(box):
    """Each event from now on, as its kind and its call's id."""
    seen = []
    box.add_listener(lambda event: seen.append((event.kind, event.call_id)))
    return seen


def start(box, call_id, command):
    return asyncio.create_task(box.call("bash", {"command": command}, call_id=call_id))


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
        await let_others_advance(box)
        timeline.append("-w")

    async with Toolbox(ws, mode="bypass", sandbox="off", tools=[look, change, pass_by]) as box:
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
            await let_others_advance(box)
        return "once"

    async with Toolbox(ws, sandbox="off", approver=approver, tools=[pass_by]) as box:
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
    async with Toolbox(
        ws, mode="accept_edits", sandbox="off", allow=["bash(touch *)"], tools=[pass_by]
    ) as box:
        seen = events_of(box)
        commands = ("cat gate", "echo beside", "touch made", "ls made")
        waiting, beside, change, after = (start(box, command, command) for command in commands)
        assert "beside" in (await beside).text
        await until(lambda: ("title", "touch made") in seen)
        await let_others_advance(box)
        assert not waiting.done() and not {("decision", "touch made"), ("title", "ls made")} & set(seen)
        await asyncio.to_thread((ws / "gate").write_text, "open")
        assert "open" in (await waiting).text and (await change).ok
        assert (await after).data["exit_code"] == 0


async def test_a_command_waits_for_an_earlier_read_that_is_being_asked_about(ws, monkeypatch):
    monkeypatch.setattr(schedule, "PATIENCE_SECONDS", 0)
    write_files(ws, {".env": "", "a": ""})

    async def slowly(request):
        await until(lambda: ("title", "bash") in seen)
        await let_others_advance(box)
        return "once"

    async with Toolbox(ws, mode="accept_edits", approver=slowly, tools=[pass_by]) as box:
        seen = events_of(box)
        calls = {"read": {"path": ".env"}, "bash": {"command": "touch b"}, "ls": {}}
        results = await asyncio.gather(*(box.call(name, calls[name], call_id=name) for name in calls))
    assert all(result.ok for result in results)
    assert [name for kind, name in seen if kind == "result" and name in calls] == list(calls)
    assert seen.index(("result", "read")) < seen.index(("decision", "bash"))


async def test_in_plan_mode_a_read_waits_for_a_command_that_fills_tmp(ws):
    os.mkfifo(ws / "gate")
    async with Toolbox(ws, mode="plan", tools=[pass_by]) as box:
        seen = events_of(box)
        fill, read = start(box, "fill", "cat gate > /tmp/x"), start(box, "read", "cat /tmp/x")
        with await asyncio.to_thread(open, ws / "gate", "w") as gate:
            await let_others_advance(box)
            assert ("title", "read") not in seen
            gate.write("late")
        assert (await fill).ok and "late" in (await read).text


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
