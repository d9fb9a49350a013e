from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from handrail.core.context import Context
from handrail.core.effects import Escalate, Execute
from handrail.core.errors import Invalid
from handrail.core.events import EventKind
from handrail.core.kept import Kept, KeptShell
from handrail.core.plan import Plan
from handrail.core.ports.shell import Attachment, Console, RunOptions, Shell, Window
from handrail.core.result import Result
from handrail.core.settings import Settings
from handrail.core.tool import Kind, ToolInput, tool
from handrail.core.view import WorkspaceView
from handrail.core.wording import clipped, clipped_at_space
from handrail.policy.patterns.hosts import named_hosts
from handrail.tools.shell import keeping
from handrail.tools.shell.arguments import (
    LONGEST_TITLE,
    Lines,
    Timeout,
    check_script,
    one_line,
    working_folder,
)
from handrail.tools.shell.results import attached_result, command_result, preview_result


class EscalateInput(ToolInput):
    read: list[str] | None = None
    write: list[str] | None = None
    hosts: list[str] | None = None
    all_hosts: bool | None = None
    write_all: bool | None = None
    unsandboxed: bool | None = None
    no_undo: bool | None = None
    publish: list[int] | None = None


class BashInput(ToolInput):
    command: str
    cwd: str | None = None
    timeout: Timeout | None = Field(None, description="Seconds until it is killed.")
    background: bool = False
    head_lines: Lines | None = None
    tail_lines: Lines | None = None
    pty: bool = Field(False, description="Give it a terminal.")
    preview: bool = Field(False, description="Show its diff and change nothing. No network.")
    escalate: EscalateInput | None = None
    # Only the dialects list these.
    wait: SkipJsonSchema[Timeout | None] = None
    restart: SkipJsonSchema[bool] = False


@tool(kind=Kind.EXECUTE, executes=True, feature="shell")
async def bash(
    args: BashInput,
    view: WorkspaceView,
    shell: Shell,
    settings: Settings,
    attachment: Attachment | None,
    keeper: KeptShell | None,
) -> Plan:
    wider = _escalation(args.escalate, view) if args.escalate else ()
    if attachment and args == BashInput.model_validate(attachment.arguments):
        return _on_console(attachment.typed, shell, attachment.console, wider)
    if not args.command.strip():
        if args.restart:
            return keeping.restart_plan(keeper)
        raise Invalid("`command` is empty. Give the bash script to run.")
    check_script(args.command, "command", settings.limits)
    if keeper and not (args.cwd or args.restart) and (lost := keeping.plan_if_folder_is_lost(keeper, view)):
        return lost
    kept = keeper.state if keeper and not args.restart else Kept()
    spared = kept if any(each.unsandboxed for each in wider) else None
    if spared is not None:
        kept = keeping.outside_the_sandbox(kept._replace(folder="") if args.cwd else kept, view)
    cwd, variables = working_folder(view, args.cwd or kept.folder), keeping.variables_for(args.command, kept)
    execute = Execute(
        args.command, cwd, preview=args.preview, variables=variables, unapproved=kept.unapproved
    )
    if attachment:  # A hook has rewritten it.
        typed = BashInput.model_validate(attachment.arguments).escalate
        return _on_console(execute, shell, attachment.console, _escalation(typed, view) if typed else ())
    if args.preview and (args.background or wider):
        raise Invalid("A preview can be neither in the background nor escalated. Drop one of the arguments.")
    start = Kept(cwd, variables, kept.previous_folder) if keeper else None
    window = Window(args.head_lines, args.tail_lines)
    options = RunOptions(args.timeout, args.background, args.pty, window, wait=args.wait, kept=start)
    return _for_model(execute, options, shell, keeper, view, wider, spared)


def _for_model(
    execute: Execute,
    options: RunOptions,
    shell: Shell,
    keeper: KeptShell | None,
    view: WorkspaceView,
    wider: tuple[Escalate, ...],
    spared: Kept | None,
) -> Plan:
    """`spared` is the state whose variables a command outside the sandbox does not get."""
    planned = keeper.state if keeper else Kept()

    async def run(context: Context) -> Result:
        if keeper:
            keeping.ensure_unchanged(keeper, planned)
            report = await shell.run(context, execute, options)
            if spared is not None:
                report = keeping.with_variables_spared(report, spared)
            return command_result(keeping.keep(keeper, report, view, context.confinement.read_only))
        report = await shell.run(context, execute, options)
        note = keeping.fleeting_note(execute.command) if report.state.exit_code == 0 else ""
        return command_result(report).extended(note)

    async def preview(context: Context) -> Result:
        seen = await shell.preview(context, execute, options)
        context.emit(EventKind.DIFF, seen.diff)
        return preview_result(seen)

    line = one_line(execute.command) + (keeping.whereabouts(options.kept, view.root) if options.kept else "")
    if execute.preview:
        return Plan.running(f"Preview {line}", preview, execute)
    return Plan.running(f"Run {line}", run, execute, *wider)


def _on_console(execute: Execute, shell: Shell, console: Console, wider: tuple[Escalate, ...]) -> Plan:
    options = RunOptions(console=console)

    async def run(context: Context) -> Result:
        if not execute.preview:
            return attached_result(await shell.run(context, execute, options))
        seen = await shell.preview(context, execute, options)
        return attached_result(seen.report).extended(
            diff=seen.diff,
            would_change=list(seen.changes),
            outline=list(seen.outline),
            left_out=list(seen.left_out),
            applicable=len(shell.previewed()),
        )

    return Plan.running(f"exec {clipped_at_space(execute.command, LONGEST_TITLE)}", run, execute, *wider)


def _escalation(asked: EscalateInput, view: WorkspaceView) -> tuple[Escalate, ...]:
    escalate = Escalate(
        read=tuple(view.resolve(path).path for path in asked.read or ()),
        write=tuple(view.resolve(path).path for path in asked.write or ()),
        hosts=tuple(map(_host, asked.hosts or ())),
        all_hosts=bool(asked.all_hosts),
        write_all=bool(asked.write_all),
        unsandboxed=bool(asked.unsandboxed),
        no_undo=bool(asked.no_undo),
        publish=tuple(dict.fromkeys(map(_port, asked.publish or ()))),
    )
    return (escalate,) if any(escalate) else ()


def _port(given: int) -> int:
    if not 0 < given < 65536:
        raise Invalid(f"{given} in escalate.publish is not a port: use 1 to 65535.")
    return given


def _host(given: str) -> str:
    host = given.strip().lower()
    if named_hosts(host) is None:
        raise Invalid(
            f"`{clipped(given, 80)}` in escalate.hosts is not HOST or HOST:PORT. Leave out the rest."
        )
    return host
