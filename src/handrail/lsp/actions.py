"""The fixes and refactorings that a server offers for some lines."""

from handrail.core.ports.code import LineRange
from handrail.core.wording import one_line
from handrail.lsp.diagnostics import of_file
from handrail.lsp.edits import operations_of
from handrail.lsp.framing import Json
from handrail.lsp.positions import uri_of
from handrail.lsp.server import LanguageServer
from handrail.lsp.symbols import ensure_line


async def actions_at(server: LanguageServer, lines: LineRange) -> list[Json]:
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


async def resolved(server: LanguageServer, action: Json) -> Json:
    """With its `edit`, its `command` or both."""
    if isinstance(action.get("command"), str):
        return {"command": action}
    offers = server.capabilities.offers("textDocument/codeAction")
    if action.get("edit") or not any(offer.get("resolveProvider") for offer in offers):
        return action
    return dict(await server.connection.request("codeAction/resolve", action))


async def operations_of_action(server: LanguageServer, action: Json) -> list[Json]:
    # A command beside an edit expects that edit on disk, which planning must not bring about.
    edits = [action["edit"]] if action.get("edit") else []
    if not edits and action.get("command"):
        edits = await server.edits_of(action["command"])
    return [operation for edit in edits for operation in operations_of(edit)]


def remark_on(action: Json) -> str:
    if not (action.get("edit") and action.get("command")):
        return ""
    name = one_line(action["command"].get("title") or action["command"]["command"], 80)
    return f"The action's follow-up command, `{name}`, was not run. Check that the change is complete."


def title_of(action: Json) -> str:
    return one_line(action["title"], 200)
