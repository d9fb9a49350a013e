# ruff: noqa: E402
from contextlib import suppress

import pytest

from handrail import Toolbox, tool
from support import need_modules

need_modules("agents")

from agents import Agent, ModelBehaviorError, RunConfig, Runner, RunState
from agents.testing import ScriptedModel, assistant_message, function_call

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


async def test_calls_of_one_turn_see_each_other_and_a_deferred_tool_has_its_schema_once_loaded(ws):
    first = [
        ("write", {"path": "f", "content": "fresh"}),
        ("read", {"path": "f"}),
        ("tool_search", {"query": "move"}),
    ]
    async with Toolbox(ws, mode="accept_edits") as box:
        agent = agent_calling(box, first)

        async def arguments_of_move():
            (move,) = (each for each in await agent.get_all_tools(None) if each.name == "move")
            return list(move.params_json_schema["properties"])

        assert not await arguments_of_move()
        assert "fresh" in outputs(await run(agent))[1]
        assert await arguments_of_move() == ["source", "destination"]


async def test_a_deferred_tool_that_was_not_loaded_gives_a_result(ws):
    async with Toolbox(ws, mode="accept_edits") as box:
        result = await run(agent_calling(box, [("mkdir", {"name": "d"})], [("mkdir", {"path": "d"})]))
    assert "path" in outputs(result)[0] and (ws / "d").is_dir()


async def test_many_deferred_tools_do_not_pass_the_limit_of_the_api(ws):
    tools = [tool(name=f"t{number}", effects=[], deferred=True)(nothing) for number in range(150)]
    async with Toolbox(ws, tools=tools) as box:
        await run(agent := agent_calling(box))
    assert len(agent.model.calls[0].tools) == 100


def nothing() -> None:
    """Do nothing."""


async def test_a_question_that_is_left_open_keeps_what_was_shown(ws):
    (ws / "f").write_text("old\n")
    async with Toolbox(ws) as box:
        saved = (await run(agent_calling(box, [("delete", {"path": "f"})]))).to_state().to_string()
    (ws / "f").write_text("new\n")
    async with Toolbox(ws) as box:
        agent = agent_calling(box)
        paused = await run(agent, await RunState.from_string(agent, saved))
        assert "-old" in agent.tools.request_for(paused.interruptions[0]).diff
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        assert "has changed" in outputs(await run(agent, state))[0]
    assert (ws / "f").exists()


async def test_a_yes_to_a_question_that_this_state_folder_never_asked_does_nothing(ws, tmp_path):
    async with Toolbox(ws) as box:
        saved = (await run(agent_calling(box, [("bash", {"command": "touch f"})]))).to_state().to_string()
    async with Toolbox(ws, state_dir=tmp_path / "other") as box:
        state = await RunState.from_string(agent := agent_calling(box), saved)
        state.approve(state.get_interruptions()[0])
        assert "another workspace or state folder" in outputs(await run(agent, state))[0]
    assert not (ws / "f").exists()


async def test_approving_a_tool_for_good_does_not_cover_leaving_the_sandbox(ws):
    leaves = {"command": "touch outside-made", "escalate": {"unsandboxed": True}}
    async with Toolbox(ws) as box:
        agent = agent_calling(box, [("bash", {"command": "touch a"})], [("bash", leaves)])
        paused = await run(agent)
        state = paused.to_state()
        state.approve(paused.interruptions[0], always_approve=True)
        assert "each time" in outputs(await run(agent, state))[-1]
    assert [path.name for path in ws.iterdir()] == ["a"]


async def test_a_change_may_build_on_an_earlier_call_of_its_turn(ws):
    turn = [
        ("bash", {"command": "echo one > f"}),
        ("read", {"path": "f"}),
        ("edit", {"path": "f", "old_string": "one", "new_string": "two"}),
        ("edit", {"path": "f", "old_string": "two", "new_string": "three"}),
    ]
    async with Toolbox(ws, mode="accept_edits") as box:
        result = await run(agent_calling(box, turn))
    assert (ws / "f").read_text() == "three\n", outputs(result)


async def test_several_answers_survive_a_restart(ws):
    turn = [("bash", {"command": f"echo x >> {name}"}) for name in ("yes", "no", "also")]
    async with Toolbox(ws) as box:
        saved = (await run(agent_calling(box, turn))).to_state().to_string()
    async with Toolbox(ws) as box:
        agent = agent_calling(box)
        state = await RunState.from_string(agent, saved)
        for interruption in state.get_interruptions():
            (state.reject if ">> no" in interruption.arguments else state.approve)(interruption)
        assert (await run(agent, state)).final_output == "done"
    assert {path.name: path.read_text() for path in ws.iterdir()} == {"yes": "x\n", "also": "x\n"}


async def test_a_yes_does_not_pass_to_a_later_call_with_the_same_id(ws):
    turns = [[function_call("bash", {"command": f"touch {name}"}, call_id="same")] for name in "ab"]
    async with Toolbox(ws) as box:
        model = ScriptedModel([*turns, [assistant_message("done")]])
        agent = Agent("coder", model=model, tools=HandrailTools(box))
        paused = await run(agent)
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        with suppress(ModelBehaviorError):
            await run(agent, state)
    assert [path.name for path in ws.iterdir()] == ["a"]


async def test_the_sdk_asks_about_broken_arguments_and_there_is_no_request_to_show(ws):
    async with Toolbox(ws) as box:
        agent = agent_calling(box, [("write", '{"path": "f')])
        paused = await run(agent)
        assert agent.tools.request_for(paused.interruptions[0]) is None
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        assert "JSON" in outputs(await run(agent, state))[0]


async def test_an_approval_reaches_a_tool_under_another_agents_name(ws):
    async with Toolbox(ws, dialect="claude") as box:
        agent = agent_calling(box, [("Write", {"file_path": "a.txt", "content": "a"})])
        paused = await run(agent)
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        await run(agent, state)
    assert (ws / "a.txt").read_text() == "a"


async def test_runs_that_make_the_same_call_do_not_share_a_yes(ws):
    async def asked():
        return (await run(agent_calling(box, [("delete", {"path": "f"})]))).to_state().to_string()

    async def approved(saved):
        state = await RunState.from_string(agent := agent_calling(box), saved)
        state.approve(state.get_interruptions()[0])
        return outputs(await run(agent, state))[0]

    async with Toolbox(ws) as box:
        (ws / "f").write_text("old\n")
        first, second = await asked(), await asked()
        assert "Deleted" in await approved(second)
        (ws / "f").write_text("new\n")
        third = await asked()
        assert "has changed" in await approved(first) and "answer before" in await approved(second)
        assert "Deleted" in await approved(third)
