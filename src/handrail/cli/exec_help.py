"""`exec` as click sees it, for help and completion."""

import click

from handrail.cli.exec import ExecRequest, run
from handrail.cli.flags import Options
from handrail.cli.options import session_options


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("-c", "script", metavar="SCRIPT", help="Run a bash script.")
@click.option("--preview", is_flag=True, help="Run on an overlay, show the diff, and offer to apply it.")
@click.option("--yes", is_flag=True, help="Apply the preview without asking, if the command succeeds.")
@click.argument("argv", metavar="[-- PROGRAM ARGS...]", nargs=-1)
@session_options
def command(options: Options, argv: tuple[str, ...], script: str | None, preview: bool, yes: bool) -> int:
    """Run a command in the sandbox.

    Deny rules hold, and `handrail undo` reverses it. The exit code is the command's, or 126 if it was
    denied, or 125 if Handrail failed.
    """
    return run(options, ExecRequest(argv, script, preview, yes))
