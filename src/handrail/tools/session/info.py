from typing import Any

from pydantic import Field

from handrail.core.offload import offload
from handrail.core.plan import Plan
from handrail.core.ports.session import Introspection
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool


class LogsInput(ToolInput):
    lines: int = Field(50, ge=1, le=500)


@tool(kind=Kind.SESSION, deferred=True)
async def info(args: ToolInput, session: Introspection) -> Plan:
    facts = await offload(session.describe)
    return Plan.answering("Describe the session", Result("\n".join(map(_section, facts.items())), facts))


@tool(kind=Kind.SESSION, deferred=True)
async def logs(args: LogsInput, session: Introspection) -> Plan:
    lines = session.recent_log()[-args.lines :]
    return Plan.answering("Show the log", Result("\n".join(lines) or "The log is empty.", {"lines": lines}))


def _section(fact: tuple[str, Any]) -> str:
    name, value = fact
    heading = name.replace("_", " ").capitalize().replace("Mcp", "MCP")
    if isinstance(value, list) and value:
        return "\n- ".join((f"{heading}:", *value))
    return f"{heading}: {value or 'none'}"
