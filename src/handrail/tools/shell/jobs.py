"""Tools for a command that runs in the background."""

from shlex import quote
from typing import Annotated

from pydantic import BeforeValidator, Field

from handrail.core.context import Context
from handrail.core.effects import Effect, JobInput
from handrail.core.plan import Plan
from handrail.core.ports.shell import Job, Shell, Window
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.text import with_line_feeds
from handrail.core.tool import Kind, ToolInput, tool
from handrail.policy.shell import analyse
from handrail.tools.shell.arguments import Lines, check_script, one_line
from handrail.tools.shell.results import job_result

USUAL_WAIT_FOR_TEXT = 30

Seconds = Annotated[float, Field(ge=0)]
JobId = Annotated[str, BeforeValidator(lambda given: str(given) if type(given) is int else given)]


class JobOutputInput(ToolInput):
    job: JobId
    wait: Seconds | None = Field(None, description="Seconds to wait for its end.")
    until: str | None = Field(None, description="Stop waiting once it prints this text.")
    head_lines: Lines | None = None
    tail_lines: Lines | None = None


class JobInputInput(ToolInput):
    job: JobId
    text: str = Field(description="Sent as it is: end a line with a newline.")
    close: bool = Field(False, description="Then end its input, as Ctrl-D does.")
    wait: Seconds = Field(0, le=60, description="Seconds to wait for its answer.")


class JobKillInput(ToolInput):
    job: JobId


@tool(kind=Kind.SESSION, executes=True, feature="shell")
async def job_output(args: JobOutputInput, shell: Shell) -> Plan:
    job = shell.job(args.job)
    wait = USUAL_WAIT_FOR_TEXT if args.until and args.wait is None else args.wait or 0
    window = Window(args.head_lines, args.tail_lines)

    async def run(context: Context) -> Result:
        return job_result(await shell.output(context, job.id, wait, args.until or "", window))

    return Plan.running(f"Read the output of {job.id}", run)


@tool(kind=Kind.EXECUTE, deferred=True, executes=True, feature="shell")
async def job_input(args: JobInputInput, shell: Shell, settings: Settings) -> Plan:
    check_script(args.text, "text", settings.limits)
    job = shell.job(args.job)

    async def run(context: Context) -> Result:
        # Input that arrived since the plan would make this a different line from the one that was judged.
        for effect in _effects_of_typing(shell.job(job.id), args.text):
            context.ensure(effect)
        report = await shell.send(context, job.id, args.text, args.close, args.wait)
        result = job_result(report)
        return result if args.wait else Result(f"Sent to {job.id}. Read on with job_output.", result.data)

    title = f"Type into {job.id} ({one_line(job.execute.command)}): {one_line(args.text)}"
    return Plan.running(title, run, *_effects_of_typing(job, args.text))


@tool(kind=Kind.SESSION, executes=True, feature="shell")
async def job_kill(args: JobKillInput, shell: Shell) -> Plan:
    job = shell.job(args.job)

    async def run(context: Context) -> Result:
        return job_result(await shell.kill(job.id))

    return Plan.running(f"Kill {job.id}", run)


def _effects_of_typing(job: Job, text: str) -> tuple[Effect, ...]:
    """What the policy judges: the job's command with this input, under the rights that the job has."""
    command = job.execute.command
    rights: list[Effect] = [job.confinement.widen] if job.confinement.widen else []
    if not job.confinement.read_only:
        rights.append(JobInput(str(job)))
    line = job.unfinished_input + text
    if not analyse(command).opaque:
        return job.execute._replace(command=f"{{ {command}\n}} <<< {quote(line)}"), *rights
    # A shell that reads its input is opaque, and stays so: editing keys and aliases change what a line runs.
    # Judging the line as well lets a deny rule refuse what it can recognise.
    return job.execute, job.execute._replace(command=with_line_feeds(line)), *rights
