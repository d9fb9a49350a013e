"""`bash` with its streams apart, input, and variables."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from handrail.core.context import Context
from handrail.core.effects import Execute
from handrail.core.errors import Invalid
from handrail.core.kept import is_plain_name, is_reserved
from handrail.core.plan import Plan
from handrail.core.ports.shell import Ending, Report, Shell
from handrail.core.raw import Streams
from handrail.core.result import Result, Status
from handrail.core.settings import Settings
from handrail.core.tool import Tool, ToolInput
from handrail.core.view import WorkspaceView
from handrail.core.wording import clipped, listed, size
from handrail.tools.shell.arguments import Timeout, check_script, one_line, working_folder
from handrail.tools.shell.bash import bash

_SHOWN_INPUT = 64 * 1024
_STATUSES = {Ending.EXIT: Status.OK, Ending.SIGNAL: Status.OK, Ending.TIMEOUT: Status.TIMED_OUT}


class ExecInput(ToolInput):
    command: str
    cwd: str | None = None
    timeout: Timeout | None = None
    env: dict[str, str] | None = None


def raw_bash(argv: Sequence[str], streams: Streams) -> Tool:
    """`argv` is started without a shell, unless a hook has changed the command."""

    async def planner(args: ExecInput, view: WorkspaceView, shell: Shell, settings: Settings) -> Plan:
        if not args.command.strip():
            raise Invalid("The command is empty. Give a bash script, or a program and its arguments.")
        check_script(args.command, "command", settings.limits)
        variables = tuple(sorted(map(_checked, (args.env or {}).items())))
        words = tuple(argv) if args.command == shlex.join(argv) else ()
        names = [name for name, _ in variables]
        execute = Execute(
            args.command,
            working_folder(view, args.cwd),
            words,
            variables=variables,
            unapproved=frozenset(names),
            by_program=True,
            has_input=bool(streams.stdin),
        )

        async def run(context: Context) -> Result:
            report = await shell.run_raw(context, execute, streams, args.timeout)
            return _result(report, streams, settings.limits.output_bytes)

        given = [*names[:5], *[f"{size(len(streams.stdin))} of input"] * bool(streams.stdin)]
        title = f"Run {one_line(args.command)}" + f" (with {listed(given)})" * bool(given)
        return Plan(
            title, (execute,), run, diff=(lambda: _as_added(streams.stdin)) if streams.stdin else None
        )

    return replace(bash, input=ExecInput, planner=planner, ports=(WorkspaceView, Shell, Settings))


def _checked(variable: tuple[str, str]) -> tuple[str, str]:
    name, value = variable
    if not is_plain_name(name) or "\0" in value:
        raise Invalid(f"The variable {clipped(name, 60)!r} needs a plain name, and a value with no NUL.")
    if is_reserved(name):
        raise Invalid(f"The variable {clipped(name, 60)} is bash's or Handrail's own. Leave it out of `env`.")
    return variable


def _as_added(stdin: bytes) -> str:
    """For whoever is asked, since the input may be the program."""
    lines = stdin[:_SHOWN_INPUT].decode(errors="replace").splitlines()
    lines += [f"… and {size(len(stdin) - _SHOWN_INPUT)} more"] * (len(stdin) > _SHOWN_INPUT)
    return f"--- /dev/null\n+++ stdin\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)


def _result(report: Report, streams: Streams, most: int) -> Result:
    state = report.state
    status = _STATUSES.get(state.ending, Status.FAILED)
    said = "" if status is Status.OK else f"The command {state}."
    if streams.is_cut:
        said = f"The command was ended for printing over {size(most)} (limits.output_bytes). Write to a file."
    code = {} if state.exit_code is None else {"exit_code": state.exit_code}
    refused = {"refused_paths": list(report.refused_paths)} if report.refused_paths else {}
    return Result(said, {"state": state.ending.value, **code, **refused}, status).extended(*report.notes)
