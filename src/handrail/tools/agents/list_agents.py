from handrail.core.plan import Plan
from handrail.core.ports.agents import Agents
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool


@tool(kind=Kind.SESSION, feature="agents", deferred=True)
async def list_agents(args: ToolInput, agents: Agents) -> Plan:
    profiles = agents.profiles()
    lines = [
        f"{name} ({'read-only' if each.read_only else 'may write'}, on {each.model}) {each.description}"
        for name, each in profiles.items()
    ]
    data = {
        "profiles": [
            {"name": name, "description": each.description, "model": each.model, "read_only": each.read_only}
            for name, each in profiles.items()
        ],
        "models": list(dict.fromkeys(each.model for each in profiles.values())),
    }
    return Plan.answering("List the agent profiles", Result("\n".join(map(str.rstrip, lines)), data))
