"""Usage: FRAMEWORK SAVED. Runs an agent in the current folder, and is killed at its first question.

With a SAVED run it says yes to that run's questions. It prints the diffs and results that it comes to see.
"""

import asyncio
import json
import os
import signal
import sys
from pathlib import Path

from handrail import Toolbox

READ = ("read", {"path": "a.txt"})
CALLS = [
    ("bash", {"command": "echo ran >> free.log"}),
    ("edit", {"path": "a.txt", "old_string": "one", "new_string": "two"}),
    ("bash", {"command": "echo ran >> asked.log"}),
]


def die(*shown):
    print(*shown, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


async def pydantic_ai(box, saved):
    from pydantic_ai import (
        Agent,
        DeferredToolRequests,
        DeferredToolResults,
        ModelResponse,
        TextPart,
        ToolCallPart,
    )
    from pydantic_ai.messages import ModelMessagesTypeAdapter
    from pydantic_ai.models.function import FunctionModel

    from handrail.adapters.pydantic_ai import HandrailToolset

    def model(messages, info):
        calls = {1: [READ], 3: CALLS}.get(len(messages), [])
        return ModelResponse([ToolCallPart(*call) for call in calls] or [TextPart(repr(messages[-1]))])

    agent = Agent(
        FunctionModel(model), toolsets=[HandrailToolset(box)], output_type=[str, DeferredToolRequests]
    )
    if not saved.exists():
        run = await agent.run("go")
        saved.write_text(json.dumps([run.all_messages_json().decode(), list(run.output.metadata)]))
        die(run.output.metadata)
    messages, asked = json.loads(saved.read_text())
    yes = DeferredToolResults(approvals=dict.fromkeys(asked, True))
    history = ModelMessagesTypeAdapter.validate_json(messages)
    print((await agent.run(message_history=history, deferred_tool_results=yes)).output)


async def openai_agents(box, saved):
    from agents.testing import function_call

    from handrail.adapters.openai_agents import HandrailTools

    calls = [function_call(*call, call_id=f"c{number}") for number, call in enumerate([READ, *CALLS])]
    await run_openai(HandrailTools(box), [calls[:1], calls[1:]], saved)


async def openai_executors(box, saved):
    from handrail.adapters.openai_agents import HandrailExecutors

    commands = {"commands": [arguments["command"] for name, arguments in CALLS if name == "bash"]}
    patch = {"type": "update_file", "path": "a.txt", "diff": "@@\n-one\n+two\n"}
    calls = [
        {"type": "shell_call", "id": "s", "call_id": "s", "status": "completed", "action": commands},
        {"type": "apply_patch_call", "id": "p", "call_id": "p", "status": "completed", "operation": patch},
    ]
    await run_openai(HandrailExecutors(box), [calls], saved)


async def run_openai(tools, turns, saved):
    from agents import Agent, Runner, RunState
    from agents.testing import ScriptedModel, assistant_message

    agent = Agent(
        "coder", model=ScriptedModel([[assistant_message("done")]] if saved.exists() else turns), tools=tools
    )
    if not saved.exists():
        run = await Runner.run(agent, "go")
        saved.write_text(run.to_state().to_string())
        die(*map(tools.request_for, run.interruptions))
    state = await RunState.from_string(agent, saved.read_text())
    for interruption in state.get_interruptions():
        state.approve(interruption)
    run = await Runner.run(agent, state)
    print([item.output for item in run.new_items if item.type == "tool_call_output_item"])


async def langgraph(box, saved):
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition
    from langgraph.types import Command

    from handrail.adapters.langchain import handrail_tools

    def model(state):
        calls = {1: [READ], 3: CALLS}.get(len(state["messages"]), [])
        calls = [{"id": f"c{n}", "name": name, "args": args} for n, (name, args) in enumerate(calls)]
        return {"messages": [AIMessage("", tool_calls=calls)]}

    builder = StateGraph(MessagesState).add_node(model).add_node(ToolNode(handrail_tools(box)))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge(
        "tools", "model"
    )
    given = Command(resume=True) if saved.exists() else {"messages": ["go"]}
    async with AsyncSqliteSaver.from_conn_string(str(saved)) as saver:
        state = await builder.compile(saver).ainvoke(given, {"configurable": {"thread_id": "1"}})
        if "__interrupt__" in state:
            die(state["__interrupt__"][0].value)
    print(state["messages"])


async def main(framework, saved):
    async with Toolbox(".", allow=["bash(echo *)", "write(free.log)"]) as box:
        await globals()[framework](box, Path(saved))


asyncio.run(main(*sys.argv[1:]))
