"""`handrail history`."""

import json
import sys
import time
from typing import Any

import click

from handrail.cli.colours import diff_for_terminal
from handrail.cli.options import Options, json_option, session_options, state_dir_option
from handrail.cli.person import call_as_person
from handrail.core.wording import visible


@click.command()
@click.argument("step", type=click.IntRange(min=1), required=False)
@click.option("--diff", "with_diffs", is_flag=True, help="Show the diff of every step listed.")
@click.option("--limit", "-n", type=click.IntRange(1, 1_000_000), default=20, help="How many steps to list.")
@json_option
@session_options
@state_dir_option
def history(options: Options, step: int | None, with_diffs: bool, limit: int, as_json: bool) -> int:
    """List the steps that changed files, the newest first, or show the diff of STEP."""
    result = call_as_person(options, "list_steps", step=step, limit=limit, diffs=with_diffs or bool(step))
    if result.text:
        click.echo(visible(result.text if result.ok else f"handrail: {result.text}"), err=True)
    if not result.ok:
        return 1
    steps = result.data["steps"]
    if as_json:
        click.echo(json.dumps(steps))
    elif not steps:
        click.echo("No call has changed a file in this workspace yet.")
    else:
        for each, summary in zip(steps, result.data["summaries"], strict=True):
            _show(each, summary)
    return 0


def _show(step: dict[str, Any], summary: str) -> None:
    moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(step["time"]))
    click.secho(f"{step['id']:>4}  {moment}  {visible(summary)}", dim=step["undone"])
    if diff := step.get("diff"):
        shown = diff_for_terminal(diff) if sys.stdout.isatty() else visible(diff.replace("\r\n", "\n"))
        click.echo(shown, nl=False)
