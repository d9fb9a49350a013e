"""Handrail's tools in a LangGraph graph. A scripted model stands in; put your own in its place."""

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from handrail import BlockingToolbox
from handrail.adapters.langchain import handrail_tools


def model(state):  # With a real one: {"messages": [llm.bind_tools(tools).invoke(state["messages"])]}
    if len(state["messages"]) == 1:
        call = {"id": "1", "name": "write", "args": {"path": "hello.txt", "content": "hello\n"}}
        return {"messages": [AIMessage("", tool_calls=[call])]}
    return {"messages": [AIMessage(state["messages"][-1].content)]}


with BlockingToolbox(".") as box:
    builder = StateGraph(MessagesState).add_node(model).add_node(ToolNode(handrail_tools(box)))
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge(
        "tools", "model"
    )
    graph = builder.compile(checkpointer=InMemorySaver())

    thread = {"configurable": {"thread_id": "1"}}
    state = graph.invoke({"messages": ["Say hello in a file."]}, thread)
    while "__interrupt__" in state:
        request = state["__interrupt__"][0].value
        typed = input(f"{request['title']}\n{request['diff']}\nAllow? [y/n] ")
        state = graph.invoke(Command(resume="once" if typed == "y" else "deny"), thread)
    print(state["messages"][-1].content)
