from itertools import takewhile

from pydantic import Field

from handrail.core.context import Context
from handrail.core.plan import Plan
from handrail.core.ports.session import ToolIndex
from handrail.core.result import Result
from handrail.core.tool import Kind, Tool, ToolInput, tool
from handrail.core.wording import count, listed
from handrail.tools.session.ranking import ranked


class ToolSearchInput(ToolInput):
    query: str = Field(min_length=1, max_length=1000, description="What you want to do, or tools' names.")
    limit: int = Field(5, ge=1, le=20)


@tool(kind=Kind.SESSION, feature="deferred_tools")
async def tool_search(args: ToolSearchInput, index: ToolIndex) -> Plan:
    async def run(context: Context) -> Result:
        # Listed tools compete too, or a search for one of them would offer a poor substitute.
        candidates = [each for each in index.usable() if each is not tool_search]
        best = ranked(args.query, candidates)
        at_hand = [each.name for each in takewhile(lambda each: not each.deferred, best)]
        found = [each for each in best if each.deferred][: args.limit]
        lines = [f"Among the tools that you have: {listed(at_hand[:3])}."] if at_hand else []
        if found:
            index.load(found)
            lines += (f"Loaded {count(len(found), 'tool')}:", *map(_line, found))
        else:
            names = listed([each.name for each in candidates if each.deferred], 60) or "none"
            lines.append(f"No further tool matches. Those that can be loaded are: {names}.")
        return Result("\n".join(lines), {"tools": [each.name for each in found]})

    return Plan.running(f"Find tools: {args.query}", run)


def _line(found: Tool) -> str:
    return f"- {found.name}({', '.join(found.schema.get('properties', ()))}): {found.short_description}"
