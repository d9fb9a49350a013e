"""Tools that hand a prompt to another agent."""

from pydantic import Field

from handrail.core.context import Context
from handrail.core.plan import Plan
from handrail.core.ports.agents import Agents
from handrail.core.result import Result
from handrail.core.settings import DEFAULT_PROFILE
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.wording import clipped


class PromptInput(ToolInput):
    prompt: str = Field(pattern=r"\S")
    profile: str = DEFAULT_PROFILE
    label: str = Field("", description="A few words that the user sees.")

    def model_post_init(self, context: object, /) -> None:
        # A rule on the default profile must hold for a call that leaves it out.
        self.model_fields_set.add("profile")

    @property
    def shown(self) -> str:
        return clipped(" ".join((self.label.strip() or self.prompt[:200]).split()), 40)


class AgentInput(PromptInput):
    thread: str | None = Field(None, description="An earlier sub-agent's thread, to go on with.")


@tool(kind=Kind.AGENT, feature="agents")
async def agent(args: AgentInput, agents: Agents) -> Plan:
    spawn = agents.spawn(args.profile)

    async def run(context: Context) -> Result:
        return await agents.delegate(context, spawn, args.prompt, args.shown, args.thread)

    return Plan.running(f"Sub-agent: {args.shown}", run, spawn)


@tool(kind=Kind.AGENT, feature="threads", deferred=True)
async def create_thread(args: PromptInput, agents: Agents) -> Plan:
    spawn = agents.spawn(args.profile)

    async def run(context: Context) -> Result:
        thread = agents.start_thread(context, spawn, args.prompt, args.shown)
        return Result(f"Started the thread {thread}. It reports to the user, not to you.", {"thread": thread})

    return Plan.running(f"New thread: {args.shown}", run, spawn)
