"""Starts a server's process: read-only, offline, and with its caches in the private /tmp."""

import os
from collections.abc import Callable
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
    tmp: Callable[[], str]
    """Gives the private /tmp, as the sandbox names it."""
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
        env = {variable: f"{self.tmp()}/.language-servers{folder}" for variable, folder in _CACHES.items()}
        confinement = Confinement(read_only=True, widen=self.installations.access_for(command, spec.read))
        try:
            return await self.programs.start(command, env=env | dict(spec.env), confinement=confinement)
        except OSError as error:
            raise Failed(f"{name} cannot start: {error}. Mend lsp.{name}.command.") from None
