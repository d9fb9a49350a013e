"""Tools that make one change set of a server's edit."""

from pydantic import Field

from handrail.core.effects import Write
from handrail.core.errors import Failed
from handrail.core.paths import Target
from handrail.core.plan import Plan
from handrail.core.ports.code import Code, Proposal
from handrail.core.result import Result
from handrail.core.tool import Kind, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import listed
from handrail.tools.code.inputs import LinesInput, SymbolInput


class RenameInput(SymbolInput):
    new_name: str = Field(max_length=500, pattern=r"^\S+$")


class ActionInput(LinesInput):
    title: str = Field(min_length=1, description="As code_actions gave it.")


async def _rename_at_most(args: RenameInput, view: WorkspaceView, code: Code) -> Plan:
    spot = args.spot(view)
    view.stat(spot.target)
    return _writing(spot.target, *await code.naming(spot))


async def _action_at_least(args: ActionInput, view: WorkspaceView, code: Code) -> Plan:
    return _writing(args.lines(view).target)


@tool(kind=Kind.EDIT, feature="code", executes=True, deferred=True, estimate=_rename_at_most)
async def rename_symbol(args: RenameInput, view: WorkspaceView, code: Code) -> Plan:
    spot = args.spot(view)
    view.stat(spot.target)  # Makes it a read, since even a failure may quote the file.
    proposal = await code.rename(spot, args.new_name)
    if not proposal.changes:
        raise Failed(f"Not renamed: the server has no change for `{args.symbol}`. Check it with definition.")
    names = f"{args.symbol} to {args.new_name}"
    return _changing(proposal, f"Rename {names}", f"Renamed {names}")


@tool(kind=Kind.EDIT, feature="code", executes=True, deferred=True, estimate=_action_at_least)
async def apply_code_action(args: ActionInput, view: WorkspaceView, code: Code) -> Plan:
    lines = args.lines(view)
    view.stat(lines.target)
    proposal = await code.action(lines, args.title)
    if not proposal.changes:
        raise Failed(f"Not applied: `{args.title}` changes no file. Choose another action, or use edit.")
    return _changing(proposal, f"Apply `{args.title}`", f"Applied `{args.title}`")


def _writing(*targets: Target) -> Plan:
    return Plan.answering("", Result(""), *map(Write, dict.fromkeys(targets)))


def _changing(proposal: Proposal, title: str, done: str) -> Plan:
    paths = list(dict.fromkeys(change.target.shown for change in proposal.changes))
    return Plan.changing(
        *proposal.changes,
        title=f"{title} in {listed(paths, 3)}",
        summary=f"{done}: {listed(proposal.done, 30)}.\n{proposal.remark}".rstrip(),
        diff=proposal.diff,
        data={"paths": paths},
    )
