"""A session's language servers, by file type."""

import asyncio
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from handrail.core.errors import HandrailError
from handrail.core.settings import LspServerSettings, Settings
from handrail.files.watcher import WorkspaceWatcher
from handrail.lsp.finding import ProgramFinder
from handrail.lsp.known import KNOWN, Choices, extension_of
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
        self._finder = ProgramFinder(launcher, self.settings.timeout)
        self.choices = Choices(settings.lsp, self._finder.find)
        self.servers: dict[str, ServerLifecycle] = {}
        self._launcher = launcher
        self._watcher = watcher
        self._found: dict[str, tuple[float, dict[str, LspServerSettings]]] = {}
        self._looking: dict[str, asyncio.Task[None]] = {}

    @cached_property
    def project(self) -> ProjectFiles:
        return ProjectFiles(self._launcher.view, self._watcher)

    async def look_for(self, extensions: Iterable[str], seconds: float | None = None) -> set[str]:
        """Settle which servers these have, which may mean asking a program. Gives those settled in time."""
        wanted = self.choices.extensions.intersection(extensions)
        for extension in wanted - self._looking.keys():
            when, specs = self._found.get(extension, (None, {}))
            if when is None or (not specs and time.monotonic() - when > _LOOK_AGAIN_SECONDS):
                self._looking[extension] = asyncio.create_task(self._look_for(extension))
        if tasks := [self._looking[extension] for extension in wanted & self._looking.keys()]:
            done, _ = await asyncio.wait(tasks, timeout=seconds)
            await asyncio.gather(*done)
        return wanted - self._looking.keys()

    async def insist_on(self, extensions: Collection[str]) -> None:
        """For a question. A stub stays as it is when its server is installed, so it is asked again."""
        for extension in extensions:
            if extension in self._found and not self._found[extension][1]:
                del self._found[extension]
                self._finder.forget(self.choices.candidates(extension))
        await self.look_for(extensions)

    async def look_again(self) -> None:
        extensions, self._found = list(self._found), {}
        self._finder.forget(KNOWN)
        await self.look_for(extensions)

    def serving(self, path: str) -> list[ServerLifecycle]:
        """The servers that `look_for` has found for a file, and that may run now."""
        _, specs = self._found.get(extension_of(path), (None, {}))
        return [self.named(name, spec) for name, spec in specs.items() if not self._launcher.objection(name)]

    def expected_for(self, path: str) -> list[LspServerSettings]:
        """The same, as far as can be told without running anything."""
        specs = self._specs_for(extension_of(path))
        return [spec for name, spec in specs.items() if not self._launcher.objection(name)]

    def objection_for(self, path: str) -> str:
        """Why a server for this file is there, and yet does not serve it."""
        return next(filter(None, map(self._launcher.objection, self._specs_for(extension_of(path)))), "")

    def named(self, name: str, spec: LspServerSettings) -> ServerLifecycle:
        if name not in self.servers:
            self.servers[name] = ServerLifecycle(name, spec, self.settings, self._launcher, self.project)
        return self.servers[name]

    def report(self) -> list[str]:
        choices = self.choices
        usable = {
            name: spec for each in choices.extensions for name, spec in choices.for_extension(each).items()
        }
        usable |= {name: lifecycle.spec for name, lifecycle in self.servers.items()}
        return [self._describe(name, usable[name]) for name in sorted(usable)]

    async def close(self) -> None:
        for task in (tasks := list(self._looking.values())):
            task.cancel()
        stopping = (lifecycle.stop() for lifecycle in self.servers.values())
        await asyncio.gather(asyncio.gather(*tasks, return_exceptions=True), *stopping)

    def _describe(self, name: str, spec: LspServerSettings) -> str:
        if objection := self._launcher.objection(name):
            return objection
        if name in self.servers:
            return self.servers[name].describe()
        candidates = self.choices.candidates(spec.extensions[0])
        in_doubt = any(known.name == name and self._finder.is_in_doubt(known) for known in candidates)
        return f"{name} {'is tried' if in_doubt else 'starts'} when needed, for {' '.join(spec.extensions)}."

    def _specs_for(self, extension: str) -> dict[str, LspServerSettings]:
        return (
            self._found[extension][1] if extension in self._found else self.choices.for_extension(extension)
        )

    async def _look_for(self, extension: str) -> None:
        try:
            for known in filter(self._finder.is_in_doubt, self.choices.candidates(extension)):
                if self._launcher.objection(known.name):
                    self._found.pop(extension, None)
                    return
                with suppress(HandrailError):  # The sandbox's own trouble, which the launch will report.
                    await self._finder.ask(known)
            specs = self.choices.for_extension(extension)
            self._found[extension] = time.monotonic(), specs
            for name in specs.keys() & self.servers.keys():
                self.servers[name].spec = specs[name]
        finally:
            del self._looking[extension]
