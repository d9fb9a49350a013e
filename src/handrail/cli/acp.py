"""`handrail acp`: the agent, for an editor."""

import asyncio
import signal
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

import click

from handrail.cli.options import Options, session_options
from handrail.cli.run_flags import agent_options
from handrail.core.errors import ConfigError
from handrail.core.wording import how_to_install
from handrail.toolbox import Toolbox


@click.command()
@agent_options
@session_options
def acp(options: Options, agent: dict[str, Any]) -> None:
    """Serve the agent to Zed or another editor, over stdio. The editor names each session's workspace."""
    if not find_spec("acp"):
        raise ConfigError(f"This needs a package that is missing. {how_to_install('acp,models')}")
    from handrail.servers.acp.server import serve

    def open_toolbox(root: str, settings: dict[str, Any]) -> Toolbox:
        return options.toolbox(root=root, settings={"agent": agent, **settings})

    async def until_signalled() -> None:
        serving = asyncio.create_task(serve(open_toolbox))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, serving.cancel)
        with suppress(asyncio.CancelledError):
            await serving

    asyncio.run(until_signalled())
