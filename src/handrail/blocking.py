"""A `Toolbox` for programs that have no event loop."""

import asyncio
import os
import threading
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Self, TypeVar

from handrail.core.approval import Answer, ApprovalRequest
from handrail.core.decision import Decision, Mode
from handrail.core.errors import HandrailError
from handrail.core.raw import Completed
from handrail.core.result import Result
from handrail.pipeline.prepared import Prepared
from handrail.toolbox import Arguments, Toolbox

T = TypeVar("T")


class BlockingToolbox:
    """Takes the arguments of `Toolbox`, and runs one in a thread. Use it with `with`, from any thread."""

    def __init__(self, root: str | os.PathLike[str], **options: Any) -> None:
        self.toolbox = Toolbox(root, **options)
        self._loop: asyncio.AbstractEventLoop | None = None

    def __enter__(self) -> Self:
        if self._loop:
            raise HandrailError("This toolbox is open already. Make another one for another session.")
        self._stop = asyncio.Event()
        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = runner.get_loop()
        self._thread = threading.Thread(target=self._serve, args=(runner,), name="handrail", daemon=True)
        self._thread.start()
        try:
            self.run(self.toolbox.__aenter__())
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._loop:
            return
        try:
            self.run(self.toolbox.close())
        finally:
            self._loop.call_soon_threadsafe(self._stop.set)
            self._loop = None
            self._thread.join()

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run a coroutine, such as one that uses `toolbox`, on its loop. Ctrl-C cancels it."""
        if not self._loop or threading.current_thread() is self._thread:
            coroutine.close()
            raise HandrailError(
                "Use this toolbox inside its `with` block, and not from a listener or coroutine."
            )
        running = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return running.result()
        finally:
            running.cancel()

    @property
    def is_open(self) -> bool:
        return self.toolbox.is_open

    @property
    def mode(self) -> Mode:
        return self.toolbox.mode

    @mode.setter
    def mode(self, mode: Mode | str) -> None:
        self.toolbox.mode = mode

    def schemas(
        self, style: str = "openai", *, everything: bool = False, dialect: str | None = None
    ) -> list[dict[str, Any]]:
        return self._on_loop(lambda: self.toolbox.schemas(style, everything=everything, dialect=dialect))

    def instructions(self) -> str:
        return self._on_loop(self.toolbox.instructions)

    def call(self, tool: str, arguments: Arguments = None, **options: Any) -> Result:
        return self.run(self.toolbox.call(tool, arguments, **options))

    def exec(self, command: str | Sequence[str | os.PathLike[str]], *more: Any, **options: Any) -> Completed:
        return self.run(self.toolbox.exec(command, *more, **options))

    def read_bytes(self, path: str | os.PathLike[str], limit: int | None = None) -> bytes:
        return self.run(self.toolbox.read_bytes(path, limit))

    def write_bytes(self, path: str | os.PathLike[str], data: bytes) -> None:
        self.run(self.toolbox.write_bytes(path, data))

    def prepare(self, tool: str, arguments: Arguments = None, **options: Any) -> Prepared:
        return self.run(self.toolbox.prepare(tool, arguments, **options))

    def execute(self, prepared: Prepared, answer: Answer | str | None = None) -> Result:
        return self.run(self.toolbox.execute(prepared, answer))

    def resume(self, ticket: str, answer: Answer | str) -> Result:
        return self.run(self.toolbox.resume(ticket, answer))

    def request_for(self, ticket: str) -> ApprovalRequest | None:
        return self._on_loop(lambda: self.toolbox.request_for(ticket))

    def check(self, tool: str, arguments: Arguments = None) -> Decision:
        return self.run(self.toolbox.check(tool, arguments))

    def cancel(self, call_id: str | None = None) -> int:
        return self._on_loop(lambda: self.toolbox.cancel(call_id))

    def undo(self, step: int | None = None, **options: Any) -> Result:
        return self.run(self.toolbox.undo(step, **options))

    def redo(self, **options: Any) -> Result:
        return self.run(self.toolbox.redo(**options))

    def _serve(self, runner: asyncio.Runner) -> None:
        with runner:
            runner.run(self._stop.wait())

    def _on_loop(self, function: Callable[[], T]) -> T:
        async def called() -> T:
            return function()

        return self.run(called())
