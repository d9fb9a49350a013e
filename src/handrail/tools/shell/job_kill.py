from handrail.core.context import Context
from handrail.core.plan import Plan
from handrail.core.ports.shell import Shell
from handrail.core.result import Result
from handrail.core.tool import Kind, ToolInput, tool
from handrail.tools.shell.arguments import JobId
from handrail.tools.shell.results import job_result


class JobKillInput(ToolInput):
    job: JobId


@tool(kind=Kind.SESSION, executes=True, feature="shell")
async def job_kill(args: JobKillInput, shell: Shell) -> Plan:
    job = shell.job(args.job)

    async def run(context: Context) -> Result:
        return job_result(await shell.kill(job.id))

    return Plan.running(f"Kill {job.id}", run)
