from pydantic import Field

from handrail.core.context import Context
from handrail.core.plan import Plan
from handrail.core.ports.shell import Shell
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Kind, ToolInput, tool
from handrail.tools.shell.arguments import JobId, Seconds, check_script, one_line
from handrail.tools.shell.results import job_result
from handrail.tools.shell.typed import effects_of_typing


class JobInputInput(ToolInput):
    job: JobId
    text: str = Field(description="Sent as it is: end a line with a newline.")
    close: bool = Field(False, description="Then end its input, as Ctrl-D does.")
    wait: Seconds = Field(0, le=60, description="Seconds to wait for its answer.")


@tool(kind=Kind.EXECUTE, deferred=True, executes=True, feature="shell")
async def job_input(args: JobInputInput, shell: Shell, settings: Settings) -> Plan:
    check_script(args.text, "text", settings.limits)
    job = shell.job(args.job)

    async def run(context: Context) -> Result:
        # Input that arrived since the plan would make this a different line from the one that was judged.
        for effect in effects_of_typing(shell.job(job.id), args.text):
            context.ensure(effect)
        report = await shell.send(context, job.id, args.text, args.close, args.wait)
        result = job_result(report)
        return result if args.wait else Result(f"Sent to {job.id}. Read on with job_output.", result.data)

    title = f"Type into {job.id} ({one_line(job.execute.command)}): {one_line(args.text)}"
    return Plan.running(title, run, *effects_of_typing(job, args.text))
