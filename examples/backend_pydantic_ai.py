"""Handrail as a pydantic-ai workspace. A scripted model stands in; put your own in its place."""

import asyncio

from pydantic_ai import Agent, ModelResponse, RunContext, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from handrail import Toolbox
from handrail.adapters.pydantic_ai import HandrailWorkspace


def scripted(messages, info):
    if len(messages) == 1:
        commands = ["echo hello > hello.txt", "git push"]
        return ModelResponse([ToolCallPart("shell", {"command": command}) for command in commands])
    return ModelResponse([TextPart("".join(part.content for part in messages[-1].parts))])


async def shell(ctx: RunContext, command: str) -> str:
    done = await ctx.workspace.run(command, shell=True, timeout=60)
    return f"Exit code {done.exit_code}\n{done.stdout}{done.stderr}"


async def main():
    async with Toolbox(".", mode="accept_edits", deny=["bash(git push *)"]) as box:
        agent = Agent(FunctionModel(scripted), tools=[shell])
        run = await agent.run("Say hello in a file, and push it.", workspace=HandrailWorkspace(box))
        print(run.output)


asyncio.run(main())
