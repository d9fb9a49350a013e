"""Gets a server's diagnostics for the files as they are now, by pull or by push."""

import asyncio
from dataclasses import dataclass

from handrail.lsp.framing import Json
from handrail.lsp.positions import Source, path_of, uri_of
from handrail.lsp.server import TSSERVER, LanguageServer

SEVERITIES = {1: "error", 2: "warning", 3: "note"}
"""Hints, the fourth, are an editor's decorations."""

_SETTLE_SECONDS = {True: 0.01, False: 0.15}
"""How long to listen for a second instalment, by whether the server names versions."""


@dataclass(frozen=True)
class Diagnostic:
    severity: int
    line: int
    character: int
    message: str
    code: str
    about: str
    """The text of its line, if the file is open. It tells apart equal messages when lines move."""


def parsed(items: list[Json], source: Source | None) -> list[Diagnostic]:
    found = []
    for item in items:
        start, severity = item["range"]["start"], item.get("severity") or 1
        if severity in SEVERITIES:
            line, code = int(start["line"]), str(item.get("code") or "")
            about = source.line(line).strip() if source else ""
            found.append(
                Diagnostic(severity, line, int(start["character"]), str(item["message"]), code, about)
            )
    return list(dict.fromkeys(found))


async def of_file(server: LanguageServer, path: str) -> tuple[list[Json], Source]:
    """It waits as long as it takes: a server may register pull only after the file is open."""
    while True:
        file = await server.open(path)
        if server.pulls:
            return await _pull(server, path), file.source
        if (pushed := file.pushed) is None:
            await server.connection.news()
            continue
        await asyncio.sleep(_SETTLE_SECONDS[server.versions_pushes])
        if file.pushed is pushed and server.documents.open.get(path) is file:
            return pushed, file.source


async def of_project(server: LanguageServer) -> dict[str, list[Json]]:
    # With nothing to report, a server may hold the request until there is. A result that it has to
    # withdraw, for a file that does not exist, makes it answer now.
    phantom = f"{server.project.root}/.handrail-no-such-file{server.spec.extensions[0]}"
    previous = [{"uri": uri_of(phantom), "value": "0"}]
    found: dict[str, list[Json]] = {}
    for identifier in _identifiers(server, "workspaceDiagnostics"):
        reply = await server.connection.request(
            "workspace/diagnostic", {**identifier, "previousResultIds": previous}
        )
        for report in reply["items"]:
            if (path := path_of(report["uri"])) and path != phantom:
                found.setdefault(path, []).extend(report["items"])
    return found


async def _pull(server: LanguageServer, path: str) -> list[Json]:
    if not server.capabilities.offers("textDocument/diagnostic"):
        return await _ask_tsserver(server, path)
    items: list[Json] = []
    for identifier in _identifiers(server):
        params = {**identifier, "textDocument": {"uri": uri_of(path)}}
        items += (await server.connection.request("textDocument/diagnostic", params))["items"]
    return items


def _identifiers(server: LanguageServer, having: str = "") -> list[Json]:
    offers = server.capabilities.offers("textDocument/diagnostic")
    names = dict.fromkeys(offer.get("identifier") for offer in offers if not having or offer.get(having))
    return [{"identifier": name} if name else {} for name in names]


async def _ask_tsserver(server: LanguageServer, path: str) -> list[Json]:
    """typescript-language-server pushes in unmarked instalments, but lets us ask the compiler itself."""

    def position(place: Json) -> Json:
        return {"line": place["line"] - 1, "character": place["offset"] - 1}

    items: list[Json] = []
    for command in ("syntacticDiagnosticsSync", "semanticDiagnosticsSync"):
        params = {"command": TSSERVER, "arguments": [command, {"file": uri_of(path)}]}
        items += (
            {
                "range": {"start": position(each["start"]), "end": position(each["end"])},
                "severity": {"error": 1, "warning": 2}.get(each["category"], 4),
                "message": each["text"],
                "code": each.get("code"),
                "source": "typescript",
            }
            for each in (await server.connection.request("workspace/executeCommand", params))["body"]
        )
    return items
