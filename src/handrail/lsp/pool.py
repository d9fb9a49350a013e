"""A session's language servers, by file type."""

import asyncio
import time
from functools import cached_property

from handrail.core.settings import Settings
from handrail.files.watcher import WorkspaceWatcher
from handrail.lsp.known import Choices, extension_of
from handrail.lsp.launching import LanguageServerLauncher
from handrail.lsp.lifecycle import ServerLifecycle
from handrail.lsp.project import ProjectFiles

_LOOK_AGAIN_SECONDS = 10
"""A server may be installed while the session runs."""


class Pool:
    def __init__(
        self, settings: Settings, launcher: LanguageServerLauncher, watcher: WorkspaceWatcher
    ) -> None:
        self.settings = settings.diagnostics
        self.choices = Choices(settings.lsp, launcher.programs.find)
        self.servers: dict[str, ServerLifecycle] = {}
        self._launcher = launcher
        self._watcher = watcher
        self._found: dict[str, tuple[float, list[str]]] = {}

    @cached_property
    def project(self) -> ProjectFiles:
        return ProjectFiles(self._launcher.view, self._watcher)

    def serving(self, path: str) -> list[ServerLifecycle]:
        """The servers for a file that may run now."""
        return [self.named(name) for name in self._names_for(path) if not self._launcher.objection(name)]

    def objection_for(self, path: str) -> str:
        """Why a server for this file is there, and yet does not serve it."""
        return next(filter(None, map(self._launcher.objection, self._names_for(path))), "")

    def named(self, name: str) -> ServerLifecycle:
        if name not in self.servers:
            self.servers[name] = ServerLifecycle(
                name, self.choices.specs[name], self.settings, self._launcher, self.project
            )
        return self.servers[name]

    def look_again(self) -> None:
        self._found.clear()

    def report(self) -> list[str]:
        choices = self.choices
        usable = {name for extension in choices.extensions for name in choices.for_extension(extension)}
        return [self._describe(name) for name in sorted(usable | set(self.servers))]

    async def close(self) -> None:
        await asyncio.gather(*(lifecycle.stop() for lifecycle in self.servers.values()))

    def _describe(self, name: str) -> str:
        if objection := self._launcher.objection(name):
            return objection
        if name in self.servers:
            return self.servers[name].describe()
        return f"{name} starts when needed, for {' '.join(self.choices.specs[name].extensions)}."

    def _names_for(self, path: str) -> list[str]:
        extension = extension_of(path)
        if extension not in self.choices.extensions:
            return []
        when, names = self._found.get(extension, (None, []))
        if when is None or (not names and time.monotonic() - when > _LOOK_AGAIN_SECONDS):
            names = self.choices.for_extension(extension)
            self._found[extension] = time.monotonic(), names
        return names
