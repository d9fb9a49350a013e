"""`handrail undo`."""

import json

import click

from handrail.cli.options import Options, json_option, session_options, state_dir_option
from handrail.cli.person import call_as_person
from handrail.core.result import Result
from handrail.core.wording import visible

force_option = click.option(
    "--force", is_flag=True, help="Overwrite later changes. They stay in the history."
)


@click.command()
@click.argument("step", type=click.IntRange(min=1), required=False)
@click.option("--to", "back_to", type=click.IntRange(min=0), metavar="STEP", help="Undo every step after it.")
@force_option
@json_option
@session_options
@state_dir_option
def undo(options: Options, step: int | None, back_to: int | None, force: bool, as_json: bool) -> int:
    """Reverse the last call that changed files, or STEP. `handrail history` lists the steps."""
    return report(call_as_person(options, "undo", step=step, back_to=back_to, force=force), as_json)


def report(result: Result, as_json: bool) -> int:
    if as_json:
        click.echo(json.dumps(result.to_dict()))
    else:
        click.echo(visible(result.text), err=not result.ok)
    return 0 if result.ok else 1
