import asyncio

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from handrail import BlockingToolbox, Toolbox
from handrail.adapters.langchain import handrail_tools
from support import Answers

THREAD = {"configurable": {"thread_id": "1"}}


def graph_for(box, saver=None):
    builder = StateGraph(MessagesState).add_node(ToolNode(handrail_tools(box))).add_edge(START, "tools")
    return builder.compile(checkpointer=saver or InMemorySaver())


def appending_to(*names):
    calls = [{"id": name, "name": "bash", "args": {"command": f"echo x >> {name}"}} for name in names]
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


async def test_after_a_restart_an_answer_counts_only_if_it_names_its_call(ws):
    saver = InMemorySaver()
    for given in (
        appending_to("f"),
        Command(resume=True),
        Command(resume={"answer": "once", "call_id": "f"}),
    ):
        assert not (ws / "f").exists()
        async with Toolbox(ws) as box:
            await graph_for(box, saver).ainvoke(given, THREAD)
    assert (ws / "f").read_text() == "x\n"


async def test_outside_a_graph_the_approver_is_asked(ws):
    async with Toolbox(ws, approver=Answers("once")) as box:
        (write,) = (tool for tool in handrail_tools(box) if tool.name == "write")
        assert "f" in await write.ainvoke({"path": "f", "content": "x"})
    assert (ws / "f").exists()
