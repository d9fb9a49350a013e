from stat import S_ISDIR
from typing import Literal

from pydantic import Field

from handrail.core.context import Context
from handrail.core.cutting import without_last_word
from handrail.core.effects import Read
from handrail.core.plan import Plan
from handrail.core.ports.programs import Programs
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import count
from handrail.tools.shell.arguments import working_folder
from handrail.tools.shell.repository.reading import Reading
from handrail.tools.shell.repository.runner import GitRunner

USUAL_COMMITS = 20
USUAL_LINES = 500


class GitInput(ToolInput):
    subcommand: Literal["status", "diff", "log", "show", "blame"]
    revision: str | None = Field(
        None,
        max_length=4096,
        pattern=r"^[^\x00-\x1f]*$",
        description="A commit; A..B for diff and log; REVISION:PATH for show.",
    )
    path: str | None = Field(None, description="Only this file or folder.")
    staged: bool = Field(False, description="diff: what is staged.")
    patch: bool = Field(False, description="log: with each commit's diff.")
    stat: bool = Field(False, description="Changed files and line counts in place of a diff.")
    offset: int = Field(1, ge=1, le=10**9, description="blame: the first line.")
    limit: int | None = Field(None, ge=1, le=100_000, description="Commits of log, or lines of blame.")
    cwd: str | None = Field(None, description="A folder of another repository.")


@tool(kind=Kind.READ, deferred=True, executes=True, feature="shell")
async def git(args: GitInput, view: WorkspaceView, programs: Programs) -> Plan:
    folder = working_folder(view, args.cwd)
    effects = [Read(view.resolve(folder), recursive=True)]
    target = view.resolve(args.path) if args.path else None
    if target:
        status = view.stat(target)
        effects.append(Read(target, recursive=bool(status and S_ISDIR(status.st_mode))))

    async def run(context: Context) -> Result:
        repository = GitRunner(programs, folder)
        reading = Reading(repository, context, await repository.top(), target)
        text = (await _answer(reading, args)).decode(errors="replace")
        withheld = len(reading.withheld)
        notes = [f"Withheld {count(withheld, 'path')} that may not be read."] if withheld else []
        if repository.truncated:
            text = without_last_word(text)
            notes.append("Git had more to say than is shown. Narrow it with path or limit.")
        return Result(text or "(nothing)", {"withheld": withheld}).extended(*notes)

    title = " ".join(filter(None, ("git", args.subcommand, args.revision, args.path)))
    return Plan.running(title, run, *effects)


async def _answer(reading: Reading, args: GitInput) -> bytes:
    match args.subcommand:
        case "status":
            return await reading.status()
        case "diff":
            return await reading.diff(args.revision, args.staged, args.stat)
        case "log":
            return await reading.log(args.revision, args.limit or USUAL_COMMITS, args.patch, args.stat)
        case "show":
            return await reading.show(args.revision, args.stat)
        case "blame":
            return await reading.blame(args.revision, args.offset, args.limit or USUAL_LINES)
