"""`handrail wrap`: the agent that a person already uses, inside the boundary."""

import asyncio
import os
import shlex
import shutil
from functools import partial

import click

from handrail.cli.exec import report
from handrail.cli.options import Options, session_options
from handrail.service.client import Client
from handrail.service.pool import SessionPool
from handrail.service.serving import Work
from handrail.session.opening import with_workspace_links
from handrail.wrapping.request import WrapRequest

NOT_FOUND = 127


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--recipe", metavar="NAME", help="How to run it. By default, by the program's name.")
@click.argument("argv", metavar="-- AGENT ARGS...", nargs=-1)
@session_options
def wrap(options: Options, recipe: str | None, argv: tuple[str, ...]) -> Work:
    """Run claude, codex, gemini or opencode in the sandbox.

    Each of its calls is judged by your rules, and is a step that `handrail undo` reverses. Any other program
    runs as one step. The mode is accept_edits unless you set one.
    """
    if not argv:
        raise click.UsageError("There is nothing to run. Name an agent, as in `handrail wrap -- claude`.")
    return partial(_serve, options, recipe, argv)


def _serve(
    options: Options, recipe: str | None, argv: tuple[str, ...], client: Client, pool: SessionPool
) -> int:
    options, variables = options.of(client), client.environment.variables
    workspace, loaded = options.workspace, options.load(variables, mode="accept_edits")
    folder = client.folder_in(workspace)
    if "/" in argv[0]:
        argv = (os.path.normpath(os.path.join(client.folder or folder, argv[0])), *argv[1:])
    if not (program := shutil.which(argv[0], path=variables.get("PATH"))):
        client.tell(f"There is no program {argv[0]}. Install it, or put its folder on PATH.")
        return NOT_FOUND
    flags = "" if client.folder == workspace else f" --workspace {shlex.quote(workspace)}"
    request = WrapRequest(argv, program, recipe, workspace, folder, client, client.tell, flags)
    environment = with_workspace_links(client.environment, options.root, workspace)
    result = asyncio.run(client.serve(request.run(loaded, environment)))
    return failure if (failure := report(result, client)) is not None else int(result.data["exit_code"])
