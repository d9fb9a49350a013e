"""The service's program. It parses each client's arguments, and serves those that it can."""

import click

from handrail.cli import SERVED
from handrail.cli.app import app
from handrail.service.client import Client, Declined
from handrail.service.pool import SessionPool
from handrail.service.server import run_service


def parse_and_serve(client: Client, pool: SessionPool) -> int:
    """Help, a mistake in the flags and any other command are left to the client, which prints them."""
    if not client.argv or client.argv[0] not in SERVED or client.folder is None:
        raise Declined
    try:
        work = app.main(client.argv, prog_name="handrail", standalone_mode=False, obj=client)
    except click.ClickException:
        raise Declined from None
    if not callable(work):
        raise Declined
    return int(work(client, pool))


if __name__ == "__main__":
    for name in ("exec", "mcp"):
        app.get_command(click.Context(app), name)
    run_service(parse_and_serve)
