# ruff: noqa: E402
import asyncio
import os

import pytest

from handrail import BlockingToolbox, Toolbox
from support import Answers, need_modules

need_modules("langchain_core", "langgraph")

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from handrail.adapters.langchain import handrail_tools

THREAD = {"configurable": {"thread_id": "1"}}


def graph_for(box, saver=None):
    builder = StateGraph(MessagesState).add_node(ToolNode(handrail_tools(box))).add_edge(START, "tools")
    return builder.compile(checkpointer=saver or InMemorySaver())


def appending_to(*names, call_id=None):
    calls = [
        {"id": call_id or name, "name": "bash", "args": {"command": f"echo x >> {name}"}} for name in names
    ]
    return {"messages": [AIMessage("", tool_calls=calls)]}


async def answer_all(invoke):
    """One call is allowed by a rule, two get a yes and one a no."""
    state = await invoke(appending_to("free", "yes1", "no", "yes2"), THREAD)
    asked = []
    while "__interrupt__" in state:
        asked.append(state["__interrupt__"][0].value["call_id"])
        state = await invoke(Command(resume="not that one" if asked[-1] == "no" else True), THREAD)
    assert sorted(asked) == ["no", "yes1", "yes2"]
    assert [message.status for message in state["messages"][1:]] == ["success", "success", "error", "success"]
    assert "not that one" in state["messages"][3].content


@pytest.mark.parametrize("blocking", [False, True])
async def test_each_answer_reaches_its_call_and_each_effect_happens_once(ws, blocking):
    rules = {"allow": ["bash(echo *)", "write(free)"]}
    if blocking:
        with BlockingToolbox(ws, **rules) as box:
            graph = graph_for(box)
            await answer_all(lambda *given: asyncio.to_thread(graph.invoke, *given))
    else:
        async with Toolbox(ws, **rules) as box:
            await answer_all(graph_for(box).ainvoke)
    assert {path.name: path.read_text() for path in ws.iterdir()} == dict.fromkeys(
        ["free", "yes1", "yes2"], "x\n"
    )


async def restarted(ws, saver, given, **options):
    """The question on which the graph pauses, in a session of its own."""
    async with Toolbox(ws, **options) as box:
        state = await graph_for(box, saver).ainvoke(given, THREAD)
    return state["__interrupt__"][0].value if "__interrupt__" in state else None


async def test_after_a_restart_an_answer_counts_for_the_question_that_was_open_or_that_it_names(ws):
    saver = InMemorySaver()
    first = await restarted(ws, saver, appending_to("f", "g", call_id="repeated"))
    assert await restarted(ws, saver, Command(resume={"answer": "once", "key": "another"})) == first
    second = await restarted(ws, saver, Command(resume=True))
    assert not await restarted(ws, saver, Command(resume={"answer": "deny", "key": second["key"]}))
    assert os.listdir(ws) == [first["title"].split()[-1]]


async def test_a_yes_to_a_question_that_this_state_folder_never_asked_is_asked_again(ws, tmp_path):
    saver = InMemorySaver()
    question = await restarted(ws, saver, appending_to("f"))
    yes = Command(resume={"answer": "once", "key": question["key"]})
    assert await restarted(ws, saver, yes, state_dir=tmp_path / "other") and not os.listdir(ws)


async def test_a_pause_waits_for_the_calls_that_run(ws):
    saver, given = InMemorySaver(), appending_to("f", "g")
    given["messages"][0].tool_calls[0]["args"]["command"] = "sleep 0.3; echo x >> f"
    await restarted(ws, saver, given)
    assert "g" in (await restarted(ws, saver, Command(resume=True)))["title"]
    assert (ws / "f").read_text() == "x\n"


async def test_a_call_that_was_cut_off_does_not_run_again(ws):
    saver, given = InMemorySaver(), appending_to("f")
    given["messages"][0].tool_calls[0]["args"]["command"] += "; sleep 60"
    async with Toolbox(ws, mode="accept_edits") as box:
        running = asyncio.create_task(graph_for(box, saver).ainvoke(given, THREAD))
        while not (ws / "f").exists():
            await asyncio.sleep(0.01)
        running.cancel()
        await asyncio.wait([running])
    async with Toolbox(ws, mode="accept_edits") as box:
        state = await graph_for(box, saver).ainvoke(None, THREAD)
    assert "Not run again" in state["messages"][-1].content and (ws / "f").read_text() == "x\n"


async def test_a_node_that_makes_one_call_twice_runs_it_twice_and_no_more(ws):
    async with Toolbox(ws, allow=["bash(echo *)", "write(free)"]) as box:
        (bash,) = (tool for tool in handrail_tools(box) if tool.name == "bash")

        async def node(state):
            for name in ("free", "asked", "free", "asked"):
                await bash.ainvoke({"command": f"echo x >> {name}"})

        graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile(InMemorySaver())
        given = [{"messages": []}, Command(resume=True), Command(resume=True)]
        assert ["__interrupt__" in await graph.ainvoke(each, THREAD) for each in given] == [True, True, False]
    assert [path.read_text() for path in ws.iterdir()] == ["x\nx\n"] * 2


@pytest.mark.parametrize("blocking", [False, True])
async def test_calls_of_one_turn_take_effect_in_their_order(ws, blocking):
    commands = [{"command": f"echo {number} >> f"} for number in range(8)]
    calls = [{"id": str(number), "name": "bash", "args": each} for number, each in enumerate(commands)]
    given = {"messages": [AIMessage("", tool_calls=calls)]}
    if blocking:
        with BlockingToolbox(ws, mode="accept_edits") as box:
            graph_for(box).invoke(given, {**THREAD, "max_concurrency": 1})
    else:
        async with Toolbox(ws, mode="accept_edits") as box:
            await graph_for(box).ainvoke(given, THREAD)
    assert (ws / "f").read_text().split() == list("01234567")


async def test_outside_a_graph_the_approver_is_asked(ws):
    async with Toolbox(ws, approver=Answers("once")) as box:
        (write,) = (tool for tool in handrail_tools(box) if tool.name == "write")
        assert "f" in await write.ainvoke({"path": "f", "content": "x"})
    assert (ws / "f").exists()


def graph_of(node, saver):
    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile(saver)


def named(box):
    return {each.name: each for each in handrail_tools(box)}


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
async def test_going_on_without_an_answer_does_not_repeat_the_last_yes(ws, durability):
    async with Toolbox(ws) as box:
        graph = graph_for(box)
        for given in (appending_to("f", "g"), Command(resume=True), None):
            state = await graph.ainvoke(given, THREAD, durability=durability)
        assert os.listdir(ws) == ["f"]
        await graph.ainvoke(
            Command(resume={state["__interrupt__"][0].id: True}), THREAD, durability=durability
        )
    assert (ws / "g").exists()


async def test_a_subgraph_resumes_from_the_config_of_its_state(ws):
    async with Toolbox(ws) as box:
        inner = StateGraph(MessagesState).add_node(ToolNode(handrail_tools(box))).add_edge(START, "tools")
        graph = graph_of(inner.compile(), InMemorySaver())
        await graph.ainvoke(appending_to("f", "g"), THREAD)
        for _ in "fg":
            state = await graph.ainvoke(Command(resume=True), (await graph.aget_state(THREAD)).config)
    assert "__interrupt__" not in state and [path.read_text() for path in ws.iterdir()] == ["x\n"] * 2


async def test_a_nodes_own_questions_get_their_own_answers(ws):
    heard = []

    async def node(state):
        before = interrupt("before")
        await named(box)["bash"].ainvoke({"command": "touch f"})
        heard.extend([before, interrupt("after")])

    async with Toolbox(ws) as box:
        graph = graph_of(node, InMemorySaver())
        for given in ({"messages": []}, *(Command(resume=each) for each in ("first", True, "last"))):
            await graph.ainvoke(given, THREAD)
    assert heard == ["first", "last"] and (ws / "f").exists()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("delay", [0, 0.1])
async def test_a_yes_to_another_tools_question_is_none_to_ours(ws, order, delay):
    @tool
    async def ask_human() -> str:
        """Ask."""
        await asyncio.sleep(delay)
        return str(interrupt("Tabs?"))

    calls = [{"id": "1", "name": "ask_human", "args": {}}, *appending_to("f")["messages"][0].tool_calls]
    async with Toolbox(ws) as box:
        graph = graph_of(ToolNode([ask_human, *handrail_tools(box)]), InMemorySaver())
        state = await graph.ainvoke({"messages": [AIMessage("", tool_calls=calls[::order])]}, THREAD)
        for _ in range(4):
            if "__interrupt__" in state:
                await asyncio.sleep(0.15)  # The tool that lost the race goes on by itself.
                answer = state["__interrupt__"][0].value == "Tabs?" or "deny"
                state = await graph.ainvoke(Command(resume=answer), THREAD)
    assert "__interrupt__" not in state and not os.listdir(ws)


async def test_a_read_from_before_a_restart_still_counts(ws):
    async def node(state):
        await named(box)["read"].ainvoke({"path": "f"})
        await named(box)["bash"].ainvoke({"command": "touch asked"})
        await named(box)["edit"].ainvoke({"path": "f", "old_string": "one", "new_string": "two"})
        return {"messages": [await named(box)["read"].ainvoke({"path": "f"})]}

    (ws / "f").write_text("one\n")
    graph = graph_of(node, InMemorySaver())
    for given in ({"messages": []}, Command(resume=True)):
        async with Toolbox(ws, allow=["write(f)"]) as box:
            state = await graph.ainvoke(given, THREAD)
    assert "two" in state["messages"][-1].content
