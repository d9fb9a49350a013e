"""`handrail clean`."""

import sys
import time

import click

from handrail.cli.options import state_dir_option
from handrail.core.wording import count, size, visible
from handrail.files.stored import StoredWorkspace, is_aside, stored_workspaces

RELEASE_SECONDS = 3
"""The service lets go of a workspace soon after it is gone."""


@click.command()
@state_dir_option
@click.option("--yes", is_flag=True, help="Remove it without asking.")
def clean(yes: bool, state_dir: str | None) -> None:
    """Show the size of each workspace's state, and remove that of workspaces that are gone."""
    sizes = {stored: stored.size() for stored in stored_workspaces(state_dir)}
    gone = [stored for stored in sizes if stored.is_gone]
    for stored in sorted(sizes, key=sizes.__getitem__, reverse=True):
        name = stored.workspace or f"a workspace that is not on record, in {stored.folder}"
        name = f"an earlier project at {name}" if is_aside(stored.folder) else name
        click.echo(f"{size(sizes[stored]):>10}  {visible(name)}{' (gone)' * (stored in gone)}")
    if not gone:
        click.echo("There is nothing to remove.")
        return
    what = f"the history, audit log, threads and quarantine of {count(len(gone), 'workspace')}"
    if not (yes or (sys.stdin.isatty() and click.confirm(f"Remove {what} marked as gone?"))):
        click.echo(f"Nothing was removed. `handrail clean --yes` removes {what} marked as gone.")
        return
    deadline = time.monotonic() + RELEASE_SECONDS
    click.echo(f"Removed {size(sum(sizes[stored] for stored in gone if _remove(stored, deadline)))}.")


def _remove(stored: StoredWorkspace, deadline: float) -> bool:
    while stored.is_in_use:
        if time.monotonic() > deadline:
            click.echo(f"Kept, since a session still has it open: {visible(stored.workspace or '')}")
            return False
        time.sleep(0.05)
    stored.remove()
    return True
