import asyncio

import pytest

from handrail import Hook, HookReply
from handrail.agent.model import Usage
from handrail.testing import ScriptedApprover, ScriptedModel, call
from mcp_support import plain
from model_server import ModelServer
from support import bash, need_modules, processes_with, run_cli, snapshot, until, write_files

WORKER = {"profiles": {"worker": {"read_only": False, "prompts": True, "prompt": "Work with care."}}}
WRITE = call("write", path="new.txt", content="new\n")


def names(tools):
    return {tool["name"] for tool in tools}


async def test_the_tools_need_a_model_and_their_switches(open_box):
    async def offered(model, **features):
        box = await open_box(model, settings={"features": features})
        return names(box.schemas("mcp", everything=True)) & {"agent", "create_thread", "list_agents"}

    assert await offered(None) == set()
    assert await offered(ScriptedModel()) == {"agent", "list_agents"}
    assert await offered(ScriptedModel(), agents=False, threads=True) == {"create_thread"}


async def test_a_child_has_its_own_context_and_returns_only_its_conclusion(ws, open_box):
    write_files(ws, {"a.txt": "DETAIL\n"})
    edit = call("edit", path="a.txt", old_string="DETAIL", new_string="x")
    model = ScriptedModel(
        call("agent", prompt="Look"),
        call("read", path="a.txt"),
        "FOUND",
        edit,
        "Done.",
        usage=Usage(10, 5, 0, 0.25),
    )
    outcome = await (await open_box(model)).loop().run("PRIVATE TASK")
    assert "PRIVATE TASK" not in str(model.requests[2]) and "DETAIL" in str(model.requests[2])
    report, edited = model.results
    assert report.text.startswith("FOUND\n\n(Thread ") and "you have not read it" in edited.text
    assert (outcome.usage.tokens, outcome.usage.cost) == (75, 1.25)


async def test_children_run_side_by_side_under_distinct_labels(open_box):
    together = asyncio.Barrier(3)

    async def meet(request):
        await together.wait()
        return "Met."

    model = ScriptedModel([call("agent", prompt="Wait", label="scout")] * 3, meet, meet, meet, "Done.")
    events = []
    assert (await (await open_box(model)).loop(on_event=events.append).run("Go")).ok
    assert {event.data.get("agent") for event in events} == {None, "scout", "scout 2", "scout 3"}


async def test_the_default_child_cannot_write_by_any_road_and_never_prompts(ws, open_box):
    write_files(ws, {"a.txt": "kept\n", ".env": "SECRET=1\n"})
    attempts = [
        WRITE,
        call("bash", command="echo x > a.txt"),
        call("bash", command="python3 -c \"open('b.txt', 'w')\""),
        call("bash", command="touch c.txt", escalate={"unsandboxed": True}),
        call("job_input", job="job-1", text="touch d.txt\n", wait=1),
        call("undo"),
        call("read", path=".env"),
        call("agent", prompt="Write it", profile="worker"),
    ]
    model, approver = ScriptedModel(attempts, "Could not."), ScriptedApprover("once", repeat=True)
    box = await open_box(model, mode="bypass", approver=approver, settings=WORKER)
    await bash(box, "echo by the parent > parent.txt")
    job = (await bash(box, "bash", background=True)).data["job"]
    attempts[4] = call("job_input", job=job, text="touch d.txt\n", wait=1)
    before, asked = snapshot(ws), len(approver.requests)

    assert (await box.call("agent", {"prompt": "Try"})).ok
    assert snapshot(ws) == before and len(approver.requests) == asked
    assert "Read-only file system" in model.results[2].text
    assert {result.status for result in model.results[3:]} == {"denied"}
    assert not names(model.requests[0].tools) & {"agent", "diagnostics"}


async def test_a_profile_can_write_and_ask_but_never_beyond_its_parent(ws, open_box):
    model = ScriptedModel([WRITE, call("write", path="locked.txt", content="")], "Wrote.")
    approver = ScriptedApprover("once", repeat=True)
    box = await open_box(
        model, mode="default", approver=approver, deny=["write(locked.txt)"], settings=WORKER
    )
    await box.call("agent", {"prompt": "Write", "profile": "worker", "label": "scribe"})
    assert [(request.tool, request.agent) for request in approver.requests] == [
        ("agent", ""),
        ("write", "scribe"),
    ]
    assert [result.status for result in model.results] == ["ok", "denied"]
    assert "Work with care." in model.requests[0].system


async def test_nesting_ends_at_the_depth_and_keeps_the_ceiling(ws, open_box):
    deeper = call("agent", prompt="Deeper", profile="worker")
    model = ScriptedModel(deeper, [deeper, WRITE], "Grandchild.", "Child.")
    box = await open_box(model, agent={"max_depth": 2}, settings=WORKER)
    assert (await box.call("agent", {"prompt": "Go"})).text.startswith("Child.")
    assert [message.status for message in model.requests[2].messages[2:]] == ["denied", "denied"]
    assert (
        await (await open_box(model, agent={"max_depth": 0})).call("agent", {"prompt": "Go"})
    ).status == "denied"


async def test_children_share_the_budget(open_box):
    model = ScriptedModel(call("agent", prompt="Go"), call("ls"), repeat=True)
    loop = (await open_box(model, agent={"max_turns": 4})).loop()
    assert ((await loop.run("Go")).stop, len(model.requests)) == ("max_turns", 4)
    assert "did not finish" in loop.thread.messages[-1].text


async def test_children_share_hooks_and_audit_and_a_halt_reaches_the_parent(ws, open_box):
    halt = Hook("pre_tool", lambda given: HookReply(halt=True, reason=f"Depth {given.depth}."), match="ls")
    model = ScriptedModel(call("agent", prompt="Go", label="the scout"), call("ls"))
    outcome = await (await open_box(model, hooks=[halt])).loop().run("Go")
    assert (outcome.stop, outcome.reason) == ("halted", "A hook ended the turn: Depth 1.")
    assert "the scout" in run_cli("audit", "--json", cwd=ws).stdout


async def test_a_child_is_cancelled_with_its_parent(ws, open_box):
    marker = f"marker-{ws.parent.name}"
    model = ScriptedModel(call("agent", prompt="Go"), call("bash", command=f"sleep 600; : {marker}"))
    loop = (await open_box(model)).loop()
    running = asyncio.create_task(loop.run("Go"))
    await until(lambda: processes_with(marker))
    loop.cancel()
    assert (await running).stop == "cancelled" and loop.thread.messages[-1].status == "cancelled"
    await until(lambda: not processes_with(marker))


async def test_a_child_can_be_asked_again_but_the_users_thread_cannot(open_box):
    model = ScriptedModel("Mine.", "First.", "Second.")
    box = await open_box(model)
    own = (await box.loop().run("Hello")).thread
    thread = (await box.call("agent", {"prompt": "One"})).data["thread"]
    await box.call("agent", {"prompt": "Two", "thread": thread})
    assert [message.text for message in model.requests[-1].messages] == ["One", "First.", "Two"]
    for name in (own, "latest", "../x"):
        assert "No sub-agent" in (await box.call("agent", {"prompt": "Tell", "thread": name})).text


async def test_a_profile_may_name_its_own_model(open_box):
    need_modules("pydantic_ai", "openai")
    with ModelServer("From the small one.") as server:
        profiles = {"quick": {"model": "small", "description": "Cheap."}}
        box = await open_box(ScriptedModel(), agent={"base_url": server.url}, settings={"profiles": profiles})
        assert "From the small one." in (await box.call("agent", {"prompt": "Go", "profile": "quick"})).text
    listing = await box.call("list_agents")
    assert "quick (read-only, on small) Cheap." in listing.text and listing.data["models"] == [
        "scripted",
        "small",
    ]
    assert "Did you mean `quick`?" in (await box.call("agent", {"prompt": "Go", "profile": "quik"})).text


@pytest.mark.parametrize("closed_early", [False, True])
async def test_an_independent_thread_outlives_the_turn_but_not_the_session(open_box, closed_early):
    release = asyncio.Event()

    async def answer(request):
        if request.messages[0].text == "Go":
            return "Started."
        await release.wait()
        return "On my own."

    model, events = ScriptedModel(call("create_thread", prompt="Aside"), answer, repeat=True), []
    box = await open_box(model, settings={"features": {"threads": True}})
    loop = box.loop(on_event=events.append)
    assert (await loop.run("Go")).text == "Started."
    await until(lambda: len(model.requests) == 3)
    await box.close() if closed_early else release.set()
    await loop.wait_for_threads()
    assert any(event.kind == "notice" and "On my own." in event.text for event in events) is not closed_early


async def test_a_slow_mcp_server_is_in_the_first_prompt_and_not_in_the_default_childs(open_box, monkeypatch):
    monkeypatch.setattr("handrail.session.mcp_servers.OPENING_SECONDS", 0)
    model = ScriptedModel(call("agent", prompt="Look"), "Found.", "Done.")
    box = await open_box(model, settings={"mcp": {"notes": plain()}})
    await box.loop().run("Go")
    assert ["Echo before you count." in each.system for each in model.requests] == [True, False, True]
