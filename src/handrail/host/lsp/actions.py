"""The fixes and refactorings that a server offers for some lines."""

from handrail.core.ports.code import Lines
from handrail.host.lsp.connection import one_line
from handrail.host.lsp.diagnostics import of_file
from handrail.host.lsp.edits import operations_of
from handrail.host.lsp.framing import Json
from handrail.host.lsp.positions import uri_of
from handrail.host.lsp.server import Server
from handrail.host.lsp.symbols import ensure_line


async def actions_at(server: Server, lines: Lines) -> list[Json]:
    path, first = lines.target.path, lines.first - 1
    ensure_line((await server.open_current(path)).source, lines.first)
    diagnostics, source = await of_file(server, path)
    if not server.capabilities.offers("textDocument/codeAction"):
        return []
    last = min(lines.last, max(len(source.lines), 1)) - 1
    indent = len(source.line(first)) - len(source.line(first).lstrip())
    span = {"start": source.position(first, indent), "end": source.position(last, len(source.line(last)))}
    there = [
        d for d in diagnostics if d["range"]["start"]["line"] <= last and d["range"]["end"]["line"] >= first
    ]
    params = {"textDocument": {"uri": uri_of(path)}, "range": span, "context": {"diagnostics": there}}
    actions = await server.connection.request("textDocument/codeAction", params)
    return [action for action in actions or () if not action.get("disabled") and title_of(action)]


async def operations_of_action(server: Server, action: Json) -> list[Json]:
    if isinstance(action.get("command"), str):
        action = {"command": action}
    elif not action.get("edit") and any(
        offer.get("resolveProvider") for offer in server.capabilities.offers("textDocument/codeAction")
    ):
        action = await server.connection.request("codeAction/resolve", action)
    # A command beside an edit expects that edit on disk, which planning must not bring about.
    edits = [action["edit"]] if action.get("edit") else []
    if not edits and action.get("command"):
        edits = await server.edits_of(action["command"])
    return [operation for edit in edits for operation in operations_of(edit)]


def title_of(action: Json) -> str:
    return one_line(action["title"], 200)
