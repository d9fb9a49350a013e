"""The life of one configured server: it starts in the background, and again after it has died."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import anyio

from handrail.core.context import Context
from handrail.core.effects import External
from handrail.core.errors import Failed, TimedOut
from handrail.core.events import EventKind, Notify
from handrail.core.offload import outlast
from handrail.core.ports.mcp import GET_PROMPT, READ_RESOURCE, Json, Offer
from handrail.core.settings import McpServerSettings
from handrail.core.wording import clipped, count, visible
from handrail.mcp_client.program import McpLauncher, Program
from handrail.mcp_client.variables import Secrets, expanded, with_project

if TYPE_CHECKING:
    from mcp import Client

    from handrail.mcp_client.connection import McpConnection

GRACE_SECONDS = 1
RELOAD_PAUSE_SECONDS = 0.2
SHOWN_STDERR = 1200

log = logging.getLogger(__name__)


class ConfiguredServer:
    """Implements `McpServer`. `on_offer` is awaited whenever what it offers has changed."""

    def __init__(
        self,
        name: str,
        settings: McpServerSettings,
        launcher: McpLauncher,
        notify: Notify,
        on_offer: Callable[[ConfiguredServer], Awaitable[None]],
    ) -> None:
        self.name = name
        self.offer = Offer()
        self._settings = settings
        self._launcher = launcher
        self._notify = notify
        self._on_offer = on_offer
        self._secrets = Secrets(McpServerSettings(), {})
        self._connection: McpConnection | None = None
        self._life: asyncio.Task[None] | None = None
        self._deadline: anyio.CancelScope | None = None
        self._settled = asyncio.Event()
        self._loading = asyncio.Lock()
        self._problem = ""
        self._callers = 0
        self._closed = False

    @property
    def status(self) -> str:
        if not self._connection:
            return self._problem or "starting"
        offer = self.offer
        sizes = {"tool": offer.tools, "prompt": offer.prompts, "resource": offer.resources + offer.templates}
        where = (
            "over HTTP" if self._settings.url else "sandboxed" if self._settings.sandbox else "unsandboxed"
        )
        return ", ".join((f"running {where}", *(count(len(each), noun) for noun, each in sizes.items())))

    def start(self) -> None:
        if not self._closed and (self._life is None or self._life.done()):
            self._settled.clear()
            self._problem = ""
            self._life = asyncio.create_task(self._live())

    async def settled(self) -> None:
        """Wait until it is running, or has failed to start."""
        await self._settled.wait()

    async def catch_up(self) -> None:
        """Make `offer` current, for a caller who names a tool that is not in it."""
        was_running = self._connection
        if await self._connected() is was_running:
            await self._reload(was_running)

    async def call_tool(self, context: Context, tool: str, arguments: Json) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            share = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            text = f"{self._secrets.hide(message)} ({share})" if message else share
            context.emit(EventKind.PROGRESS, text, done=progress, total=total)

        return await self._request(
            context, tool, lambda client: client.call_tool(tool, arguments, progress_callback=report)
        )

    async def read_resource(self, context: Context, uri: str) -> Json:
        return await self._request(context, READ_RESOURCE, lambda client: client.read_resource(uri))

    async def get_prompt(self, context: Context, prompt: str, arguments: Mapping[str, str]) -> Json:
        return await self._request(
            context, GET_PROMPT, lambda client: client.get_prompt(prompt, dict(arguments))
        )

    def without_secrets(self, text: str) -> str:
        return self._secrets.hide(text)

    async def close(self) -> None:
        self._closed = True
        if self._connection:
            self._connection.end()
        if self._deadline:
            self._deadline.deadline = anyio.current_time() + (GRACE_SECONDS if self._connection else 0)
        elif self._life and not self._problem:
            self._life.cancel()
        if self._life:
            await outlast(self._life)
        self._settled.set()

    async def _request(
        self, context: Context, tool: str, send: Callable[[Client], Awaitable[Any]], again: bool = True
    ) -> Json:
        context.ensure(External(self.name, tool))
        connection, seconds = await self._connected(), self._settings.timeout
        self._callers += 1
        try:
            async with asyncio.timeout(seconds):
                return self._secrets.hide_in_reply(await connection.request(send))
        except TimeoutError:
            raise TimedOut(
                f"The MCP server {self.name} did not answer within {seconds:g} s, and was told to stop. "
                f"It may have acted. To wait longer, raise mcp.{self.name}.timeout."
            ) from None
        except Failed as error:
            raise Failed(self._secrets.hide(f"The MCP server {self.name} gave an error: {error}")) from None
        except ConnectionError as error:
            await self._wound_down(connection)
            if again and isinstance(error, ConnectionRefusedError):
                return await self._request(context, tool, send, again=False)
            cause = self._secrets.hide(f" ({error})") if str(error) else ""
            raise Failed(
                f"The call was cut off{cause}, and may have acted. The next call starts the server again.\n"
                f"The MCP server {self.name} {self._problem or 'was lost.'}"
            ) from None
        finally:
            self._callers -= 1

    async def _connected(self) -> McpConnection:
        if self._connection and not self._connection.over:
            return self._connection
        self._callers += 1
        try:
            if self._connection:
                await self._wound_down(self._connection)
            self.start()
            await self._settled.wait()
        finally:
            self._callers -= 1
        if not self._connection:
            raise Failed(f"The MCP server {self.name} {self._problem or 'is closed.'}")
        return self._connection

    async def _wound_down(self, connection: McpConnection) -> None:
        if self._life and self._connection is connection:
            if self._deadline:
                self._deadline.deadline = min(self._deadline.deadline, anyio.current_time() + GRACE_SECONDS)
            await asyncio.wait([self._life])

    async def _live(self) -> None:
        """One run, in a task of its own, since the SDK's scopes must end in the task that began them."""
        program, cause = None, ""
        try:
            if ":" in self.name:
                raise Failed("no rule could name it, since its name holds a colon. Rename it")
            variables = with_project(self._launcher.variables, self._launcher.workspace)
            settings = expanded(self._settings, variables)
            self._secrets = Secrets(self._settings, variables)
            program = await self._launcher.start(settings) if settings.command else None
            await asyncio.to_thread(import_module, "handrail.mcp_client.connection")
            await self._converse(settings, program)
        except Exception as error:
            cause = _cause_of(error)
        finally:
            try:
                if program:
                    await program.close(GRACE_SECONDS if self._connection or not self._closed else 0)
            finally:
                if not self._closed:
                    self._report(program, cause)
                self._connection = self._deadline = None
                self._settled.set()

    async def _converse(self, settings: McpServerSettings, program: Program | None) -> None:
        from handrail.mcp_client.connection import McpConnection

        connection = McpConnection(settings, program)
        with anyio.move_on_after(settings.start_timeout) as self._deadline:
            async with connection.opened():
                await self._load(connection)
                if self._closed:
                    return
                self._deadline.deadline = math.inf
                self._connection = connection
                self._settled.set()
                log.info("The MCP server %s is %s.", self.name, self.status)
                while await connection.changed():
                    await self._reload(connection)
                    await asyncio.sleep(RELOAD_PAUSE_SECONDS)
        if not self._connection:
            limit = f"mcp.{self.name}.start_timeout"
            raise TimedOut(f"it was not ready within {settings.start_timeout:g} s ({limit})")

    async def _load(self, connection: McpConnection) -> None:
        async with self._loading:
            offer = await connection.load()
            lists = (offer.tools, offer.prompts, offer.resources, offer.templates)
            tools, prompts, resources, templates = map(self._secrets.hide_in_list, lists)
            offer = Offer(tools, prompts, resources, templates, self._secrets.hide(offer.instructions))
            if offer != self.offer:
                self.offer = offer
                await self._on_offer(self)

    async def _reload(self, connection: McpConnection) -> None:
        try:
            async with asyncio.timeout(self._settings.start_timeout):
                await self._load(connection)
        except Exception as error:
            log.warning(
                "The MCP server %s kept its old lists: %s", self.name, self._secrets.hide(_cause_of(error))
            )

    def _report(self, program: Program | None, cause: str) -> None:
        if program and program.exit_code is not None and cause in ("", "Connection closed"):
            cause = f"it exited with code {program.exit_code}"
        happened = "stopped" if self._connection else "did not start"
        self._problem = f"{happened}: {clipped(self._secrets.hide(cause or 'the connection ended'), 400)}."
        if program and not self._connection:
            self._problem += f" It ran in {program.folder} (mcp.{self.name}.cwd)."
        if program and program.stderr:
            self._problem += f" Its stderr ends:\n{self._secrets.hide(program.stderr)[-SHOWN_STDERR:]}"
        self._problem = visible(self._problem)
        log.warning("The MCP server %s %s", self.name, self._problem)
        if not self._callers:
            self._notify(f"The MCP server {self.name} {self._problem}")


def _cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (str(error.__cause__ or "") or str(error) or type(error).__name__).removesuffix(".")
