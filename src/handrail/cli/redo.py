"""`handrail redo`."""

import click

from handrail.cli.options import Options, json_option, session_options, state_dir_option
from handrail.cli.person import call_as_person
from handrail.cli.undo import force_option, report


@click.command()
@force_option
@json_option
@session_options
@state_dir_option
def redo(options: Options, force: bool, as_json: bool) -> int:
    """Make the change again that the last undo reversed."""
    return report(call_as_person(options, "redo", force=force), as_json)
