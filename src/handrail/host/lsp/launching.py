"""Starts a server's process: read-only, offline, and with its caches in the private /tmp."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from handrail.core.decision import Confinement
from handrail.core.effects import Escalate
from handrail.core.errors import Failed
from handrail.core.paths import is_within
from handrail.core.ports.files import WorkspaceView
from handrail.core.ports.programs import Child, Programs
from handrail.core.settings.lsp import LspServerSettings

_CACHES = {"XDG_CACHE_HOME": "", "CARGO_TARGET_DIR": "/cargo", "GOCACHE": "/go", "RUFF_CACHE_DIR": "/ruff"}


class Launcher(NamedTuple):
    programs: Programs
    view: WorkspaceView
    is_hidden: Callable[[str, bool], bool]
    tmp: str
    """The private /tmp, as the sandbox names it."""

    async def launch(self, name: str, spec: LspServerSettings) -> Child:
        program, *arguments = map(os.path.expanduser, spec.command)
        found = os.path.join(self.view.root, program) if "/" in program else self.programs.find(program)
        if not found or not os.path.exists(found):
            raise Failed(
                f"{name} cannot start: there is no {program}. Install it, or mend lsp.{name}.command."
            )
        env = {variable: f"{self.tmp}/.language-servers{folder}" for variable, folder in _CACHES.items()}
        needed = self._unreadable_parts([found, *arguments], spec.read)
        confinement = Confinement(read_only=True, widen=Escalate(read=needed) if needed else None)
        try:
            return await self.programs.start(
                [found, *arguments], env=env | dict(spec.env), confinement=confinement
            )
        except OSError as error:
            raise Failed(f"{name} cannot start: {error}. Mend lsp.{name}.command.") from None

    def _unreadable_parts(self, command: list[str], extra: tuple[str, ...]) -> tuple[str, ...]:
        # Where the agent has access it could plant a link, so nothing is opened for a file there.
        files = [word for word in command if self._is_closed(word) and os.path.isfile(word)]
        wanted = [part for file in files for part in _installation(file)]
        wanted += (os.path.realpath(path) for path in map(os.path.expanduser, extra) if self._is_closed(path))
        return tuple(
            path
            for path in dict.fromkeys(wanted)
            if self._is_closed(path) and not self.is_hidden(path, os.path.isdir(path))
        )

    def _is_closed(self, path: str) -> bool:
        root = self.view.root
        if not path.startswith("/") or is_within(path, root) or is_within(root, path):
            return False
        return os.path.exists(path) and (is_within(path, "/tmp") or not self.view.may_read(path, False))


def _installation(file: str) -> Iterator[str]:
    """The file, and what it cannot run without: its `node_modules`, or its virtual environment."""
    real = os.path.realpath(file)
    yield real
    if real != file:
        yield os.path.realpath(os.path.dirname(file))
    for path in (file, real):
        above, found, _ = path.partition("/node_modules/")
        prefix = os.path.dirname(os.path.dirname(path))
        if found:
            yield os.path.realpath(f"{above}/node_modules")
        elif os.path.isfile(f"{prefix}/pyvenv.cfg"):
            yield from (os.path.realpath(f"{prefix}/{part}") for part in ("pyvenv.cfg", "bin", "lib"))
