"""`handrail undo`."""

import asyncio
import json
from collections.abc import Awaitable, Callable

import click

from handrail.cli.flags import Options
from handrail.cli.options import json_option, session_options
from handrail.core.result import Result
from handrail.core.wording import visible
from handrail.toolbox import Toolbox

force_option = click.option(
    "--force", is_flag=True, help="Overwrite later changes. They stay in the history."
)


@click.command()
@click.argument("step", type=click.IntRange(min=1), required=False)
@click.option("--to", "back_to", type=click.IntRange(min=0), metavar="STEP", help="Undo every step after it.")
@force_option
@json_option
@session_options
def undo(options: Options, step: int | None, back_to: int | None, force: bool, as_json: bool) -> int:
    """Reverse the last call that changed files, or STEP. `handrail history` lists the steps."""
    return reverse(options, lambda box: box.undo(step, back_to=back_to, force=force), as_json)


def reverse(options: Options, call: Callable[[Toolbox], Awaitable[Result]], as_json: bool) -> int:
    async def in_a_session() -> Result:
        # No command runs, so undo also works on a machine where the sandbox cannot start.
        async with options.toolbox(
            sandbox=options.sandbox or "off", settings={"features": {"mcp": False}}
        ) as box:
            return await call(box)

    result = asyncio.run(in_a_session())
    if as_json:
        click.echo(json.dumps(result.to_dict()))
    else:
        click.echo(visible(result.text), err=not result.ok)
    return 0 if result.ok else 1
