"""What a call of the agent's own tool would do, in the terms that the policy judges.

Only what the rules need is read from its input. Whether the rest is right is for the agent to say.
"""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from posixpath import join
from typing import Any

from handrail.core.effects import Connect, Effect, Execute, Read, RespelledExternal, Write
from handrail.core.errors import Invalid
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import listed
from handrail.pipeline.call import Call
from handrail.pipeline.dialects.listing import ANY_DIALECT
from handrail.pipeline.dialects.translation import loosely
from handrail.tools.files.patch.parsing import parse_patch
from handrail.tools.shell.arguments import check_script, one_line
from handrail.web.urls import parse_url
from handrail.wrapping.events import HookEvent
from handrail.wrapping.read_only import is_spared

_URL = re.compile(r"(?i)https?://\S+")
_READING = {"read": "Read", "ls": "List", "glob": "Search", "grep": "Search"}
_WRITING = {"write": "Write", "edit": "Edit", "multi_edit": "Edit"}


def describe(call: Call, event: HookEvent, names: Mapping[str, str]) -> None:
    """Give the call our name and arguments for it, and a tool whose plan only says what it would do."""
    form = None if event.mcp_tool or event.tool in names else ANY_DIALECT.get(event.tool)
    ours = {tool.name: tool for tool in call.agent.catalog.every_tool()}
    name = form.tool if form else names.get(event.tool, event.tool)
    if server := event.mcp_tool:
        name = "__".join(("mcp", *server))
    elif name not in ours and not form and event.tool not in names and "command" in event.input:
        name = "bash"  # A new version of the agent may have renamed it.
    call.name, call.arguments = name, loosely(name, form, event.input)
    call.input, folder = call.arguments, event.text("cwd") or call.session.workspace

    async def planner(arguments: Mapping[str, Any]) -> Plan:
        if server:
            return Plan.answering(f"Call {server[1]} on {server[0]}", Result(), RespelledExternal(*server))
        title, effects = _effects(name, arguments, folder, call.agent.view, call.session.settings)
        judged = (each for each in effects if not is_spared(call.agent.policy.current, each))
        return Plan.answering(title or event.tool, Result(), *judged)

    tool = ours.get(name) or Tool(name, "", {}, planner)
    call.tool = replace(tool, planner=planner, ports=(), for_people=False)
    if server:
        call.tool = replace(call.tool, server=server[0], real_name=server[1], feature="mcp")


def _effects(
    name: str, arguments: Mapping[str, Any], folder: str, view: WorkspaceView, settings: Settings
) -> tuple[str, list[Effect]]:
    def text(*keys: str) -> str:
        return next((value for key in keys if isinstance(value := arguments.get(key), str) and value), "")

    def resolve(path: str) -> Target:
        return view.resolve(path if path.startswith("~") else join(folder, path))

    if name == "bash":
        if not (script := text("command")):
            raise Invalid("Not run: Handrail finds no command in this call, and so cannot judge it.")
        check_script(script, "command", settings.limits)
        return f"Run {one_line(script)}", [Execute(script, resolve(text("cwd")).path)]
    if name in _READING:
        target = resolve(text("path"))
        return f"{_READING[name]} {target.shown}", [Read(target, recursive=name != "read")]
    if name in _WRITING and (path := text("path", "notebook_path")):
        write = _write(resolve(path))
        return f"{_WRITING[name]} {write.target.shown}", [write]
    if name == "apply_patch":
        writes = list(_patched(text("patch"), resolve))
        return f"Patch {listed([each.target.shown for each in writes], 3)}", list(writes)
    if name == "fetch" and (urls := [url] if (url := text("url")) else _URL.findall(text("prompt"))):
        return f"Fetch {listed(urls, 3)}", [Connect(*parse_url(each).destination) for each in urls]
    return "", []


def _write(target: Target) -> Write:
    return Write(target, "modify" if os.path.lexists(target.real) else "create")


def _patched(patch: str, resolve: Callable[[str], Target]) -> Iterator[Write]:
    for operation in parse_patch(patch):
        target = resolve(operation.path)
        yield Write(target, "delete") if operation.action == "delete" or operation.move_to else _write(target)
        if operation.move_to:
            yield _write(resolve(operation.move_to))
