import re
from functools import partial
from typing import Literal

from pydantic import Field

from handrail.core.context import Context
from handrail.core.effects import Read
from handrail.core.encodings import SAMPLE_BYTES, detect_encoding
from handrail.core.errors import Failed, Invalid
from handrail.core.offload import offload
from handrail.core.paths import is_within
from handrail.core.plan import Plan
from handrail.core.ports.programs import Programs
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import clipped, encodable
from handrail.tools.search.decoded import decoded_hits
from handrail.tools.search.encodings import legacy_files, whole_lines
from handrail.tools.search.engines import Matcher, SearchQuery, Site
from handrail.tools.search.globs import compile_selection
from handrail.tools.search.hits import Collector, Hits
from handrail.tools.search.line_ends import beside_ripgrep, has_lone_line_ends
from handrail.tools.search.reporting import Part, files_result, hit_limit, lines_result
from handrail.tools.search.walking import Scope

_QUICK_HITS = 500


class GrepInput(ToolInput):
    pattern: str = Field(min_length=1, max_length=20_000)
    path: str = "."
    glob: str | None = Field(None, max_length=4096)
    output: Literal["lines", "files", "count"] = "lines"
    context: int = Field(0, ge=0, le=50)
    before: int | None = Field(None, ge=0, le=50)
    after: int | None = Field(None, ge=0, le=50)
    literal: bool = False
    ignore_case: bool = False
    include_ignored: bool = False
    limit: int | None = Field(None, ge=1)
    offset: int = Field(0, ge=0, le=100_000, description="Matches or files to skip.")


@tool(kind=Kind.SEARCH)
async def grep(args: GrepInput, view: WorkspaceView, programs: Programs) -> Plan:
    _check(args)
    top = view.resolve(args.path or ".")
    limit = hit_limit(args.limit, view.limits)
    before, after = (args.context if side is None else side for side in (args.before, args.after))
    part = Part(args.offset, limit, before, after)
    query = SearchQuery(
        args.pattern, args.literal, args.ignore_case, max(before, after), counting=args.output != "lines"
    )

    async def run(context: Context) -> Result:
        scope = Scope(context, top, args.include_ignored)
        is_folder = scope.is_folder()
        site = Site(scope, programs, is_folder, args.glob)
        hits = await (_in_folder if is_folder else _in_file)(site, query, part.end)
        ignored = "" if args.include_ignored else ", ignored files (set include_ignored)"
        notes = [f"Skipped, if any: binary files, links, .git{ignored}."] if is_folder else []
        if not hits.counts and not args.literal and "\\|" in args.pattern:
            notes.append("`\\|` stands for a bar itself. For one thing or another, write `|`.")
        if query.counting:
            report = partial(files_result, scope, hits, part, notes, with_counts=args.output == "count")
        else:
            report = partial(lines_result, scope, hits, part, notes)
        return await offload(report, slow=sum(hits.counts.values()) > _QUICK_HITS)

    return Plan.running(f"Search {top.shown} for {clipped(args.pattern, 80)}", run, Read(top, recursive=True))


def _check(args: GrepInput) -> None:
    tokens = () if args.literal else re.findall(r"\[(?:\\.|[^\]\\])*\]|\\.", args.pattern)
    has_line_break = "\\n" in tokens or "\n" in args.pattern
    if has_line_break or "\0" in args.pattern or encodable(args.pattern) != args.pattern:
        raise Invalid(
            "The pattern holds a newline, a NUL or half a character. Search for the text of one line."
        )
    if args.glob:
        compile_selection(args.glob)


async def _in_file(site: Site, query: SearchQuery, limit: int) -> Hits:
    top = site.scope.top
    with site.scope.view.open(top) as file:
        encoding = detect_encoding(whole_lines(file.read(SAMPLE_BYTES)))
    if encoding is None:
        raise Failed(f"{top.shown} is a binary file, not text. Search it with a command such as strings.")
    if encoding.name != "utf-8":
        name = encoding.name[:6] if encoding.bom else encoding.name
        return await decoded_hits(site, {"": name}, query, limit)
    if has_lone_line_ends(site.scope, ""):
        return await decoded_hits(site, {"": None}, query, limit)
    return await _with_either_engine(site, query, limit, [""])


async def _withhold_hidden(site: Site) -> None:
    scope = site.scope
    for path in await offload(lambda: scope.view.hidden_under(scope.top)):
        scope.withhold(path.removeprefix(scope.top.path).lstrip("/"))


async def _in_folder(site: Site, query: SearchQuery, limit: int) -> Hits:
    await _withhold_hidden(site)
    search = partial(_with_either_engine, site, query, limit)
    hits, by_carriage_returns = await beside_ripgrep(site, query, limit, search)
    if not is_within(site.scope.top.path, site.scope.view.root):
        await _withhold_hidden(site)  # Its masks were only made for this search.
    encodings: dict[str, str | None] = dict.fromkeys(by_carriage_returns)
    if not query.pattern.isascii():
        encodings |= await legacy_files(site)
    if not encodings:
        return hits
    again = await decoded_hits(site, encodings, query, limit)
    counts = {path: number for path, number in hits.counts.items() if path not in encodings}
    return Hits(counts | again.counts, hits.rows | again.rows)


async def _with_either_engine(
    site: Site, query: SearchQuery, limit: int, files: list[str] | None = None
) -> Hits:
    if ripgrep := site.ripgrep:
        try:
            return await Collector(site, ripgrep, files).hits(query, limit)
        except Invalid:
            pass  # The matcher has look-around and back-references, and words every refusal.
    await Collector(site, Matcher(site, {})).counts(query)
    return await Collector(site, Matcher(site), files).hits(query, limit)
