"""Runs the user's MCP servers for a wrapped agent, each apart from its commands.

So a server keeps its own variables and reads its own installation, and its errors can be explained.
"""

import asyncio
import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from handrail.commands.process import ProcessTree, spawn
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.core.decision import Confinement
from handrail.core.effects import Escalate
from handrail.core.errors import Failed
from handrail.core.settings import McpServerSettings
from handrail.mcp_client.paths import absolute, anchored
from handrail.mcp_client.variables import with_project
from handrail.session.session import Session
from handrail.wrapping.references import expanded
from handrail.wrapping.users_files import UsersFiles

_KEPT_STDERR = 16 * 1024


@dataclass
class _Running:
    name: str
    process: SandboxedProcess
    folder: str
    stderr: bytearray = field(default_factory=bytearray)


class Servers:
    def __init__(self, session: Session, servers: Mapping[str, McpServerSettings], users: UsersFiles) -> None:
        self._session, self._servers, self._users = session, servers, users
        self._started: list[_Running] = []

    async def serve(self, name: str, connection: socket.socket) -> None:
        """Give the agent's connection to a new process as its stdin and stdout, and stay until that ends."""
        if name not in self._servers:
            raise Failed(f"The agent's settings have no MCP server {name}.")
        loop, ended, (source, sink) = asyncio.get_running_loop(), asyncio.Event(), os.pipe()
        connection.setblocking(True)
        with open(source, "rb", 0) as errors:
            with open(sink, "wb", 0):
                running = await self._start(name, (connection.fileno(), connection.fileno(), sink))
            tree = ProcessTree(running.process, ended.set, ended.set)

            def collect() -> None:
                if not (piece := errors.read(_KEPT_STDERR)):
                    loop.remove_reader(source)
                running.stderr = (running.stderr + piece)[-_KEPT_STDERR:]

            loop.add_reader(source, collect)
            try:
                await ended.wait()
            finally:
                await tree.end()
                loop.remove_reader(source)

    def take_refusals(self) -> Iterator[str]:
        for each in self._started:
            said, each.stderr = each.stderr.decode(errors="replace"), bytearray()
            for sentence in (
                *each.process.refused_hosts(),
                *self._session.runner.explainer.closed_paths(said, each.folder),
            ):
                yield f"The MCP server {each.name}: {sentence}"

    async def _start(self, name: str, stdio: tuple[int, int, int]) -> _Running:
        session, settings = self._session, self._servers[name]
        known = session.secrets.in_environment(with_project(self._users.variables, self._users.folder))
        fill = partial(expanded, variables=known)
        folder = absolute(fill(settings.cwd or "."), self._users.folder)
        argv = anchored(tuple(map(fill, settings.command)), folder)
        env = {
            key: fill(value)
            for key, value in (settings.env or {}).items()
            if key not in session.secrets.named
        }
        program = shutil.which(argv[0], path=env.get("PATH", known.get("PATH"))) or argv[0]
        needed = session.installations.access_for((program, *argv[1:]), ()) or Escalate()
        # Any widening gives it a profile of its own, whose variables other commands cannot read.
        apart = Confinement(widen=needed._replace(read=(*needed.read, session.folders.for_sandbox)))
        start = partial(
            session.runner.spawn, argv, cwd=folder, stdio=stdio, confinement=apart, env=env, is_helper=True
        )
        self._started.append(running := _Running(name, await spawn(session.runner, start), folder))
        return running
