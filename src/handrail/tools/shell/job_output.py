from pydantic import Field

from handrail.core.context import Context
from handrail.core.plan import Plan
from handrail.core.ports.shell import Shell, Window
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.tools.shell.arguments import JobId, Lines, Seconds
from handrail.tools.shell.results import job_result

USUAL_WAIT_FOR_TEXT = 30


class JobOutputInput(ToolInput):
    job: JobId
    wait: Seconds | None = Field(None, description="Seconds to wait for its end.")
    until: str | None = Field(None, description="Stop waiting once it prints this text.")
    head_lines: Lines | None = None
    tail_lines: Lines | None = None


@tool(kind=Kind.SESSION, executes=True, feature="shell")
async def job_output(args: JobOutputInput, shell: Shell) -> Plan:
    job = shell.job(args.job)
    wait = USUAL_WAIT_FOR_TEXT if args.until and args.wait is None else args.wait or 0
    window = Window(args.head_lines, args.tail_lines)

    async def run(context: Context) -> Result:
        return job_result(await shell.output(context, job.id, wait, args.until or "", window))

    return Plan.running(f"Read the output of {job.id}", run)
