"""`handrail trust`: review what a project's config file would loosen, and accept it."""

import json
import sys

import click

from handrail.cli.options import Options, json_option, session_options, state_dir_option
from handrail.config.files import ConfigFile
from handrail.config.load import awaiting_trust
from handrail.config.tighten import ConfigEntry
from handrail.config.trust import find_project_file, is_trusted, project_path, record_trust, revoke_trust
from handrail.config.writing import toml_value
from handrail.core.errors import Failed
from handrail.core.wording import on_one_line, visible

_WARNINGS = {
    "rules": "allowed without a prompt",
    "hooks": "runs on tool calls, and can allow them",
    "mcp": "starts or connects to a server",
    "lsp": "starts a language server",
}


@click.command()
@session_options
@state_dir_option
@json_option
@click.option("--yes", is_flag=True, help="Trust it without asking.")
@click.option("--revoke", is_flag=True, help="Stop trusting it.")
def trust(options: Options, as_json: bool, yes: bool, revoke: bool) -> None:
    """Show what .handrail/config.toml would loosen, and trust it as it is now.

    Until then it can only tighten, and any change to it ends the trust.
    """
    path, state_dir = project_path(options.workspace), options.state_dir
    if revoke:
        said = "is no longer trusted" if revoke_trust(options.workspace, state_dir) else "was not trusted"
        click.echo(json.dumps({"path": path, "trusted": False}) if as_json else f"{visible(path)} {said}.")
        return
    project = find_project_file(options.workspace)
    if project is None:
        raise Failed(f"There is nothing to trust: {path} does not exist. Check --workspace.")
    changes = [line for entry in awaiting_trust(project) for line in _lines(entry)]
    if as_json:
        if yes:
            record_trust(project, state_dir)
        loosens = [change for change, _ in changes]
        click.echo(json.dumps({"path": path, "trusted": is_trusted(project, state_dir), "loosens": loosens}))
    else:
        _review(project, changes, yes, state_dir)


def _review(project: ConfigFile, changes: list[tuple[str, str]], yes: bool, state_dir: str | None) -> None:
    name = visible(project.path)
    click.echo(f"With trust, {name} also sets:\n" if changes else f"{name} only tightens.")
    for change, warning in changes:
        remark = click.style(f"  # {warning}", dim=True) if warning else ""
        click.echo(f"  {click.style(change, 'yellow')}{remark}")
    if is_trusted(project, state_dir):
        click.echo("\nIt is already trusted. `handrail trust --revoke` ends that.")
        return
    if not yes and not sys.stdin.isatty():
        raise Failed("Not trusted, as there is no terminal to ask in. To accept the above, add --yes.")
    if not yes and not click.confirm("\nTrust this file?"):
        raise Failed("Not trusted. The file can still only tighten.")
    record_trust(project, state_dir)
    click.echo("\nTrusted, until the file changes.")


def _lines(entry: ConfigEntry) -> list[tuple[str, str]]:
    name = on_one_line(entry.name)
    warning = _WARNINGS.get(entry.key[0], "")
    if entry.key[0] in ("rules", "hooks"):
        return [(f"{name} += {toml_value(item)}", warning) for item in entry.value]
    is_secret = isinstance(entry.value, str) and name.endswith(("key", "token"))
    return [(f"{name} = {'(not shown)' if is_secret else toml_value(entry.value)}", warning)]
