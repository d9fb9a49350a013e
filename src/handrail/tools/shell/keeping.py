"""What lasts from one command to the next: nothing in `bash`, and the folder and exports in a kept shell."""

import re
from dataclasses import replace

from handrail.core.context import Context
from handrail.core.errors import Failed, Invalid
from handrail.core.kept import Exports, Kept, KeptShell
from handrail.core.paths import shown_from
from handrail.core.plan import Plan
from handrail.core.ports.shell import Report
from handrail.core.result import Result
from handrail.core.view import WorkspaceView, is_open_folder
from handrail.core.wording import listed
from handrail.policy.shell.endings import fleeting_end


def fleeting_note(command: str) -> str:
    if not (last := fleeting_end(command)):
        return ""
    instead = "Pass cwd with the next call" if last in ("cd", "pushd") else "Repeat it in the next call"
    return f"Each call is a new shell, so this `{last}` does not last. {instead}, or go on after `&&`."


def variables_for(command: str, kept: Kept) -> Exports:
    """A line that only unsets variables runs without them, or one that is refused could never be shed."""
    if not kept.variables:
        return ()
    words = command.split() if re.fullmatch(r"\s*unset( +\w+)+\s*", command) else []
    return tuple(each for each in kept.variables if each[0] not in words[1:])


def outside_the_sandbox(kept: Kept, view: WorkspaceView) -> Kept:
    """The variables were set under the sandbox's guard. With a `PATH`, a yes would be for another program."""
    if kept.folder and view.resolve(kept.folder).real != kept.folder:
        raise Invalid(f"Outside the sandbox, {kept.folder} is another folder. Leave it first, with cd.")
    return Kept(kept.folder)


def with_variables_spared(report: Report, before: Kept) -> Report:
    """After a command outside the sandbox, which started without them."""
    kept = report.kept and report.kept._replace(variables=before.variables)
    note = "Outside the sandbox it ran without the shell's kept variables. Set those it needs in the line."
    return replace(report, kept=kept, notes=(*report.notes, *[note] * bool(before.variables)))


def whereabouts(kept: Kept, root: str) -> str:
    """The end of a title, for whoever approves a command that does not start in a new shell."""
    parts = [f"in {shown_from(root, kept.folder)}"] if kept.folder not in ("", root) else []
    parts += [f"with kept {listed([name for name, _ in kept.variables], 5)}"] * bool(kept.variables)
    return f" ({', '.join(parts)})" if parts else ""


def restart_plan(shell: KeptShell | None) -> Plan:
    async def run(context: Context) -> Result:
        if shell:
            shell.state = Kept()
        return Result("The next command starts in the workspace, with the usual variables. Jobs run on.")

    return Plan.running("Restart the shell", run)


def plan_if_folder_is_lost(shell: KeptShell, view: WorkspaceView) -> Plan | None:
    """A command that was meant for that folder must not run in another."""
    folder = shell.state.folder
    if not folder or is_open_folder(view, view.resolve(folder)):
        return None

    async def run(context: Context) -> Result:
        shell.state = shell.state._replace(folder="")
        raise Failed(
            f"Nothing was run: the shell's folder {shown_from(view.root, folder)} is gone or closed. "
            "It is back in the workspace now. Call again."
        )

    return Plan.running("Leave a folder that is gone", run)


def ensure_unchanged(shell: KeptShell, planned: Kept) -> None:
    if shell.state != planned:
        raise Failed(
            "Nothing was run: the shell's folder or variables changed while this call waited. Call again."
        )


def keep(shell: KeptShell, report: Report, view: WorkspaceView, was_read_only: bool) -> Report:
    if not (kept := report.kept):
        return report
    before = shell.state
    changed = {name for name, _ in set(kept.variables) - set(before.variables)}
    # A value may build on the one before it, as `PATH` does, so a name stays unapproved until it is unset.
    unapproved = before.unapproved | changed if was_read_only else before.unapproved
    kept = kept._replace(unapproved=unapproved.intersection(dict(kept.variables)))
    if kept.folder != view.root and not view.may_read(kept.folder, True):
        note = f"The shell is back in the workspace, since it cannot stay in {kept.folder} without approval."
        kept, report = kept._replace(folder=""), replace(report, notes=(*report.notes, note))
    if not view.may_read(kept.previous_folder or view.root, True):
        kept = kept._replace(previous_folder="")
    shell.state = kept._replace(folder="") if kept.folder == view.root else kept
    return report
