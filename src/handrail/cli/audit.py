"""`handrail audit`: what was called, and what became of it."""

import json
import re
import time
from collections import deque
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

import click

from handrail.cli.options import Options, json_option, session_options, state_dir_option
from handrail.core.errors import Failed
from handrail.core.result import Status
from handrail.core.wording import count, one_line
from handrail.pipeline.audit import AuditLog

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_COLOURS = {"ok": "green", "denied": "red", None: "magenta"}


def _moment(context: click.Context, parameter: click.Parameter, text: str | None) -> float:
    if text is None:
        return 0
    if ago := re.fullmatch(r"(\d{1,9})([smhd])", text):
        return time.time() - int(ago[1]) * _SECONDS[ago[2]]
    try:
        return datetime.fromisoformat(text).timestamp()
    except ValueError:
        raise click.BadParameter("give a span such as 30m, 2h or 7d, or a date such as 2030-01-31.") from None


@click.command()
@session_options
@state_dir_option
@json_option
@click.option("--tool", default="*", metavar="GLOB", help="Only calls to these tools.")
@click.option(
    "--status", type=click.Choice([status.value for status in Status]), help="Only calls that ended so."
)
@click.option("--session", metavar="ID", help="Only one session's calls.")
@click.option(
    "--since", callback=_moment, metavar="WHEN", help="Only since 30m, 2h or 7d ago, or since a date."
)
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the last N that match.")
@click.option("--verify", is_flag=True, help="Check the hash chain instead.")
def audit(
    options: Options,
    as_json: bool,
    tool: str,
    status: str | None,
    session: str | None,
    since: float,
    last: int | None,
    verify: bool,
) -> None:
    """Show the calls made in this workspace, and each one's decision."""
    with closing(
        AuditLog(options.workspace, options.load().settings.audit, state_dir=options.state_dir)
    ) as log:
        if verify:
            _verify(log, as_json)
            return
        calls: Iterable[dict[str, Any]] = (
            call
            for call in log.calls()
            if fnmatchcase(call["tool"], tool)
            and status in (None, call["status"])
            and session in (None, call["session_id"])
            and call["time"] >= since
        )
        shown = 0
        for call in deque(calls, last) if last else calls:
            click.echo(json.dumps(call) if as_json else _line(call))
            shown += 1
    if not shown and not as_json:
        click.echo("No calls match.")


def _verify(log: AuditLog, as_json: bool) -> None:
    found = log.verify()
    if as_json:
        click.echo(json.dumps({"intact": found.broken_at is None, **asdict(found)}))
    if found.broken_at is not None:
        raise Failed(
            f"The chain breaks at entry {found.broken_at} of {log.path}: it was changed, or one before it "
            "was removed. Keep the file as evidence, and move it away to start a new log."
        )
    if not as_json:
        entries = count(found.entries, "entry", "entries")
        click.echo(f"The chain is intact: {entries}. Its head is {found.head or 'empty'}.")


def _line(call: dict[str, Any]) -> str:
    clock = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(call["time"]))
    subject = call["input"]
    if isinstance(subject, dict):
        subject = next((value for value in subject.values() if isinstance(value, str)), "")
    outcome, colour = call["status"] or "unfinished", _COLOURS.get(call["status"], "yellow")
    if outcome == Status.OK and isinstance(code := call.get("exit_code"), int):
        outcome, colour = f"ok exit {code}", "yellow" if code else colour
    status = click.style(f"{outcome:<11}", colour)
    line = f"{clock}  {status} {one_line(call['tool'], 40)} {one_line(subject or '', 100)}"
    return f"{line}\n{'':34}{one_line(call['message'], 200)}" if call.get("message") else line
