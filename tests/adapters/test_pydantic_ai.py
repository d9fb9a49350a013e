import pytest
from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from handrail import Toolbox
from handrail.adapters.pydantic_ai import HandrailToolset
from support import write_files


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
