"""The OpenAI Agents SDK's own shell and patch tools, run by Handrail. A scripted model stands in."""

import asyncio

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message

from handrail import Toolbox
from handrail.adapters.openai_agents import HandrailExecutors

create = {"type": "create_file", "path": "hello.txt", "diff": "+hello\n"}
patch = {"type": "apply_patch_call", "id": "1", "call_id": "1", "status": "completed", "operation": create}
cat = {"commands": ["cat hello.txt"]}
shell = {"type": "shell_call", "id": "2", "call_id": "2", "status": "completed", "action": cat}
scripted = ScriptedModel([[patch], [shell], [assistant_message("That is all.")]])


async def main():
    async with Toolbox(".") as box:
        tools = HandrailExecutors(box)
        agent = Agent("coder", instructions=box.instructions(), model=scripted, tools=tools)
        run = await Runner.run(agent, "Say hello in a file.")
        while run.interruptions:
            state = run.to_state()
            for interruption in run.interruptions:
                request = tools.request_for(interruption)
                approved = request and input(f"{request.title}\n{request.diff}\nAllow? [y/n] ") == "y"
                (state.approve if approved else state.reject)(interruption)
            run = await Runner.run(agent, state)
        print(run.final_output)


set_tracing_disabled(True)
asyncio.run(main())
