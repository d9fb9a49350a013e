"""`handrail stop`."""

import click

from handrail.service.control import stop_services


@click.command()
def stop() -> None:
    """End the service behind `exec` and `mcp`, with all that it runs. The next one starts it again."""
    click.echo("The service has been stopped." if stop_services() else "No service is running.")
