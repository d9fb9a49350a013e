"""`handrail grants`: the answers that are remembered for a workspace."""

import json
import time
from contextlib import closing

import click

from handrail.cli.options import Options, json_option, session_options, state_dir_option
from handrail.config.grants import Grant, GrantStore
from handrail.core.decision import Verdict
from handrail.core.errors import Failed
from handrail.core.wording import count, listed, visible


@click.command()
@session_options
@state_dir_option
@json_option
@click.option("--revoke", "numbers", type=int, metavar="ID", multiple=True, help="Forget this one.")
@click.option("--revoke-all", is_flag=True, help="Forget them all.")
def grants(options: Options, as_json: bool, numbers: tuple[int, ...], revoke_all: bool) -> None:
    """List or revoke the rules that the answers `always` and `never` have left."""
    with closing(GrantStore(options.workspace, options.state_dir)) as store:
        shown = store.entries()
        if unknown := sorted(set(numbers) - {grant.id for grant in shown}):
            raise Failed(
                f"Nothing was revoked: this workspace has no grant {listed([str(n) for n in unknown])}. "
                "`handrail grants` lists them."
            )
        if numbers or revoke_all:
            shown = [grant for grant in shown if revoke_all or grant.id in numbers]
            store.revoke(grant.id for grant in shown)
    if as_json:
        click.echo(json.dumps([_as_dict(grant) for grant in shown]))
        return
    for grant in shown:
        click.echo(_line(grant))
    if numbers or revoke_all:
        click.echo(
            f"Revoked {count(len(shown), 'rule')}. A session that is open keeps its rules until it ends."
        )
    elif not shown:
        click.echo("No answers are remembered for this workspace.")


def _as_dict(grant: Grant) -> dict[str, object]:
    return {"id": grant.id, "verdict": grant.rule.verdict, "rule": str(grant.rule), "given": grant.given}


def _line(grant: Grant) -> str:
    answer, colour = ("always", "green") if grant.rule.verdict is Verdict.ALLOW else ("never", "red")
    day = time.strftime("%Y-%m-%d", time.localtime(grant.given))
    rule = visible(str(grant.rule)).replace("\n", f"\n{'':26}")
    return f"{grant.id:>4}  {day}  {click.style(f'{answer:<6}', colour)}  {rule}"
