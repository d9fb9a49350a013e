"""`handrail connect`: Handrail's tools in place of an MCP client's own."""

import os
import re

import click
from click.core import ParameterSource

from handrail.cli.options import Options, dialect_option, session_options
from handrail.config.connecting.clients import CLIENTS, Files, McpClient
from handrail.config.connecting.document import Document
from handrail.config.connecting.earlier import remember
from handrail.config.connecting.launch import launch_with
from handrail.config.connecting.saving import merge, save
from handrail.core.errors import ConfigError
from handrail.core.wording import encodable, visible


@click.command()
@session_options
@dialect_option
@click.option("--write", is_flag=True, help="Merge the entry into the client's settings.")
@click.argument("name", type=click.Choice(list(CLIENTS)))
def connect(options: Options, name: str, write: bool, dialect: str | None) -> None:
    """Print the settings that make an MCP client use Handrail's tools in place of its own.

    The client will start `handrail mcp` with the flags given here. Without --workspace, that works in
    whichever project the client has open.
    """
    client = CLIENTS[name]
    options.load()  # A mistake shows here, and not later as a server that fails to start.
    flags = _flags(options, dialect)
    is_fixed = click.get_current_context().get_parameter_source("root") is not ParameterSource.DEFAULT
    if is_fixed:
        flags += ["--workspace", options.workspace]
    launch = launch_with(flags)
    for word in (launch.command, *launch.arguments, *launch.variables.values()):
        _require_intact(word, client)
    if client.workspace and not is_fixed:
        launch = launch_with([*flags, "--workspace", client.workspace])
    if write:
        _write(client.files(launch), name)
    else:
        _show(client.files(launch))
    _tell(f"The rules in {client.title} do not bind Handrail's tools. {client.by_hand}".strip())


def _flags(options: Options, dialect: str | None) -> list[str]:
    config = options.config and os.path.abspath(os.path.expanduser(options.config))
    if config and (not os.path.isfile(config) or config.startswith(("/dev/fd/", "/dev/stdin", "/proc/"))):
        raise ConfigError(f"The client could not read {config} later. Give --config a file that stays.")
    single = {"--mode": options.mode, "--sandbox": options.sandbox, "--config": config, "--dialect": dialect}
    rules = {"--allow": options.allow, "--ask": options.ask, "--deny": options.deny}
    pairs = [*single.items(), *((flag, rule) for flag, given in rules.items() for rule in given)]
    return [word for flag, value in pairs if value for word in (flag, value)]


def _require_intact(word: str, client: McpClient) -> None:
    """A rule or a path that reaches Handrail changed would be lost without a sign."""
    if encodable(word) != word:
        raise ConfigError(f"{word} is not valid UTF-8, so no settings file can hold it. Use another name.")
    if client.placeholder and (found := re.search(client.placeholder, word)):
        raise ConfigError(
            f"{client.title} would replace the `{found[0]}` in `{word}`. "
            "Put such a rule in a file and give that with --config, or use another path."
        )


def _show(files: Files) -> None:
    for path, changes in files.items():
        document = Document(path)
        for change in changes:
            change.apply(document)
        _tell(f"For {path}:")
        # As bytes, because settings are UTF-8 whatever the locale.
        click.echo(document.text.encode(), nl=False)
    _tell("No file was changed. To merge this in, add --write.")


def _write(files: Files, name: str) -> None:
    # All are merged before any is saved, so that one broken file leaves the others as they were.
    results = [merge(path, changes) for path, changes in files.items()]
    before = {setting: value for merged in results for setting, value in merged.before.items()}
    if next(iter(before.values())) is None:  # The server comes first.
        remember(name, before)
    for merged in results:
        if merged.content is None:
            click.echo(visible(f"{merged.path} is up to date."))
        else:
            save(merged.path, merged.content)
            click.echo(visible("\n  ".join((f"Wrote {merged.path}.", *merged.lost))))
    if any(merged.content for merged in results):
        click.echo(f"Restart {CLIENTS[name].title} to use it.")


def _tell(text: str) -> None:
    click.echo(visible(text), err=True)
