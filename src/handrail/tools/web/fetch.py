from pydantic import Field

from handrail.core.context import Context
from handrail.core.cutting import cut_at, without_last_word
from handrail.core.errors import Failed
from handrail.core.plan import Plan
from handrail.core.ports.web import Web, WebPage
from handrail.core.result import Result, Status
from handrail.core.settings import Settings
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.wording import clipped, size

_ROOM_FOR_NOTES = 1000
_ERROR_CHARACTERS = 1000


class FetchInput(ToolInput):
    url: str
    max_length: int = Field(100_000, ge=1, le=500_000, description="Characters.")
    offset: int = Field(0, ge=0)
    raw: bool = Field(False, description="Keep HTML as it is.")


@tool(kind=Kind.FETCH, feature="web")
async def fetch(args: FetchInput, web: Web, settings: Settings) -> Plan:
    location = await web.find(args.url)

    async def run(context: Context) -> Result:
        page = await web.read(context, args.url, raw=args.raw, recent=args.offset > 0, inside=location.inside)
        result = _part(page, args, settings) if page.status < 300 else _failure(page)
        redirected = f"[Redirected to {clipped(page.url, 300)}]" if page.url != location.url else ""
        content_type = page.headers.get("content-type")
        return result.extended(redirected, url=page.url, http_status=page.status, content_type=content_type)

    return Plan.running(f"Fetch {location.url}", run, location.destination)


def _failure(page: WebPage) -> Result:
    text = f"{page.url} answered with status {page.status}."
    return Result(text, status=Status.FAILED).extended(clipped(page.text.strip(), _ERROR_CHARACTERS))


def _part(page: WebPage, args: FetchInput, settings: Settings) -> Result:
    text = page.text if page.complete else without_last_word(page.text)
    total, start = len(text), cut_at(text, args.offset)
    if start and start >= total:
        raise Failed(f"The offset {start:,} is past the end: the page has {total:,} characters.")
    limit = settings.limits.result_characters
    end = min(start + min(args.max_length, max(limit - _ROOM_FOR_NOTES, limit // 2, 1)), total)
    while cut_at(text, end) < end:  # Onwards, so that even a short part gets past a secret.
        end += 1
    notes = []
    if end < total:
        notes.append(f"[Characters {start:,} to {end:,} of {total:,}. For more, fetch with offset={end}.]")
    if not page.complete:
        most = size(settings.web.max_bytes)
        notes.append(f"[Only the first {most} were read (web.max_bytes). `download` gets all of it.]")
    data = {"characters": total, "next_offset": end if end < total else None, "complete": page.complete}
    return Result("\n\n".join([text[start:end] or "(The page has no text.)", *notes]), data)
