"""A client as the service sees it. Its streams and signals are a command's `Console`."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from handrail.client.messages import Connection, Message
from handrail.commands.environment import anchored
from handrail.core.environment import Environment, ProcessLimits
from handrail.core.paths import is_within
from handrail.core.wording import visible

T = TypeVar("T")


class Declined(Exception):
    """The work has to be done in the client's own process. Raised before any of it is begun."""


class ClientGone(Exception):
    """Its going has ended the work."""


class Client:
    def __init__(self, connection: Connection, limits: ProcessLimits | None) -> None:
        """Waits for its command line. Without `limits` it is this very process."""
        (_, argv, folder, variables, terminals), self._streams = connection.receive()
        self.argv: list[str] = argv
        self.folder: str | None = folder
        self.environment = Environment(anchored(variables, folder or "/"), limits)
        self.can_answer, self.shows_output, self.shows_errors = terminals
        self._connection = connection
        self._sending = threading.Lock()
        self._received: asyncio.Queue[Message] = asyncio.Queue()

    @property
    def is_remote(self) -> bool:
        return self.environment.limits is not None

    @property
    def is_terminal(self) -> bool:
        return bool(self.can_answer and self.shows_output)

    def folder_in(self, workspace: str) -> str:
        """Where its command starts."""
        return self.folder if self.folder and is_within(self.folder, workspace) else workspace

    def send(self, *message: object, descriptors: tuple[int, ...] = ()) -> None:
        """That a client has gone is noticed by `serve`."""
        with self._sending, suppress(OSError):
            self._connection.send(*message, descriptors=descriptors)

    def print(self, text: str, stream: int = 2) -> None:
        self.send("print", stream, text)

    def tell(self, *sentences: str) -> None:
        for sentence in filter(None, sentences):
            self.print(f"handrail: {visible(sentence)}\n")

    async def ask(self, question: str) -> str:
        self.send("ask", question)
        return str(await self._expect("line"))

    async def serve(self, work: Coroutine[Any, Any, T]) -> T:
        """Do the work while the client is there. Raises `ClientGone`."""
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)

        def receive() -> None:
            try:
                message, descriptors = self._connection.receive()
            except OSError:
                loop.remove_reader(self._connection)
                task.cancel()
            else:
                self._streams += descriptors
                self._received.put_nowait(message)

        loop.add_reader(self._connection, receive)
        try:
            return await task
        except asyncio.CancelledError:
            raise ClientGone from None
        finally:
            loop.remove_reader(self._connection)

    async def attach(self, open_terminal: Callable[[], tuple[int, int]]) -> tuple[int, int, int]:
        stdin, stdout, stderr = self._streams[:3]
        ends = open_terminal() if self.is_terminal else ()
        self._streams += ends
        self.send("attach", descriptors=ends)
        await self._expect("ready")
        return (
            (ends[1], ends[1], ends[1] if self.shows_errors else stderr) if ends else (stdin, stdout, stderr)
        )

    async def attend(self, signal: Callable[[int], None], ended: Awaitable[object]) -> str:
        async def pass_signals() -> None:
            while True:
                signal(await self._expect("signal"))

        # With our copies open, a reader would see no end until the command's, and a writer no broken pipe.
        self.release_streams()
        passing = asyncio.create_task(pass_signals())
        try:
            await ended
        finally:
            passing.cancel()
        self.send("detach")
        return bytes(await self._expect("output")).decode(errors="replace") if self.is_terminal else ""

    def suspend(self) -> None:
        self.send("suspend")

    def release_streams(self) -> None:
        while self._streams:
            os.close(self._streams.pop())

    async def _expect(self, kind: str) -> Any:
        while (message := await self._received.get())[0] != kind:
            pass
        return message[-1]
