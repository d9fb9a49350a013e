"""`handrail redo`."""

import click

from handrail.cli.flags import Options
from handrail.cli.options import json_option, session_options
from handrail.cli.undo import force_option, reverse


@click.command()
@force_option
@json_option
@session_options
def redo(options: Options, force: bool, as_json: bool) -> int:
    """Make the change again that the last undo reversed."""
    return reverse(options, lambda box: box.redo(force=force), as_json)
