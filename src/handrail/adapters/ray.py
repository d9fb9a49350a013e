"""One Ray actor per workspace, for running many episodes across machines. Ray does the scheduling."""

import asyncio
import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

import ray
from ray.exceptions import RayActorError, RayTaskError

from handrail.adapters.scratch import Scratch
from handrail.core.decision import Decision
from handrail.core.errors import Failed, HandrailError
from handrail.core.result import Result
from handrail.toolbox import Arguments, Toolbox


class _Host:
    """Lives in the actor's process."""

    def __init__(self) -> None:
        self._turns: defaultdict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._turns[0].set()
        self._running: dict[int, asyncio.Task[Any]] = {}

    async def run(self, number: int, method: str, *arguments: Any, **options: Any) -> Any:
        """One of the methods below, or of the toolbox's. Ray may deliver them out of their order."""
        await self._turns[number].wait()
        del self._turns[number]
        self._turns[number + 1].set()
        function = getattr(self, method, None) or getattr(self._box, method)
        self._running[number] = asyncio.create_task(function(*arguments, **options))
        try:
            return await self._running[number]
        finally:
            del self._running[number]

    async def interrupt(self, number: int) -> None:
        if task := self._running.get(number):
            task.cancel()

    async def open(self, root: str | None, options: dict[str, Any]) -> str:
        async with AsyncExitStack() as closing:
            if root is None:
                scratch = closing.enter_context(Scratch("ray"))
                # The history of a scratch workspace goes with it.
                root, options["state_dir"] = scratch.workspace, options.get("state_dir") or scratch.state_dir
            self._box = await closing.enter_async_context(Toolbox(root, **options))
            self._closing = closing.pop_all()
        return str(self._box.workspace)

    async def schemas(self, style: str, everything: bool, dialect: str | None) -> list[dict[str, Any]]:
        return self._box.schemas(style, everything=everything, dialect=dialect)

    async def close(self) -> None:
        await self._closing.aclose()


class RemoteToolbox:
    """A `Toolbox` in a Ray actor. Use it with `async with`, after `ray.init()`.

    `root` is a folder on the node that gets the actor; without it, the actor has an empty one that ends with
    it. `actor` holds Ray's options, such as `num_cpus`. The rest are the arguments of `Toolbox`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        *,
        actor: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        self.workspace = self._root = None if root is None else os.fspath(root)
        self._actor_options = {"num_cpus": 0.25, **(actor or {})}
        self._options = options
        self._actor: Any = None
        self._sent = 0

    async def __aenter__(self) -> Self:
        if not ray.is_initialized():
            raise HandrailError("Ray is not running. Call ray.init() first.")
        if self._actor:
            raise HandrailError("This RemoteToolbox is open already. Make another one for another session.")
        actor_class: Any = ray.remote(_Host)
        self._actor = actor_class.options(**self._actor_options).remote()
        try:
            self.workspace = await self._remote("open", self._root, self._options)
        except BaseException:
            self._end()
            raise
        return self

    async def __aexit__(self, *exception: object) -> None:
        try:
            with suppress(Failed):  # The actor has died, and its sandbox with it.
                await self._remote("close")
        finally:
            self._end()

    async def schemas(
        self, style: str = "openai", *, everything: bool = False, dialect: str | None = None
    ) -> list[dict[str, Any]]:
        return list(await self._remote("schemas", style, everything=everything, dialect=dialect))

    async def call(self, tool: str, arguments: Arguments = None, *, call_id: str | None = None) -> Result:
        return await self._result("call", tool, arguments, call_id=call_id)

    async def check(self, tool: str, arguments: Arguments = None) -> Decision:
        return Decision(*await self._remote("check", tool, arguments))

    async def undo(self, step: int | None = None, **options: Any) -> Result:
        return await self._result("undo", step, **options)

    async def redo(self, **options: Any) -> Result:
        return await self._result("redo", **options)

    async def _result(self, method: str, *arguments: Any, **options: Any) -> Result:
        try:
            result: Result = await self._remote(method, *arguments, **options)
        except Failed as error:
            return error.to_result()
        return result

    async def _remote(self, method: str, *arguments: Any, **options: Any) -> Any:
        if not self._actor:
            raise HandrailError("This RemoteToolbox is not open. Use it with `async with`.")
        number = self._sent
        try:
            return await self._send(method, *arguments, **options)
        except asyncio.CancelledError:
            if self._actor:
                self._send("interrupt", number)
            raise
        except RayTaskError as error:
            raise (error.cause if isinstance(error.cause, HandrailError) else error) from None
        except RayActorError:
            raise Failed("The actor that held this workspace has died. Open a new RemoteToolbox.") from None

    def _send(self, method: str, *arguments: Any, **options: Any) -> Any:
        sent = self._actor.run.remote(self._sent, method, *arguments, **options)
        self._sent += 1
        return sent

    def _end(self) -> None:
        ray.kill(self._actor)
        self._actor, self._sent = None, 0
