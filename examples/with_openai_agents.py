"""Handrail's tools in the OpenAI Agents SDK. A scripted model stands in; put your own in its place."""

import asyncio

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from handrail import Toolbox
from handrail.adapters.openai_agents import HandrailTools

write = function_call("write", {"path": "hello.txt", "content": "hello\n"}, call_id="1")
scripted = ScriptedModel([[write], [assistant_message("That is all.")]])


async def main():
    async with Toolbox(".") as box:
        tools = HandrailTools(box)
        agent = Agent("coder", instructions=box.instructions(), model=scripted, tools=tools)
        run = await Runner.run(agent, "Say hello in a file.")
        while run.interruptions:
            state = run.to_state()
            for interruption in run.interruptions:
                request = tools.request_for(interruption)  # None if the arguments are not JSON.
                approved = request and input(f"{request.title}\n{request.diff}\nAllow? [y/n] ") == "y"
                (state.approve if approved else state.reject)(interruption)
            run = await Runner.run(agent, state)
        print(run.final_output)


set_tracing_disabled(True)
asyncio.run(main())
