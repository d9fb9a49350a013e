"""`handrail wrap`: the agent that a person already uses, inside the boundary."""

import asyncio
import os
import shlex
import shutil
from contextlib import closing
from dataclasses import replace
from functools import partial

import click

from handrail.cli.exec import DENIED, as_text
from handrail.cli.options import Options, session_options
from handrail.client.conversation import OWN_FAILURE
from handrail.core.offload import offload
from handrail.core.paths import is_within
from handrail.core.result import Status
from handrail.service.client import Client
from handrail.service.pool import SessionPool
from handrail.service.serving import Work
from handrail.session.opening import with_workspace_links
from handrail.session.session import Additions, Session
from handrail.session.workspace import OpenWorkspace
from handrail.wrapping.choosing import choose_recipe
from handrail.wrapping.dead_hooks import WatchedKeys, denials_that_need_hooks
from handrail.wrapping.read_only import held_to_reading
from handrail.wrapping.run import WrappedRun
from handrail.wrapping.setup import AgentSetup
from handrail.wrapping.summary import summary
from handrail.wrapping.users_files import UsersFiles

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
    folder = client.folder if client.folder and is_within(client.folder, workspace) else workspace
    name = os.path.basename(argv[0])
    if "/" in argv[0]:
        argv = (os.path.normpath(os.path.join(client.folder or folder, argv[0])), *argv[1:])
    if not (program := shutil.which(argv[0], path=variables.get("PATH"))):
        client.tell(f"There is no program {argv[0]}. Install it, or put its folder on PATH.")
        return NOT_FOUND
    keys = WatchedKeys()
    users = UsersFiles(choose_recipe(name, recipe, loaded.settings), variables, folder)
    setup = AgentSetup(users, workspace, loaded.settings, keys)
    client.tell(*loaded.notices, *setup.notices)
    loaded = replace(loaded, settings=held_to_reading(setup.allowing_hosts(loaded.settings)), notices=())
    environment = with_workspace_links(client.environment, options.root, workspace)
    run = WrappedRun(name, argv, setup, keys, client)
    additions = Additions([run.tool()], lent=keys, adjust_places=partial(setup.in_places, program))

    async def work(opened: OpenWorkspace) -> int:
        run.session = Session(opened, loaded, replace(environment, variables=setup.variables), additions)
        try:
            return await _run(run, client)
        finally:
            await run.session.close()

    with closing(OpenWorkspace(workspace)) as opened:
        try:
            return asyncio.run(client.serve(work(opened)))
        finally:
            keys.settle()
            client.tell(*keys.notices)


async def _run(run: WrappedRun, client: Client) -> int:
    session = run.session
    for path, text in run.setup.switched.items():
        session.runner.secrets.show_instead(path, text)
    await offload(session.history.recover)
    await offload(session.runner.start)
    if not run.setup.users.recipe.hooks and (denials := denials_that_need_hooks(session.policy.current)):
        client.tell(f"{run.name} has no recipe with hooks, so {denials} holds only for its command line.")
    call = session.new_call("wrap", {"command": as_text(shlex.join(run.argv))}, by_person=True)
    result = await session.pipeline.call(call)
    if run.steps:
        flags = "" if client.folder == session.workspace else f" --workspace {shlex.quote(session.workspace)}"
        client.tell(*summary(run.name, run.steps.changed, run.steps.steps, run.remarks, flags))
    client.tell(*result.text.split("\n\n"))
    if not result.ok:
        return DENIED if result.status is Status.DENIED else OWN_FAILURE
    return int(result.data["exit_code"])
