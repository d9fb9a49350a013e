"""The `web_search` tool and its engines: how each is asked, and what its answer means."""

import html
import re
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import Field

from handrail.core.context import Context
from handrail.core.errors import Failed, Invalid
from handrail.core.plan import Plan
from handrail.core.ports.web import Web
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.wording import clipped, listed
from handrail.tools.web.services import WebService

_JSON = {"Accept": "application/json"}


class WebSearchInput(ToolInput):
    query: str = Field(min_length=1, max_length=1000)
    max_results: int = Field(8, ge=1, le=20)


@dataclass(frozen=True)
class Hit:
    title: str
    url: str
    snippet: str


def _configured_engine(settings: Settings) -> "Searxng | Brave | None":
    chosen = settings.web_search
    key = (chosen.brave_key or "").strip()
    if chosen.searxng_url and chosen.provider != "brave":
        return Searxng(chosen.searxng_url)
    return Brave(chosen.brave_url, key) if key and chosen.provider != "searxng" else None


@tool(kind=Kind.FETCH, feature="web", available=lambda settings: _configured_engine(settings) is not None)
async def web_search(args: WebSearchInput, web: Web, settings: Settings) -> Plan:
    engine = _configured_engine(settings)
    if engine is None:
        raise Failed("No search engine is set up. Set web_search.searxng_url, or BRAVE_API_KEY.")

    async def run(context: Context) -> Result:
        hits = await engine.search(web, context, args.query, args.max_results)
        entries = (
            f"{number}. {hit.title}\n   {hit.url}\n   {hit.snippet}".rstrip()
            for number, hit in enumerate(hits, 1)
        )
        text = "\n\n".join(entries) or "No results. Try other or fewer words."
        return Result(text, {"results": [asdict(hit) for hit in hits]})

    return Plan.running(f"Search the web for {args.query}", run, engine.service.destination(web))


class Searxng:
    def __init__(self, url: str) -> None:
        advice = {
            403: "Add `json` to search.formats in its settings.yml.",
            429: "If the instance is yours, its limiter may take Handrail for a bot.",
        }
        endpoint = f"{url.rstrip('/').removesuffix('/search')}/search"
        self.service = WebService("SearXNG", endpoint, "web_search.searxng_url", _JSON, advice=advice)

    async def search(self, web: Web, context: Context, query: str, most: int) -> list[Hit]:
        """It takes no count: the first page is asked for, and cut."""
        answer = self.service.parse(web, await self.service.ask(web, context, {"q": query, "format": "json"}))
        match answer:
            case {"results": [], "unresponsive_engines": [_, *_] as engines}:
                names = [clipped(": ".join(map(str, e)), 80) for e in engines if isinstance(e, list)]
                raise Failed(f"SearXNG found nothing, and these engines failed: {listed(names)}. Try later.")
            case {"results": list(results)}:
                return _hits(results, "content")[:most]
        raise self.service.unintelligible()


class Brave:
    def __init__(self, url: str, key: str) -> None:
        advice = dict.fromkeys((401, 403, 422), "Check the key in BRAVE_API_KEY or web_search.brave_key.")
        endpoint = f"{url.rstrip('/')}/res/v1/web/search"
        headers = _JSON | {"X-Subscription-Token": key}
        self.service = WebService("Brave Search", endpoint, "web_search.brave_url", headers, key, advice)

    async def search(self, web: Web, context: Context, query: str, most: int) -> list[Hit]:
        if len(query) > 400 or len(query.split()) > 50:
            raise Invalid("Brave Search takes at most 400 characters and 50 words. Shorten the query.")
        match self.service.parse(web, await self.service.ask(web, context, {"q": query, "count": most})):
            case {"web": {"results": list(results)}}:
                hits = _hits(results, "description")[:most]
                return [Hit(_unmarked(hit.title), hit.url, _unmarked(hit.snippet)) for hit in hits]
            case {"type": "search"}:
                return []
        raise self.service.unintelligible()


def _hits(results: list[Any], snippet_field: str) -> list[Hit]:
    def line(result: dict[str, Any], name: str, most: int) -> str:
        return clipped(" ".join(str(result.get(name) or "").split()), most)

    return [
        Hit(line(result, "title", 200), line(result, "url", 1500), line(result, snippet_field, 600))
        for result in results
        if isinstance(result, dict) and result.get("url")
    ]


def _unmarked(text: str) -> str:
    return html.unescape(re.sub("</?strong>", "", text))
