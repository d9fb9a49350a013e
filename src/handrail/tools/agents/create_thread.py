from handrail.core.context import Context
from handrail.core.plan import Plan
from handrail.core.ports.agents import Agents
from handrail.core.result import Result
from handrail.core.tool import Kind, tool
from handrail.tools.agents.agent import PromptInput


@tool(kind=Kind.AGENT, feature="threads", deferred=True)
async def create_thread(args: PromptInput, agents: Agents) -> Plan:
    spawn = agents.spawn(args.profile)

    async def run(context: Context) -> Result:
        thread = agents.start_thread(context, spawn, args.prompt, args.shown)
        return Result(f"Started the thread {thread}. It reports to the user, not to you.", {"thread": thread})

    return Plan.running(f"New thread: {args.shown}", run, spawn)
