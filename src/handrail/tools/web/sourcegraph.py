from collections.abc import Iterator
from typing import Any

from pydantic import Field

from handrail.core.context import Context
from handrail.core.errors import Failed
from handrail.core.plan import Plan
from handrail.core.ports.web import Web
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.wording import clipped
from handrail.tools.web.services import WebService

_PUBLIC = "https://sourcegraph.com"
_LINES_PER_FILE = 12


class SourcegraphInput(ToolInput):
    query: str = Field(min_length=1, max_length=1000)
    max_results: int = Field(10, ge=1, le=50)


def _service(settings: Settings) -> WebService | None:
    url, token = settings.sourcegraph.url, (settings.sourcegraph.token or "").strip()
    if not url and not token:
        return None
    headers = {"Accept": "text/event-stream"} | ({"Authorization": f"token {token}"} if token else {})
    advice = dict.fromkeys((401, 403), "Check the token in SRC_ACCESS_TOKEN or sourcegraph.token.")
    stream = f"{url or _PUBLIC}/.api/search/stream"
    return WebService("Sourcegraph", stream, "sourcegraph.url", headers, token, advice)


@tool(kind=Kind.FETCH, deferred=True, feature="web", available=lambda settings: bool(_service(settings)))
async def sourcegraph(args: SourcegraphInput, web: Web, settings: Settings) -> Plan:
    service = _service(settings)
    if service is None:
        raise Failed("Sourcegraph is not set up. Set sourcegraph.url, or SRC_ACCESS_TOKEN.")

    async def run(context: Context) -> Result:
        parameters = {"q": args.query, "v": "V3", "cm": "true", "display": args.max_results}
        events = list(_events(service, web, await service.ask(web, context, parameters)))
        if not events:
            raise service.unintelligible()
        try:
            return _report(events, args.max_results)
        except (LookupError, TypeError, AttributeError):
            raise service.unintelligible() from None

    return Plan.running(f"Search Sourcegraph for {args.query}", run, service.destination(web))


def _events(service: WebService, web: Web, stream: str) -> Iterator[tuple[str, Any]]:
    kind = ""
    for line in stream.split("\n"):
        name, _, value = line.partition(":")
        if name == "event":
            kind = value.strip()
        elif name == "data":
            yield kind, service.parse(web, value)


def _report(events: list[tuple[str, Any]], most: int) -> Result:
    matches, notes, progress = [], [], {}
    for kind, data in events:
        if kind == "matches":
            matches += data
        elif kind == "progress":
            progress = data
        elif kind in ("alert", "error"):
            said = ": ".join(filter(None, map(data.get, ("title", "description", "message"))))
            notes.append(f"Sourcegraph says: {clipped(said, 500)}")
    if not matches and any(kind == "error" for kind, _ in events):
        raise Failed("\n".join(notes))
    notes += [f"Left out: {clipped(skip['title'], 200)}." for skip in progress.get("skipped") or ()]
    if events[-1][0] != "done":
        notes.append("The search broke off, so there may be more.")
    found = [_summary(match) for match in matches[:most]]
    text = "\n\n".join("\n".join([entry["place"], *entry["lines"]]) for entry in found) or "No matches."
    return Result(text, {"matches": found, "total": progress.get("matchCount")}).extended(
        "\n".join(notes[:8])
    )


def _summary(match: dict[str, Any]) -> dict[str, Any]:
    place = " ".join(filter(None, (match["repository"], match.get("path") or match.get("oid", "")[:12])))
    return {"place": place, "lines": [clipped(line, 240) for line in _lines(match)][:_LINES_PER_FILE]}


def _lines(match: dict[str, Any]) -> Iterator[str]:
    """Lines of content count from 0. A server too old for chunks sends single lines."""
    for chunk in match.get("chunkMatches") or ():
        lines = enumerate(chunk["content"].removesuffix("\n").split("\n"), chunk["contentStart"]["line"] + 1)
        yield from (f"  {number}: {line}" for number, line in lines)
    yield from (f"  {line['lineNumber'] + 1}: {line['line']}" for line in match.get("lineMatches") or ())
    yield from (f"  {symbol['kind'].lower()} {symbol['name']}" for symbol in match.get("symbols") or ())
    if about := match.get("message") or match.get("description"):
        yield "  " + about.partition("\n")[0]
