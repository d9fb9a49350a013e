"""`handrail import`: Claude Code's settings as a config file."""

import click

from handrail.cli.options import Options, session_options
from handrail.config.importing.claude import import_file
from handrail.config.writing import to_toml
from handrail.core.wording import on_one_line


@click.command("import")
@session_options
@click.argument("file", type=click.Path())
def import_(options: Options, file: str) -> None:
    """Print the config for a Claude Code settings.json or .mcp.json.

    What is left out, or works otherwise here, is listed on stderr. No file is changed.
    """
    imported = import_file(file)
    # As bytes, because TOML is UTF-8 whatever the locale.
    click.echo(to_toml(imported.table).encode(), nl=False)
    lists = {"Not carried over:": imported.left_out, "Carried over, with a difference:": imported.differences}
    for heading, lines in lists.items():
        if lines:
            click.echo("\n  ".join((heading, *map(on_one_line, lines))), err=True)
