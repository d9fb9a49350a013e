"""Starts a server's process: read-only, offline, and with its caches in the private /tmp."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from handrail.core.decision import Confinement
from handrail.core.errors import Failed
from handrail.core.ports.programs import Child, Programs
from handrail.core.settings import LspServerSettings
from handrail.core.view import WorkspaceView
from handrail.protection.installations import Installations

_CACHES = {"XDG_CACHE_HOME": "", "CARGO_TARGET_DIR": "/cargo", "GOCACHE": "/go", "RUFF_CACHE_DIR": "/ruff"}


@dataclass(frozen=True)
class LanguageServerLauncher:
    programs: Programs
    view: WorkspaceView
    installations: Installations
    environment: Callable[[], Mapping[str, str]]
    """Gives the variables that commands get."""
    objection: Callable[[str], str]
    """Why the server of this name may not run now. Empty if it may."""

    async def launch(self, name: str, spec: LspServerSettings) -> Child:
        program, *arguments = map(os.path.expanduser, spec.command)
        found = os.path.join(self.view.root, program) if "/" in program else self.programs.find(program)
        if not found or not os.path.exists(found):
            raise Failed(
                f"{name} cannot start: there is no {program}. Install it, or mend lsp.{name}.command."
            )
        command = [found, *arguments]
        try:
            return await self.programs.start(
                command,
                env=self._variables() | dict(spec.env),
                confinement=self._confinement(command, spec.read),
            )
        except OSError as error:
            raise Failed(f"{name} cannot start: {error}. Mend lsp.{name}.command.") from None

    async def version_of(self, program: str, seconds: float) -> str | None:
        """What it prints for `--version`, confined as a server is. None if it fails."""
        command = [program, "--version"]
        try:
            done = await self.programs.run(
                command, env=self._variables(), confinement=self._confinement(command, ()), timeout=seconds
            )
        except OSError:
            return None
        return None if done.code or done.timed_out else done.stdout.decode(errors="replace")

    def _variables(self) -> dict[str, str]:
        tmp = self.environment()["TMPDIR"]
        caches = {variable: f"{tmp}/.language-servers{folder}" for variable, folder in _CACHES.items()}
        return caches | {"RUSTUP_AUTO_INSTALL": "0"}  # It would fetch whatever toolchain the project names.

    def _confinement(self, command: Sequence[str], read: Sequence[str]) -> Confinement:
        return Confinement(read_only=True, widen=self.installations.access_for(command, read))
