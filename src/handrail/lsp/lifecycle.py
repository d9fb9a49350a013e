"""A server's place in the session: it is started when needed, and again after a crash or a hang."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from handrail.core.errors import Denied, Failed, HandrailError
from handrail.core.offload import outlast
from handrail.core.settings import DiagnosticsSettings, LspServerSettings
from handrail.lsp.launching import LanguageServerLauncher
from handrail.lsp.project import ProjectFiles
from handrail.lsp.server import LanguageServer

log = logging.getLogger(__name__)

T = TypeVar("T")

MOST_FAILURES = 3
HEALTHY_SECONDS = 120
"""A server that lasts this long has its earlier failures forgiven."""


class ServerLifecycle:
    def __init__(
        self,
        name: str,
        spec: LspServerSettings,
        settings: DiagnosticsSettings,
        launcher: LanguageServerLauncher,
        project: ProjectFiles,
    ) -> None:
        self.name = name
        self.spec = spec
        self.settings = settings
        self.lagging: set[str] = set()
        """The kinds of work in which it last missed a deadline."""
        self.leftovers: dict[str, asyncio.Task[None]] = {}
        """By kind, the work that no one waits for any more."""
        self._launcher = launcher
        self._project = project
        self._server: LanguageServer | None = None
        self._starting: asyncio.Task[LanguageServer] | None = None
        self._probing: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._started_at = 0.0
        self._failures = 0
        self._last_failure = ""

    @property
    def unresponsive(self) -> bool:
        """Whether it has missed a deadline and shown no sign of life since."""
        return bool(self._probing and not self._probing.done())

    def describe(self) -> str:
        self._notice_failure()
        if self._failures >= MOST_FAILURES:
            return self._given_up()
        if self._starting is None:
            return self._last_failure or f"{self.name} has not started."
        state = "starting" if not self._starting.done() else "running"
        return f"{self.name} is {'not answering' if self.unresponsive else state}."

    async def server(self) -> LanguageServer:
        """The running server, told of every change so far."""
        if objection := self._launcher.objection(self.name):
            raise Denied(objection)
        self._notice_failure()
        if self._failures >= MOST_FAILURES:
            raise Failed(self._given_up())
        starting = self._starting = self._starting or self.spawn(self._start())
        await asyncio.wait([starting])
        if starting.cancelled():
            raise Failed(f"{self.name} was stopped.")
        server = starting.result()
        await server.catch_up()
        if server.is_outdated:
            if self._starting is starting:
                self._starting = None
            return await self.server()
        await server.loaded()
        return server

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def doubt(self) -> None:
        """It missed a deadline. Find out, without holding anyone up, whether it is slow or hung."""
        if self._starting and not self.unresponsive:
            self._probing = self.spawn(self._probe(self._starting))

    async def stop(self) -> None:
        """End it, and forget its failures."""
        self._starting = None
        for task in (tasks := list(self._tasks)):
            task.cancel()
        await outlast(asyncio.gather(*tasks, return_exceptions=True))
        await self._close_server()
        self._failures, self._last_failure = 0, ""
        self.lagging.clear()

    async def _start(self) -> LanguageServer:
        await self._close_server()
        self._started_at = time.monotonic()
        inbox = await self._project.subscribe()
        child = await self._launcher.launch(self.name, self.spec)
        server = self._server = LanguageServer(self.name, self.spec, child, self._project, inbox)
        try:
            async with asyncio.timeout(self.settings.timeout):
                await server.initialize()
        except (TimeoutError, HandrailError) as error:
            await self._close_server()
            raise Failed(str(error) or f"{self.name} did not start in {self.settings.timeout:g} s.") from None
        log.info("The language server %s has started.", self.name)
        return server

    async def _probe(self, starting: asyncio.Task[LanguageServer]) -> None:
        await asyncio.wait([starting])
        connection = starting.result().connection
        heard = connection.messages
        with suppress(TimeoutError):
            await asyncio.wait_for(connection.ping(), self.settings.timeout)
        if connection.messages == heard:
            connection.end(f"{self.name} was silent for {self.settings.timeout:g} s, and was stopped.")
            log.warning("Language server: %s", connection.ended)
            await connection.close()

    def _notice_failure(self) -> None:
        if not (self._starting and self._starting.done()):
            return
        if why := str(self._starting.exception() or self._starting.result().connection.ended):
            worked = not self.lagging and time.monotonic() - self._started_at > HEALTHY_SECONDS
            self._failures = 1 if worked and not self._starting.exception() else self._failures + 1
            self._last_failure, self._starting = why, None

    def _given_up(self) -> str:
        return (
            f"{self.name} failed {self._failures} times, and is off until lsp_restart. {self._last_failure}"
        )

    async def _close_server(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.connection.close()

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        error = None if task.cancelled() else task.exception()
        if error and not isinstance(error, HandrailError):
            log.error("Work for the language server %s failed", self.name, exc_info=error)
