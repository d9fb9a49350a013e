"""Tools that change no file. They reach a server only once the call is approved."""

import stat
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from pydantic import Field

from handrail.core.context import Context
from handrail.core.effects import Read
from handrail.core.plan import Plan
from handrail.core.ports.code import Code, Location, Spot
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import count
from handrail.tools.code.inputs import LinesInput, SymbolInput

_MOST_ACTIONS = 50
_MOST_DEFINITIONS = 50


class DiagnosticsInput(ToolInput):
    path: str = "."


class ReferencesInput(SymbolInput):
    limit: int = Field(100, ge=1, le=1000)


class RestartInput(ToolInput):
    server: str | None = Field(None, description="By default, all that are in use.")


@tool(kind=Kind.READ, feature="code", executes=True)
async def diagnostics(args: DiagnosticsInput, view: WorkspaceView, code: Code) -> Plan:
    target = view.resolve(args.path)
    found = view.stat(target)
    read = Read(target, recursive=bool(found and stat.S_ISDIR(found.st_mode)))
    return Plan.running(f"Diagnostics for {target.shown}", lambda context: code.diagnostics(target), read)


@tool(kind=Kind.SEARCH, feature="code", executes=True, deferred=True)
async def definition(args: SymbolInput, view: WorkspaceView, code: Code) -> Plan:
    return _finding("definition", code.definition, args.spot(view), _MOST_DEFINITIONS)


@tool(kind=Kind.SEARCH, feature="code", executes=True, deferred=True)
async def references(args: ReferencesInput, view: WorkspaceView, code: Code) -> Plan:
    return _finding("reference", code.references, args.spot(view), args.limit)


@tool(kind=Kind.READ, feature="code", executes=True, deferred=True)
async def code_actions(args: LinesInput, view: WorkspaceView, code: Code) -> Plan:
    lines = args.lines(view)
    place = f"{lines.target.shown}:{lines.first}"

    async def run(context: Context) -> Result:
        actions = list(dict.fromkeys(await code.actions(lines)))
        shown = actions[:_MOST_ACTIONS]
        text = [f"{count(len(actions), 'action')} at {place}."]
        text += (f"- {action.title} [{action.server} {action.kind}]" for action in shown)
        if actions:
            text.append("Give apply_code_action the same lines and a title, without the part in brackets.")
        return Result("\n".join(text), {"actions": [asdict(action) for action in shown]})

    return Plan.running(f"Code actions at {place}", run, Read(lines.target))


@tool(feature="code", executes=True, deferred=True)
async def lsp_restart(args: RestartInput, code: Code) -> Plan:
    title = f"Restart {args.server or 'the language servers'}"
    return Plan.running(title, lambda context: code.restart(args.server))


def _finding(noun: str, find: Callable[[Spot], Awaitable[list[Location]]], spot: Spot, most: int) -> Plan:
    async def run(context: Context) -> Result:
        found = await find(spot)
        shown = found[:most]
        lines = [f"`{spot.symbol}` has {count(len(found), noun)} in the files that you may read."]
        lines += (f"{each.path}:{each.line}:{each.column}: {each.text}" for each in shown)
        if len(found) > most:
            lines.append(f"These are the first {most:,}.")
        return Result(
            "\n".join(lines), {"count": len(found), "locations": [each._asdict() for each in shown]}
        )

    return Plan.running(f"Find each {noun} of {spot.symbol}", run, Read(spot.target))
