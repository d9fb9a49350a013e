from handrail.core.context import Context
from handrail.core.effects import Read
from handrail.core.offload import offload
from handrail.core.plan import Plan
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.tools.search.walking import Scope, one_line

_MARKS = {"file": "", "folder": "/", "link": "@", "special": "|"}


class LsInput(ToolInput):
    path: str = "."
    include_ignored: bool = False


@tool(kind=Kind.SEARCH)
async def ls(args: LsInput, view: WorkspaceView) -> Plan:
    folder = view.resolve(args.path or ".")

    async def run(context: Context) -> Result:
        return await offload(lambda: _list(Scope(context, folder, args.include_ignored)))

    return Plan.running(f"List {folder.shown}", run, Read(folder, recursive=True))


def _list(scope: Scope) -> Result:
    scope.require_folder()
    scope.names_ignored_files = True
    names = [one_line(name) + _MARKS[kind] for name, kind in scope.walk(enter=lambda folder: False)]
    shown = scope.fitting(names[: scope.view.limits.search_hits_most])
    notes = [f"{len(shown):,} of {len(names):,} entries. Use glob to pick among them."] * (shown != names)
    text = "\n".join(shown) or f"Nothing to list in {scope.top.shown}."
    return scope.result(text, notes, entries=shown, total=len(names))
