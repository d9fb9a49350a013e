"""The tools that a session has from its start."""

from collections.abc import Sequence

from handrail.core.errors import ConfigError
from handrail.core.tool import Tool
from handrail.tools import agents, code, files, history, search, session, shell, web

_FIRST = (*files.TOOLS, *search.TOOLS, *shell.TOOLS, *history.TOOLS, *web.TOOLS, *session.TOOLS)


def tools_of_session(custom: Sequence[Tool], with_agents: bool) -> dict[str, Tool]:
    """Those that are switched off are among them, so that the catalog can say why a call is refused."""
    tools: dict[str, Tool] = {}
    for tool in (*_FIRST, *custom, *code.TOOLS):
        if not isinstance(tool, Tool):
            raise ConfigError(f"{tool!r} is not a tool. Decorate it with @handrail.tool.")
        if tools.setdefault(tool.name, tool) is not tool:
            raise ConfigError(f"There is a tool named {tool.name} already. Give yours another name=.")
    for tool in (*(agents.TOOLS if with_agents else ()), *shell.FOR_COMMAND_LINE, *history.FOR_COMMAND_LINE):
        tools.setdefault(tool.name, tool)
    return tools
