from pydantic import Field

from handrail.core.context import Context
from handrail.core.effects import Read
from handrail.core.offload import offload
from handrail.core.os_names import for_os
from handrail.core.paths import join, tree_order
from handrail.core.plan import Plan
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import clipped
from handrail.tools.search.globs import Glob, compile_glob, literal_folders
from handrail.tools.search.reporting import cut_short, hit_limit
from handrail.tools.search.walking import Scope


class GlobInput(ToolInput):
    pattern: str = Field(min_length=1, max_length=4096)
    path: str = "."
    limit: int | None = Field(None, ge=1)
    include_ignored: bool = False


@tool(kind=Kind.SEARCH)
async def glob(args: GlobInput, view: WorkspaceView) -> Plan:
    path, pattern = _start(args.path or ".", args.pattern)
    folder = view.resolve(path)
    limit = hit_limit(args.limit, view.limits)
    matcher = compile_glob(pattern.removesuffix("/"))

    async def run(context: Context) -> Result:
        return await offload(
            lambda: _find(Scope(context, folder, args.include_ignored), pattern, matcher, limit)
        )

    title = f"Find {clipped(args.pattern, 80)} in {folder.shown}"
    return Plan.running(title, run, Read(folder, recursive=True))


def _start(path: str, pattern: str) -> tuple[str, str]:
    """A pattern that leads out of the folder names another folder, which must be the one that is judged."""
    leading = literal_folders(pattern)
    rest = "/" + pattern[len(leading) :]
    if leading.startswith(("/", "~/")):
        return leading, rest
    if {".", ".."} & set(leading.split("/")):
        return join(path, leading), rest
    return path, pattern


def _find(scope: Scope, pattern: str, matcher: Glob, limit: int) -> Result:
    scope.require_folder()
    leading = for_os(literal_folders(pattern)).lstrip("/")
    wants_folders = pattern.endswith("/")
    entries = scope.walk(enter=lambda folder: f"{folder}/".startswith(leading[: len(folder) + 1]))
    found = [name for name, kind in entries if (kind == "folder") == wants_folders and matcher(name)]
    found.sort(key=tree_order)
    shown = scope.fitting(scope.shown(name) + "/" * wants_folders for name in found[:limit])
    text = "\n".join(shown) or f"Nothing in {scope.top.shown} matches."
    return scope.result(
        text, cut_short(len(shown), len(found), limit, "paths"), paths=shown, total=len(found)
    )
