"""`handrail history`."""

import json
import sys
import time

import click
from rich.console import Console

from handrail.cli.flags import Options
from handrail.cli.options import json_option, session_options
from handrail.cli.prompt import coloured_diff
from handrail.core.ports.history import StepSummary
from handrail.core.wording import visible


@click.command()
@click.argument("step", type=click.IntRange(min=1), required=False)
@click.option("--diff", "with_diffs", is_flag=True, help="Show the diff of every step listed.")
@click.option("--limit", "-n", type=click.IntRange(1, 1_000_000), default=20, help="How many steps to list.")
@json_option
@session_options
def history(options: Options, step: int | None, with_diffs: bool, limit: int, as_json: bool) -> None:
    """List the steps that changed files, the newest first, or show the diff of STEP."""
    with options.boundary() as boundary:
        steps = boundary.history.steps(limit) if step is None else [boundary.history.step(step)]
        wanted = steps if with_diffs or step else []
        diffs = {each.id: boundary.history.diff(each.id, boundary.may_read) for each in wanted}
        for notice in boundary.notices:
            click.echo(visible(notice), err=True)
    if as_json:
        rows = [each.to_dict() | ({"diff": diffs[each.id]} if diffs else {}) for each in steps]
        click.echo(json.dumps(rows))
    elif not steps:
        click.echo("No call has changed a file in this workspace yet.")
    else:
        for each in steps:
            _show(each, diffs.get(each.id, ""))


def _show(step: StepSummary, diff: str) -> None:
    moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(step.time))
    click.secho(f"{step.id:>4}  {moment}  {visible(str(step))}", dim=step.undone)
    if diff and sys.stdout.isatty():
        Console(soft_wrap=True).print(coloured_diff(diff))
    elif diff:
        click.echo(visible(diff.replace("\r\n", "\n")), nl=False)
