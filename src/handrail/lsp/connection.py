"""JSON-RPC with a child process."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from typing import Any

from handrail.core.cutting import cut_at
from handrail.core.errors import Failed
from handrail.core.ports.programs import Child
from handrail.core.wording import one_line, visible
from handrail.lsp.framing import FramingError, Json, Unframer, frame

log = logging.getLogger(__name__)

MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError, OverflowError)
"""What comes of taking apart JSON that has the wrong shape."""

_METHOD_NOT_FOUND, _INVALID_PARAMS = -32601, -32602
_TRY_AGAIN = (-32800, -32801, -32802)
"""RequestCancelled, ContentModified and ServerCancelled."""
_CHUNK_BYTES = 256 * 1024
_KEPT_STDERR = 2000


class Refused(Failed):
    """The server answered with an error."""


@contextmanager
def understanding(name: str) -> Iterator[None]:
    try:
        yield
    except MALFORMED as error:
        log.warning("The language server %s gave a malformed answer: %r", name, error)
        raise Failed(f"{name} gave an answer that breaks the protocol. See the logs tool.") from None


class RpcConnection:
    """`handlers` take the parameters of what the server sends, and give the answer if it wants one."""

    def __init__(self, name: str, child: Child, handlers: Mapping[str, Callable[[Any], object]]) -> None:
        self.name = name
        self.ended = ""
        """A sentence on why it is over, once it is."""
        self.messages = 0
        self._child = child
        self._handlers = handlers
        self._ids = count(1)
        self._waiting: dict[object, asyncio.Future[Json | None]] = {}
        self._news = asyncio.Event()
        self._stderr = b""
        self._collecting = asyncio.create_task(self._collect_stderr())
        self._reading = asyncio.create_task(self._read())

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Json) -> Any:
        """It has no deadline of its own. Cancelling it tells the server."""
        for pause in (0.05, 0.2, 0.5, 1, 2, 0):
            reply = await self._exchange(method, params)
            error = reply.get("error")
            if not isinstance(error, dict):
                return reply.get("result")
            said = one_line(error.get("message")).rstrip(".")
            if error.get("code") not in _TRY_AGAIN:
                break
            await asyncio.sleep(pause)
        raise Refused(f"{self.name} refused: {said}.")

    async def ping(self) -> None:
        """A server has to refuse an unknown `$/` request, which shows that it has read all before it."""
        await self._exchange("$/handrail/ping", {})

    async def news(self) -> None:
        """Wait for the server's next message."""
        if not self.ended:
            await self._news.wait()
        if self.ended:
            raise Failed(self.ended)

    def end(self, why: str) -> None:
        self.ended = self.ended or why
        self._news.set()
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_result(None)

    async def close(self) -> None:
        self.end(f"{self.name} was stopped.")
        self._reading.cancel()
        self._collecting.cancel()
        await self._child.close()

    async def _exchange(self, method: str, params: Json) -> Json:
        number = next(self._ids)
        waiting: asyncio.Future[Json | None] = asyncio.get_running_loop().create_future()
        self._waiting[number] = waiting
        try:
            self._send({"id": number, "method": method, "params": params})
            reply = None if self.ended else await waiting
        except asyncio.CancelledError:
            self.notify("$/cancelRequest", {"id": number})
            raise
        finally:
            del self._waiting[number]
        if reply is None:
            raise Failed(self.ended)
        return reply

    def _send(self, message: Json) -> None:
        # Never drained: a server that has stopped reading must not hold anyone up. It is ended instead.
        if not self.ended and not self._child.stdin.is_closing():
            self._child.stdin.write(frame({"jsonrpc": "2.0", **message}))

    async def _read(self) -> None:
        unframer = Unframer()
        try:
            while data := await self._child.stdout.read(_CHUNK_BYTES):
                for message in unframer.feed(data):
                    self._receive(message)
                await asyncio.sleep(0)  # A full buffer is read without a pause, which would starve the loop.
        except (FramingError, OSError) as error:
            self.end(f"{self.name} sent {error}, and was stopped.")
        else:
            await asyncio.wait([self._collecting], timeout=0.1)
            said = " ".join(self._stderr.decode(errors="replace").split())
            said = said[cut_at(said, max(len(said) - 300, 0)) :]
            self.end(f"{self.name} exited." + (f" Its last output: {visible(said)}" if said else ""))
        log.warning("Language server: %s", self.ended)
        await self._child.close()

    async def _collect_stderr(self) -> None:
        with suppress(OSError):
            while data := await self._child.stderr.read(_CHUNK_BYTES):
                self._stderr = (self._stderr + data)[-_KEPT_STDERR:]

    def _receive(self, message: Json) -> None:
        self.messages += 1
        number = message.get("id")
        if "method" in message:
            answer = self._handle(str(message["method"]), message.get("params"))
            if number is not None:
                self._send({"id": number, **answer})
        elif isinstance(number, int) and (waiting := self._waiting.get(number)) and not waiting.done():
            waiting.set_result(message)
        self._news.set()
        self._news = asyncio.Event()

    def _handle(self, method: str, params: object) -> Json:
        if method not in self._handlers:
            return {"error": {"code": _METHOD_NOT_FOUND, "message": "Handrail does not offer this."}}
        try:
            return {"result": self._handlers[method](params)}
        except MALFORMED as error:
            log.warning("The language server %s sent a malformed %s: %r", self.name, method, error)
            return {"error": {"code": _INVALID_PARAMS, "message": repr(error)}}
