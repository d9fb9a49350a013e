"""`handrail tools`: the catalog."""

import asyncio
import json

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from handrail.cli.options import Options, dialect_option, json_option, session_options
from handrail.core.wording import visible
from handrail.pipeline.catalog import STYLES


@click.command()
@session_options
@json_option
@dialect_option
@click.option("--format", "style", type=click.Choice(STYLES), help="The shape of the JSON.")
def tools(options: Options, as_json: bool, style: str | None, dialect: str | None) -> None:
    """List the tools that an agent has here."""
    asyncio.run(_list(options, style or ("mcp" if as_json else None), dialect))


async def _list(options: Options, style: str | None, dialect: str | None) -> None:
    async with options.idle_toolbox(dialect=dialect) as box:
        await box.mcp_offers()
        if style:
            click.echo(json.dumps(box.schemas(style, everything=True), indent=2))
            return
        listed = box.tools()
        at_hand = {tool.name for tool in listed}
        deferred = [tool for tool in box.tools(everything=True) if tool.name not in at_hand]
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    for tool in listed + deferred:
        table.add_row(Text(tool.name + " †" * (tool in deferred)), Text(visible(tool.short_description)))
    console = Console()
    console.print(table)
    if deferred:
        console.print("\n† Listed to a model only after tool_search, but callable by name.", style="dim")
