"""Handrail's tools in a pydantic-ai agent. A scripted model stands in; put your own in its place."""

import asyncio

from pydantic_ai import Agent, DeferredToolRequests, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from handrail import Toolbox
from handrail.adapters.pydantic_ai import HandrailToolset


def scripted(messages, info):
    if len(messages) == 1:
        return ModelResponse([ToolCallPart("write", {"path": "hello.txt", "content": "hello\n"})])
    return ModelResponse([TextPart(messages[-1].parts[0].content)])


async def main():
    async with Toolbox(".") as box:
        toolset = HandrailToolset(box)
        agent = Agent(FunctionModel(scripted), toolsets=[toolset], output_type=[str, DeferredToolRequests])
        run = await agent.run("Say hello in a file.")
        while isinstance(requests := run.output, DeferredToolRequests):
            answers = {}
            for call_id, request in requests.metadata.items():
                answers[call_id] = input(f"{request['title']}\n{request['diff']}\nAllow? [y/n] ") == "y"
            results = requests.build_results(approvals=answers)
            run = await agent.run(message_history=run.all_messages(), deferred_tool_results=results)
        print(run.output)


asyncio.run(main())
