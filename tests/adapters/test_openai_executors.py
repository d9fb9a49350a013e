# ruff: noqa: E402
import json

import pytest

from handrail import Toolbox
from support import Answers, need_modules, write_files

need_modules("agents")

from agents import Agent, RunConfig, Runner, ShellTool
from agents.testing import ScriptedModel, assistant_message

from handrail.adapters.openai_agents import HandrailExecutors


def shell(*commands, **more):
    return {"type": "shell_call", "action": {"commands": list(commands), **more}}


def patch(action, path, **more):
    return {"type": "apply_patch_call", "operation": {"type": f"{action}_file", "path": path, **more}}


def agent_calling(tools, *calls):
    turns = [
        [call | {"id": f"i{n}", "call_id": f"c{n}", "status": "completed"}] for n, call in enumerate(calls)
    ]
    return Agent("coder", model=ScriptedModel([*turns, [assistant_message("done")]]), tools=tools)


async def run(agent, given="go"):
    return await Runner.run(agent, given, run_config=RunConfig(tracing_disabled=True))


def outputs(result):
    return [item.raw_item for item in result.new_items if item.type == "tool_call_output_item"]


async def test_each_command_is_judged_and_has_its_own_outcome(ws):
    write_files(ws, {".env": "TOKEN=a-value-that-stays-hidden\n"})
    calls = shell("echo hi; exit 3", "git push", "grep -r TOKEN ."), shell("sleep 60", timeout_ms=100)
    async with Toolbox(ws, mode="accept_edits", deny=["bash(git push *)"]) as box:
        first, second = outputs(await run(agent_calling(HandrailExecutors(box), *calls)))
    exited, denied, searched = first["output"]
    assert exited["stdout"].startswith("hi") and exited["outcome"] == {"type": "exit", "exit_code": 3}
    assert "bash(git push *)" in denied["stderr"] and denied["outcome"]["exit_code"] == 126
    assert "stays-hidden" not in str(searched)
    assert second["output"][0]["outcome"] == {"type": "timeout"}


async def test_patches_create_change_move_and_delete_and_are_undone(ws):
    write_files(ws, {"old.txt": "old\n"})
    calls = [
        patch("create", "d/a.txt", diff="+one\n+*** End Patch\n+two\n"),
        patch("update", "d/a.txt", diff="@@\n *** End Patch\n-two\n+three\n*** End of File", move_to="b.txt"),
        patch("delete", "old.txt"),
        patch("update", "b.txt", diff="@@\n-absent\n+x\n"),
    ]
    async with Toolbox(ws, mode="accept_edits") as box:
        results = outputs(await run(agent_calling(HandrailExecutors(box), *calls)))
        assert [each["status"] for each in results] == ["completed"] * 3 + ["failed"], results
        assert (ws / "b.txt").read_text() == "one\n*** End Patch\nthree\n" and not (ws / "old.txt").exists()
        assert (await box.undo(back_to=0)).ok
    assert [path.name for path in ws.iterdir()] == ["old.txt"]


@pytest.mark.parametrize(
    "call",
    [
        patch("create", "a\n*** Delete File: kept", diff="+x"),
        patch("create", "a", diff="+x\n  *** Delete File: kept"),
        patch("update", "kept", diff="*** Move to: a\n@@\n-x\n+y"),
        patch("update", "kept", diff="@@\n-x\n+y", move_to="a\n*** Add File: b"),
    ],
)
async def test_an_operation_cannot_name_a_second_file(ws, call):
    write_files(ws, {"kept": "x\n"})
    async with Toolbox(ws, mode="accept_edits") as box:
        (result,) = outputs(await run(agent_calling(HandrailExecutors(box), call)))
    assert result["status"] == "failed" and [path.name for path in ws.iterdir()] == ["kept"]


@pytest.mark.parametrize("approved", [True, False])
async def test_one_question_shows_all_the_commands_that_need_it(ws, approved):
    async with Toolbox(ws) as box:
        tools = HandrailExecutors(box)
        paused = await run(agent := agent_calling(tools, shell("ls", "echo x >> f", "echo x >> f")))
        assert tools.request_for(paused.interruptions[0]).title == "Run echo x >> f\nRun echo x >> f"
        state = paused.to_state()
        (state.approve if approved else state.reject)(paused.interruptions[0])
        await run(agent, state)
    assert [path.read_text() for path in ws.iterdir()] == ["x\nx\n"] * approved


async def test_an_operation_that_was_not_shown_is_not_covered_by_the_yes(ws):
    both = {"operations": [patch("create", name, diff="+x")["operation"] for name in "ab"]}
    call = {"type": "custom_tool_call", "name": "apply_patch", "input": json.dumps(both)}
    async with Toolbox(ws) as box:
        tools = HandrailExecutors(box)
        paused = await run(agent := agent_calling(tools, call))
        shown = [effect.target.shown for effect in tools.request_for(paused.interruptions[0]).effects]
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        await run(agent, state)
    assert [path.name for path in ws.iterdir()] == shown == ["a"]


@pytest.mark.parametrize("answer", ["once", "deny"])
async def test_the_executor_alone_asks_the_approver(ws, answer):
    async with Toolbox(ws, approver=Answers(answer)) as box:
        await run(agent_calling([ShellTool(HandrailExecutors(box).shell.executor)], shell("touch f")))
    assert (ws / "f").exists() is (answer == "once")
