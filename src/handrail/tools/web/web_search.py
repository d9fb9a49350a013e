from dataclasses import asdict

from pydantic import Field

from handrail.core.context import Context
from handrail.core.errors import Failed
from handrail.core.plan import Plan
from handrail.core.ports.web import Web
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Kind, ToolInput, tool
from handrail.tools.web.engines import configured_engine


class WebSearchInput(ToolInput):
    query: str = Field(min_length=1, max_length=1000)
    max_results: int = Field(8, ge=1, le=20)


@tool(kind=Kind.FETCH, feature="web", available=lambda settings: configured_engine(settings) is not None)
async def web_search(args: WebSearchInput, web: Web, settings: Settings) -> Plan:
    engine = configured_engine(settings)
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
