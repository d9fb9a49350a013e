"""The process of a stdio server: how it is started, and what it said on stderr."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from handrail.core.decision import Confinement
from handrail.core.effects import Escalate
from handrail.core.errors import Failed, SandboxError
from handrail.core.ports.programs import Child, Programs
from handrail.core.settings import McpServerSettings
from handrail.files.trusted import find_trusted, is_out_of_reach, trusted_path
from handrail.mcp_client.paths import absolute, anchored
from handrail.mcp_client.variables import PROJECT_VARIABLE
from handrail.protection.installations import Installations

KEPT_STDERR = 64 * 1024
LEFTOVER_SECONDS = 0.2
"""How long the pipes may stay open after the program has exited."""
LINEAGE_VARIABLE = "HANDRAIL_MCP_LINEAGE"
_UNSANDBOXED = Confinement(widen=Escalate(unsandboxed=True))


class Program:
    def __init__(self, child: Child, folder: str) -> None:
        self.child = child
        self.folder = folder
        self.exit_code: int | None = None
        self._stderr = bytearray()
        self._collecting = asyncio.create_task(self._collect())
        self.ended = asyncio.create_task(self._wait())

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace").strip()

    async def close(self, grace: float) -> None:
        """The end of its input asks it to leave. After `grace` seconds it is killed, with all it started."""
        try:
            self.child.stdin.close()
            await asyncio.wait([self.ended], timeout=grace)
        finally:
            self.ended.cancel()
            self._collecting.cancel()
            await self.child.close()

    async def _collect(self) -> None:
        while chunk := await self.child.stderr.read(KEPT_STDERR):
            self._stderr += chunk
            del self._stderr[:-KEPT_STDERR]

    async def _wait(self) -> None:
        with suppress(SandboxError):
            self.exit_code = (await self.child.wait()).code
        await asyncio.wait([self._collecting], timeout=LEFTOVER_SECONDS)


@dataclass(frozen=True)
class McpLauncher:
    """Also outside the sandbox a server runs under a supervisor, which ends it if Handrail is killed."""

    programs: Programs
    installations: Installations
    workspace: str
    variables: Mapping[str, str]
    has_sandbox: Callable[[], bool]
    writable: Callable[[], Sequence[str]]
    """Gives the folders in which the agent can plant a program."""

    async def start(self, settings: McpServerSettings) -> Program:
        if settings.sandbox and not self.has_sandbox():
            raise Failed("it is to run in the sandbox, which is off. Turn that on, or set sandbox = false")
        folder = absolute(settings.cwd or ".", self.workspace)
        if not os.path.isdir(folder):
            raise Failed(f"its cwd, {folder}, is not a folder")
        argv = anchored(settings.command, folder)
        env = {PROJECT_VARIABLE: self.workspace, **(settings.env or {})}
        env[LINEAGE_VARIABLE] = _lineage_with(settings, self.variables)
        if settings.sandbox:
            confinement = Confinement(widen=self.installations.access_for(argv, settings.read))
        else:
            confinement = _UNSANDBOXED
            writable = self.writable()
            env["PATH"] = trusted_path(env.get("PATH", self.variables.get("PATH", os.defpath)), writable)
            argv[0] = _find(argv[0], env["PATH"], writable)
            if not settings.cwd:
                # `npx` and `python -m` prefer what they find in the current folder.
                home = os.path.expanduser("~")
                folder = home if os.path.isdir(home) and is_out_of_reach(home, writable) else "/"
        return Program(await self.programs.start(argv, cwd=folder, env=env, confinement=confinement), folder)


def _find(program: str, search: str, writable: Sequence[str]) -> str:
    if found := program if "/" in program else find_trusted(program, search, writable):
        return found
    raise Failed(
        f"there is no `{program}` on PATH, outside the folders that the agent can write. "
        "Install it, give its full path, or set sandbox = true"
    )


def _lineage_with(settings: McpServerSettings, variables: Mapping[str, str]) -> str:
    """Marks of the servers above this one. A config that lists `handrail mcp` would start it without end."""
    mark = sha256(ascii(settings.command).encode()).hexdigest()[:12]
    above = variables.get(LINEAGE_VARIABLE, "").split()
    if mark in above:
        raise Failed("it is the command that started this Handrail. Take it out of Handrail's own config")
    return " ".join((*above, mark))
