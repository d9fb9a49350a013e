import asyncio
import base64

import pytest

from handrail import ConfigError, Hook, HookReply, Invalid, Toolbox
from handrail.agent.model import ModelError, ModelUnavailable, Reply, ToolCall, Usage
from handrail.testing import ScriptedApprover, ScriptedModel, call
from support import processes_with, until, write_files

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
MISSING = call("read", path="missing")
WRITE = call("write", path="new.txt", content="new\n")


async def test_a_task_runs_to_its_end_with_results_in_the_order_of_the_calls(ws, open_box):
    write_files(ws, {"a.txt": "old\n"})
    edit = call("edit", path="a.txt", old_string="old", new_string="new")
    model = ScriptedModel(
        ["Looking.", call("read", path="a.txt"), call("nonesuch"), call("ls", "{broken")],
        [edit, call("bash", command="cat a.txt")],
        "Done.",
        usage=Usage(10, 5),
    )
    outcome = await (await open_box(model)).loop().run("Change it")
    assert (outcome.ok, outcome.text, outcome.usage.tokens) == (True, "Done.", 45)
    assert [result.status for result in model.results] == ["ok", "invalid", "invalid", "ok", "ok"]
    assert model.results[-1].text.strip() == "new"


async def test_streamed_arguments_show_a_diff_before_anything_is_written(ws, open_box):
    drafts = []

    def watch(event):
        if event.kind == "diff" and event.data.get("draft"):
            drafts.append((event.text, (ws / "new.txt").exists()))

    model = ScriptedModel(call("write", path="new.txt", content="a line of text\n" * 5), "Done.")
    await (await open_box(model)).loop(on_event=watch).run("Write")
    assert len(drafts) > 2 and not any(written for _, written in drafts)
    assert len(drafts[0][0]) < len(drafts[-1][0])


async def test_loaded_tools_and_images_reach_the_next_request(ws, open_box):
    write_files(ws, {"dot.png": PIXEL})
    model = ScriptedModel([call("tool_search", query="mkdir"), call("read", path="dot.png")], "Done.")
    await (await open_box(model)).loop().run("Look")
    assert ["mkdir" in [tool["name"] for tool in request.tools] for request in model.requests] == [
        False,
        True,
    ]
    assert model.results[1].images[0].content == PIXEL


@pytest.mark.parametrize(
    ("limits", "turn", "stop", "requests"),
    [
        ({"max_turns": 3}, call("ls"), "max_turns", 3),
        ({"max_calls": 3}, [call("ls"), call("ls")], "max_calls", 2),
        ({"max_tokens": 25}, call("ls"), "max_tokens", 2),
        ({}, MISSING, "max_failures", 5),
        ({"max_failures": 2}, call("nonesuch"), "max_failures", 2),
        ({"max_turns": 7}, [MISSING, call("ls")], "max_turns", 7),
        ({"fail_fast": True}, MISSING, "fail_fast", 1),
        ({"fail_fast": True}, call("bash", command="sleep 60", timeout=0.1), "fail_fast", 1),
        ({"fail_fast": True}, call("read", path=".env"), "fail_fast", 1),
        ({"fail_fast": True}, call("nonesuch"), "fail_fast", 1),
        ({"fail_fast": True}, call("read", "{"), "fail_fast", 1),
        ({"fail_fast": True}, call("bash", command="kill -9 $$"), "fail_fast", 1),
        ({"fail_fast": True}, Reply(calls=(call("ls"),), ending="length"), "fail_fast", 1),
        ({}, Reply(calls=(call("ls"),), ending="length"), "max_failures", 5),
        ({}, Reply("Half a sent", ending="length"), "length", 1),
        ({}, Reply(ending="refusal"), "refusal", 1),
        ({}, ModelError("No such\nmodel."), "error", 1),
        ({"retries": 2}, ModelUnavailable("Busy."), "error", 3),
        ({}, ModelUnavailable("Busy.", retry_after=86400), "error", 1),
    ],
)
async def test_a_stop_gives_its_reason_in_one_line(open_box, limits, turn, stop, requests):
    model = ScriptedModel(turn, repeat=True, usage=Usage(10, 5))
    outcome = await (await open_box(model, agent=limits)).loop().run("Go")
    assert (outcome.stop, len(model.requests)) == (stop, requests)
    assert outcome.reason and "\n" not in outcome.reason


async def test_the_time_limit_stops_a_model_that_never_answers(open_box):
    model = ScriptedModel(lambda request: asyncio.Event().wait())
    outcome = await (await open_box(model, agent={"max_seconds": 0.05})).loop().run("Go")
    assert outcome.stop == "max_seconds" and "--max-seconds" in outcome.reason


HALT = Hook("post_tool", lambda given: HookReply(halt=True, reason="Enough."), match="ls")


@pytest.mark.parametrize(
    ("first", "options", "said"),
    [
        (MISSING, {"agent": {"fail_fast": True}}, "missing does not exist"),
        (call("bash", command="exit 3"), {"agent": {"fail_fast": True}}, "exited with code 3"),
        (
            call("build"),
            {"agent": {"fail_fast": True}, "settings": {"shell": {"build_command": "false"}}},
            "in build",
        ),
        (call("ls"), {"agent": {"max_calls": 1}}, "limit of 1 call"),
        (call("ls"), {"hooks": [HALT]}, "Enough."),
    ],
)
async def test_calls_after_a_stop_are_answered_and_do_not_run(ws, open_box, first, options, said):
    loop = (await open_box(ScriptedModel([first, WRITE]), **options)).loop()
    assert said in (await loop.run("Go")).reason
    assert [message.call_id for message in loop.thread.messages[2:]] == ["call_1_1", "call_1_2"]
    assert loop.thread.messages[-1].status == "cancelled" and not (ws / "new.txt").exists()


async def test_ending_a_job_on_purpose_is_clean_and_a_job_that_failed_is_not(open_box):
    model = ScriptedModel(
        call("bash", command="sleep 600", background=True),
        call("job_kill", job="job-1"),
        call("bash", command="sleep 0.3; exit 4", background=True),
        call("job_output", job="job-2", wait=60),
    )
    outcome = await (await open_box(model, agent={"fail_fast": True})).loop().run("Go")
    assert outcome.stop == "fail_fast" and "code 4" in outcome.reason


async def test_a_call_keeps_its_output_when_the_session_closes_under_it(open_box):
    box = await open_box(ScriptedModel(call("bash", command="echo begun; sleep 600")))
    begun = asyncio.Event()
    loop = box.loop(on_event=lambda event: event.kind == "output" and begun.set())
    running = asyncio.create_task(loop.run("Go"))
    await begun.wait()
    await box.close()
    await running
    assert "begun" in loop.thread.messages[-1].text


async def test_a_refused_turn_is_not_sent_again(ws, open_box):
    write_files(ws, {"a.txt": "CAUSE"})
    refused = Reply("CAUSE", (WRITE,), ending="refusal")
    model = ScriptedModel(refused, call("read", path="a.txt"), refused, "Done.")
    loop = (await open_box(model)).loop()
    assert [(await loop.run(task)).stop for task in ("CAUSE", "Read", "Else")] == [
        "refusal",
        "refusal",
        "done",
    ]
    sent = model.requests[-1].messages
    assert len(sent) == 4 and "CAUSE" not in str(sent) and not (ws / "new.txt").exists()


@pytest.mark.parametrize("by_task", [False, True])
async def test_cancelling_ends_the_command_and_answers_every_call(ws, open_box, by_task):
    marker = f"marker-{ws.parent.name}"
    model = ScriptedModel([call("bash", command=f"echo begun; sleep 600; : {marker}"), WRITE], "Resumed.")
    events = []
    loop = (await open_box(model)).loop(on_event=events.append)
    running = asyncio.create_task(loop.run("Go"))
    await until(lambda: any(event.kind == "output" for event in events))
    (running if by_task else loop).cancel()
    await asyncio.wait([running])
    assert running.cancelled() if by_task else running.result().stop == "cancelled"
    await until(lambda: not processes_with(marker))

    assert (await loop.run()).text == "Resumed."
    assert [result.status for result in model.results] == ["cancelled", "cancelled"]
    assert "begun" in model.results[0].text and not (ws / "new.txt").exists()


async def test_retries_back_off_and_heed_the_server(open_box):
    busy = ModelUnavailable("Busy.")
    model = ScriptedModel(busy, busy, ModelUnavailable("Busy.", retry_after=0.06), "Done.")
    events = []
    box = await open_box(model, agent={"retry_seconds": 0.001, "max_turns": 1})
    assert (await box.loop(on_event=events.append).run("Go")).ok
    first, second, third = (event.data["seconds"] for event in events if event.kind == "retry")
    assert first < second < third == 0.06


async def test_calls_with_the_same_id_each_get_a_result(open_box):
    same = ToolCall("same", "ls", "")
    model = ScriptedModel(Reply(calls=(same, same, same._replace(id=""))), "Done.")
    await (await open_box(model)).loop().run("Go")
    assert len({result.call_id for result in model.results if result.status == "ok"}) == 3


async def test_a_no_goes_back_to_the_model(ws, open_box):
    model, approver = (
        ScriptedModel(WRITE, WRITE, WRITE, "Done."),
        ScriptedApprover(("deny", "Not yet."), "once"),
    )
    await (await open_box(model, mode="default", approver=approver, ask=["write(new.txt)"])).loop().run("Go")
    assert "Not yet." in model.results[0].text and "+new" in approver.requests[0].diff
    assert model.results[1].status == "ok"


async def test_a_script_that_runs_out_says_so(open_box):
    outcome = await (await open_box(ScriptedModel(call("ls")))).loop().run("Go")
    assert outcome.stop == "error" and "no turn 2" in outcome.reason


async def test_a_loop_needs_a_model_and_a_task(ws, open_box):
    with pytest.raises(ConfigError, match="No model is set"):
        (await open_box(None)).loop()
    with pytest.raises(Invalid, match="Give a task"):
        await (await open_box(ScriptedModel())).loop().run(" ")
    with pytest.raises(ConfigError, match="is not a model"):
        await Toolbox(ws, model=object()).__aenter__()


async def system_prompt(open_box, **options):
    model = ScriptedModel("Done.")
    await (await open_box(model, **options)).loop().run("Go")
    return model.requests[0].system


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_the_system_prompt_has_the_boundary_the_skills_and_the_guide(ws, open_box, encoding):
    skill = "---\nname: release\ndescription: How to cut a release.\n---\nTag it."
    guide = "Say grüezi.\r\nUse tabs.\r\n".encode(encoding)
    write_files(ws, {"AGENTS.md": guide, ".handrail/skills/release/SKILL.md": skill})
    prompt = await system_prompt(open_box)
    assert f"The workspace is {ws}" in prompt and "- release: How to cut a release." in prompt
    assert prompt.endswith("\n\nSay grüezi.\nUse tabs.")


async def test_a_guide_that_may_not_be_read_is_left_out(ws, outside, open_box):
    write_files(ws, {"AGENTS.md": "not for the agent", ".env": "not for the agent"})
    assert "not for the agent" not in await system_prompt(open_box, deny=["read(AGENTS.md)"])
    for secret in (outside / "private.txt", ws / ".env"):
        (ws / "AGENTS.md").unlink()
        (ws / "AGENTS.md").symlink_to(secret)
        assert "not for the agent" not in await system_prompt(open_box)
