# ruff: noqa: E402
from dataclasses import replace

import pytest

from handrail import Toolbox
from support import need_modules, write_files

need_modules("pydantic_ai")

from pydantic_ai import (
    Agent,
    DeferredToolRequests,
    ModelResponse,
    TextPart,
    ToolApproved,
    ToolCallPart,
)
from pydantic_ai.models.function import FunctionModel

from handrail.adapters.pydantic_ai import HandrailToolset


def agent_calling(box, *calls):
    def model(messages, info):
        if len(messages) == 1:
            return ModelResponse(
                [ToolCallPart(name, arguments, f"c{n}") for n, (name, arguments) in enumerate(calls)]
            )
        return ModelResponse([TextPart(repr(messages[-1]))])

    return Agent(
        FunctionModel(model), toolsets=[HandrailToolset(box)], output_type=[str, DeferredToolRequests]
    )


async def resume(agent, run, approvals, **more):
    results = run.output.build_results(approvals=approvals, **more)
    return await agent.run(message_history=run.all_messages(), deferred_tool_results=results)


@pytest.mark.parametrize("approved", [True, False])
async def test_a_call_waits_for_its_answer(ws, approved):
    async with Toolbox(ws) as box:
        agent = agent_calling(box, ("ls", {"depth": "deep"}), ("bash", {"command": "echo x >> f"}))
        run = await agent.run("go")
        assert list(run.output.metadata) == ["c1"] and not (ws / "f").exists()
        run = await resume(agent, run, {"c1": approved}, metadata={"c1": {"answer": "session"}})
        assert ((await box.check("bash", {"command": "echo x >> f"})).verdict == "allow") is approved
    assert "do not fit" in repr(run.all_messages())
    assert [path.read_text() for path in ws.iterdir()] == ["x\n"] * approved


async def test_an_approval_does_not_overwrite_what_appeared_meanwhile(ws):
    async with Toolbox(ws) as box:
        agent = agent_calling(box, ("write", {"path": "f", "content": "theirs"}))
        run = await agent.run("go")
        write_files(ws, {"f": "mine"})
        await resume(agent, run, {"c0": True})
    assert (ws / "f").read_text() == "mine"


async def test_a_run_resumes_in_a_new_session(ws):
    call = ("bash", {"command": "touch f"})
    async with Toolbox(ws) as box:
        run = await agent_calling(box, call).run("go")
    async with Toolbox(ws) as box:
        await resume(agent_calling(box, call), run, {"c0": True})
    assert (ws / "f").exists()


async def test_each_call_of_a_turn_has_its_own_answer_and_they_run_in_order(ws):
    calls = [("bash", {"command": f"echo {word} >> f"}) for word in ("one", "two", "three")]
    async with Toolbox(ws) as box:
        agent = agent_calling(box, *calls)
        changed = ToolApproved(override_args={"command": "echo four >> f"})
        await resume(agent, await agent.run("go"), {"c0": True, "c1": False, "c2": changed})
    assert (ws / "f").read_text() == "one\nfour\n"


async def test_a_yes_does_not_pass_to_a_later_call_with_the_same_id(ws):
    def model(messages, info):
        return ModelResponse([ToolCallPart("bash", {"command": f"touch {len(messages)}"}, "same")])

    async with Toolbox(ws) as box:
        toolsets = [HandrailToolset(box)]
        agent = Agent(FunctionModel(model), toolsets=toolsets, output_type=[str, DeferredToolRequests])
        run = await resume(agent, await agent.run("go"), {"same": True})
    assert "touch 3" in run.output.metadata["same"]["title"] and [path.name for path in ws.iterdir()] == ["1"]


async def test_a_yes_is_not_for_the_same_call_of_another_conversation(ws):
    call = ("delete", {"path": "f"})
    async with Toolbox(ws, settings={"features": {"deferred_tools": False}}) as box:
        write_files(ws, {"f": "shown\n"})
        first = await agent_calling(box, call).run("go")
        write_files(ws, {"f": "later\n"})
        second = await agent_calling(box, call).run("go")
        assert "has changed" in (await resume(agent_calling(box), first, {"c0": True})).output
        assert "Deleted" in (await resume(agent_calling(box), second, {"c0": True})).output


@pytest.mark.parametrize("has_metadata", [True, False])
async def test_a_history_that_names_no_conversation_needs_the_requests_metadata(ws, has_metadata):
    async with Toolbox(ws) as box:
        run = await agent_calling(box, ("bash", {"command": "touch f"})).run("go")
        history = [replace(message, conversation_id=None) for message in run.all_messages()]
        results = run.output.build_results(
            approve_all=True, metadata=run.output.metadata if has_metadata else {}
        )
        await agent_calling(box).run(message_history=history, deferred_tool_results=results)
    assert (ws / "f").exists() is has_metadata


async def test_other_arguments_do_not_carry_a_yes_over_to_a_changed_file(ws):
    patch = "*** Begin Patch\n*** Delete File: f\n*** End Patch"
    write_files(ws, {"f": "shown\n"})
    async with Toolbox(ws, settings={"features": {"deferred_tools": False}}) as box:
        run = await agent_calling(box, ("apply_patch", {"patch": patch})).run("go")
        write_files(ws, {"f": "later\n"})
        changed = ToolApproved(override_args={"patch": f"{patch}\n"})
        assert "has changed" in (await resume(agent_calling(box), run, {"c0": changed})).output
    assert (ws / "f").exists()


async def test_a_yes_to_someone_elses_question_is_none_to_ours(ws):
    async with Toolbox(ws) as box:
        agent = agent_calling(box, ("write", {"path": "f", "content": "new"}))
        with agent.override(toolsets=[HandrailToolset(box).approval_required()]):
            run = await resume(agent, await agent.run("go"), {"c0": True})
            assert "+new" in run.output.metadata["c0"]["diff"] and not (ws / "f").exists()
            await resume(agent, run, {"c0": True})
    assert (ws / "f").exists()


async def test_a_deferred_tool_works_once_it_has_been_called_and_after_a_restart(ws):
    def model(messages, info):
        is_done = "Made the folder" in repr(messages[-1])
        return ModelResponse([TextPart("done") if is_done else ToolCallPart("mkdir", {"path": "d"})])

    def agent_on(box):
        return Agent(
            FunctionModel(model), toolsets=[HandrailToolset(box)], output_type=[str, DeferredToolRequests]
        )

    async with Toolbox(ws) as box:
        run = await agent_on(box).run("go")
    async with Toolbox(ws) as box:
        await resume(agent_on(box), run, dict.fromkeys(run.output.metadata, True))
    assert (ws / "d").is_dir()
