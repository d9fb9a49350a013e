"""A session for one thing that a person asks on the command line."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeVar

from handrail.cli.options import Options
from handrail.config.load import Loaded
from handrail.core.environment import Environment
from handrail.core.result import Result
from handrail.session.session import Additions, Session
from handrail.session.workspace import OpenWorkspace

T = TypeVar("T")


def in_session(options: Options, loaded: Loaded, work: Callable[[Session], Awaitable[T]]) -> T:
    """It starts nothing that the work does not use."""

    async def run(workspace: OpenWorkspace) -> T:
        session = Session(workspace, loaded, Environment(), Additions())
        try:
            return await work(session)
        finally:
            await session.close()

    with closing(OpenWorkspace(options.workspace, options.state_dir)) as workspace:
        return asyncio.run(run(workspace))


def call_as_person(options: Options, tool: str, **arguments: Any) -> Result:
    """For the tools of the history."""

    async def call(session: Session) -> Result:
        given = {name: value for name, value in arguments.items() if value is not None}
        session.history.recover()
        return await session.pipeline.call(session.new_call(tool, given, by_person=True))

    settings = (loaded := options.load()).settings
    # Only a hook can run anything here. Without one, they also work where the sandbox cannot start.
    if not (options.sandbox or any(hook.sandbox for hook in settings.hooks)):
        settings = replace(settings, sandbox=replace(settings.sandbox, backend="off"))
    return in_session(options, replace(loaded, settings=settings), call)
