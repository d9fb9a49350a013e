"""The `build` and `test` tools."""

import shlex

from pydantic import Field

from handrail.core.context import Context
from handrail.core.effects import Execute
from handrail.core.plan import Plan
from handrail.core.ports.shell import RunOptions, Shell
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.tools.shell.arguments import Timeout, check_script, one_line, working_folder
from handrail.tools.shell.projects import FAILURE, BuildProject, Task, detect
from handrail.tools.shell.results import command_result


class TaskInput(ToolInput):
    arguments: list[str] | None = Field(None, description="Appended to the command, such as one test's name.")
    cwd: str | None = Field(None, description="The project's folder.")
    timeout: Timeout | None = Field(None, description="Seconds until it is killed.")


@tool(kind=Kind.EXECUTE, deferred=True, executes=True, feature="shell")
async def build(args: TaskInput, view: WorkspaceView, shell: Shell, settings: Settings) -> Plan:
    return _plan(shell, _execute("build", settings.shell.build_command, args, view), args.timeout)


@tool(kind=Kind.EXECUTE, deferred=True, executes=True, feature="shell")
async def test(args: TaskInput, view: WorkspaceView, shell: Shell, settings: Settings) -> Plan:
    return _plan(shell, _execute("test", settings.shell.test_command, args, view), args.timeout)


def _execute(task: Task, configured: str | None, args: TaskInput, view: WorkspaceView) -> Execute:
    folder = working_folder(view, args.cwd)
    command = configured or detect(task, BuildProject(view, folder))
    if args.arguments:
        separator = " -- " if command.startswith("npm ") and not configured else " "
        command = command.rstrip() + separator + shlex.join(args.arguments)
    check_script(command, "arguments", view.limits)
    return Execute(command, folder)


def _plan(shell: Shell, execute: Execute, timeout: float | None) -> Plan:
    async def run(context: Context) -> Result:
        report = await shell.run(context, execute, RunOptions(timeout, highlight=FAILURE))
        result = command_result(report)
        verdict = "Succeeded" if report.state.exit_code == 0 else "Ran"
        return Result(f"{verdict}: {execute.command}\n\n{result.text}", result.data, result.status).extended(
            command=execute.command
        )

    return Plan.running(f"Run {one_line(execute.command)}", run, execute)
