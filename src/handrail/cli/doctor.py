"""`handrail doctor`: what the sandbox enforces on this machine, what it does not, and how to mend that."""

import json
import sys
from dataclasses import asdict, dataclass, field

import click

from handrail.cli.options import Options, json_option, session_options
from handrail.cli.person import in_session
from handrail.core.errors import SandboxError
from handrail.core.wording import listed, visible
from handrail.files.database import DamagedDatabase
from handrail.sandbox import remedies
from handrail.sandbox.selftest import run_self_tests
from handrail.service.control import describe_service
from handrail.session.databases import database_faults
from handrail.session.found_secrets import list_secrets
from handrail.session.session import Session

_NOT_TESTED = "The sandbox was not tested, because no session opens while a database is damaged."


_UNDO = {
    "listener": "by the listener, which saves each file before a command changes it",
    "scan": "by a scan before and after each command, as there is no listener here",
    "off": "off (history.enabled)",
}


@dataclass
class Diagnosis:
    backend: str | None = None
    """None if no sandbox starts."""
    undo: str | None = None
    """How commands' changes are found: by the `listener` or the `scan`, unless the history is `off`."""
    unenforced: list[str] = field(default_factory=list)
    secrets: list[dict[str, str]] = field(default_factory=list)
    """Each with its `name`, its `source`, and what `commands_get`. Never a value."""
    self_tests: dict[str, bool] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None
    service: dict[str, int | str] | None = None
    databases: list[str] = field(default_factory=list)
    """For each one that cannot be used, why, and the remedy."""


@click.command()
@session_options
@json_option
def doctor(options: Options, as_json: bool) -> None:
    """Test the sandbox and the stored state, and say what is in force here."""
    faults = database_faults(options.workspace)
    try:
        report = in_session(options, options.load(), _examine)
    except DamagedDatabase as error:
        report = Diagnosis(error=_NOT_TESTED, service=describe_service())
        faults = faults or [str(error)]
    report.databases = faults
    if as_json:
        click.echo(json.dumps(asdict(report), indent=2))
    else:
        _show(report)
    sys.exit(1 if report.error or report.databases else 0)


async def _examine(session: Session) -> Diagnosis:
    report, runner = Diagnosis(service=describe_service()), session.runner
    try:
        report.backend = runner.backend.name
        way = "listener" if runner.backend.listens else "scan"
        report.undo = way if session.settings.history.enabled else "off"
        report.unenforced = runner.unenforced()
        report.secrets = [found._asdict() for found in list_secrets(session)]
        report.self_tests = run_self_tests(report.backend)
    except SandboxError as error:
        report.error = str(error)
        report.unenforced = report.unenforced or ["No sandbox works here, so no command will run."]
    writable = (session.workspace, *session.policy.reach().writable)
    report.warnings = [
        *session.notices,
        *session.secrets.problems().values(),
        *remedies.for_installation(writable),
    ]
    if report.backend != "off":
        report.warnings += remedies.for_workspace(session.workspace)
    wanted_native = session.settings.sandbox.backend in ("auto", "native") and sys.platform == "linux"
    if wanted_native and report.backend != "native":
        report.warnings += remedies.for_native()
    return report


def _show(report: Diagnosis) -> None:
    click.echo(f"Backend: {click.style(report.backend or 'none', bold=True)}")
    if report.undo:
        click.echo(f"Undo: {_UNDO[report.undo]}")
    if report.service:
        click.echo(f"Service: running as process {report.service['pid']}")
    if report.self_tests:
        click.secho("\nSelf-tests", bold=True)
    for claim, holds in report.self_tests.items():
        click.echo(f"  {click.style('yes', fg='green') if holds else click.style('no ', fg='red')}  {claim}")
    _show_secrets(report.secrets)
    sections = {
        "Error": report.error.splitlines() if report.error else [],
        "Not enforced": report.unenforced,
        "Warnings": report.warnings,
    }
    for title, sentences in sections.items():
        if sentences:
            click.secho(f"\n{title}", bold=True)
        for sentence in sentences:
            click.echo(click.wrap_text(visible(sentence), 100, "  - ", "    "))
    if report.databases:
        click.secho("\nDatabases", bold=True)
    for fault in report.databases:
        click.echo(f"  - {visible(fault)}")  # Wrapping would break the path.


def _show_secrets(secrets: list[dict[str, str]]) -> None:
    """Those of one source that fare alike share a line."""
    groups: dict[tuple[str, str], list[str]] = {}
    for each in secrets:
        groups.setdefault((each["source"], each["commands_get"]), []).append(each["name"])
    if groups:
        click.secho("\nSecrets", bold=True)
    for (source, given), names in groups.items():
        line = f"{listed(names, 50)} in {source}: commands get {given}."
        click.echo(click.wrap_text(visible(line), 100, "  - ", "    "))
