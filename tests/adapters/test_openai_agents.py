import pytest
from agents import Agent, RunConfig, Runner
from agents.testing import ScriptedModel, assistant_message, function_call

from handrail import Toolbox
from handrail.adapters.openai_agents import HandrailTools


def agent_calling(box, *turns):
    steps = [
        [function_call(name, arguments, call_id=f"c{t}{n}") for n, (name, arguments) in enumerate(turn)]
        for t, turn in enumerate(turns)
    ]
    return Agent(
        "coder", model=ScriptedModel([*steps, [assistant_message("done")]]), tools=HandrailTools(box)
    )


async def run(agent, given="go"):
    return await Runner.run(agent, given, run_config=RunConfig(tracing_disabled=True))


def outputs(result):
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


@pytest.mark.parametrize("approved", [True, False])
async def test_a_call_waits_for_its_answer(ws, approved):
    async with Toolbox(ws) as box:
        agent = agent_calling(box, [("bash", {"command": "echo x >> f"})])
        paused = await run(agent)
        (interruption,) = paused.interruptions
        assert "echo x" in agent.tools.request_for(interruption).title and not (ws / "f").exists()
        state = paused.to_state()
        (state.approve if approved else state.reject)(interruption)
        assert (await run(agent, state)).final_output == "done"
    assert [path.read_text() for path in ws.iterdir()] == ["x\n"] * approved


async def test_calls_of_one_turn_see_each_other_and_deferred_tools_are_enabled_once_loaded(ws):
    first = [
        ("write", {"path": "f", "content": "fresh"}),
        ("read", {"path": "f"}),
        ("tool_search", {"query": "move"}),
    ]
    async with Toolbox(ws, mode="accept_edits") as box:
        agent = agent_calling(box, first)
        result = await run(agent)
    assert "fresh" in outputs(result)[1]
    assert ["move" in [tool.name for tool in call.tools] for call in agent.model.calls] == [False, True]


async def test_approving_a_tool_for_good_does_not_cover_leaving_the_sandbox(ws):
    leaves = {"command": "touch outside-made", "escalate": {"unsandboxed": True}}
    async with Toolbox(ws) as box:
        agent = agent_calling(box, [("bash", {"command": "touch a"})], [("bash", leaves)])
        paused = await run(agent)
        state = paused.to_state()
        state.approve(paused.interruptions[0], always_approve=True)
        assert "each time" in outputs(await run(agent, state))[-1]
    assert [path.name for path in ws.iterdir()] == ["a"]
