"""A sandboxed process and all that it starts, watched from the event loop."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from signal import SIGTERM

from handrail.commands.runner import Runner
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.core.errors import SandboxError
from handrail.core.offload import offload, outlast
from handrail.core.ports.sandbox import Exit
from handrail.core.ports.shell import Ending, State

FIRST_POLL_SECONDS = 0.005
LONGEST_POLL_SECONDS = 0.5


async def spawn(runner: Runner, start: Callable[[], SandboxedProcess]) -> SandboxedProcess:
    """Call `start`, in a thread if it would be slow. A cancellation leaves no process behind."""
    if not runner.would_block():
        return start()
    starting = asyncio.get_running_loop().run_in_executor(None, start)
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        await outlast(starting)
        if not starting.exception():
            await ProcessTree(starting.result()).end()
        raise


class ProcessTree:
    """Calls `on_exit` when the first process ends, and `on_gone` when the last one has."""

    def __init__(
        self,
        process: SandboxedProcess,
        on_exit: Callable[[], None] = lambda: None,
        on_gone: Callable[[], None] = lambda: None,
    ) -> None:
        self.exit: Exit | None = None
        """None while the first process runs, and for good if the sandbox died under it."""
        self.gone = False
        self._process = process
        self._on_exit = on_exit
        self._on_gone = on_gone
        self._loop = asyncio.get_running_loop()
        self._descriptor = process.fileno()
        self._poll: asyncio.TimerHandle | None = None
        self._ending: asyncio.Task[None] | None = None
        self._all_gone = asyncio.Event()
        self._loop.add_reader(self._descriptor, self._exited)

    @property
    def state(self) -> State:
        """How the first process has ended. Ask only once it has, or the sandbox has died."""
        if not (exit := self.exit):
            return State(Ending.LOST)
        return State(Ending.SIGNAL if exit.signal else Ending.EXIT, exit.code, exit.signal)

    async def end(self, grace: float = 0) -> None:
        """Give it `grace` seconds after SIGTERM, then kill what is left. Cancellation does not stop this."""
        if not self.gone:
            self._ending = self._ending or self._loop.create_task(self._end(grace))
            await outlast(self._ending)

    async def _end(self, grace: float) -> None:
        if grace and not self.gone:
            with suppress(SandboxError, OSError, TimeoutError):
                self._process.signal(SIGTERM)
                if self.exit:
                    self._poll_after(FIRST_POLL_SECONDS)
                await asyncio.wait_for(self._all_gone.wait(), grace)
        if self.gone:
            return
        self._stop_watching()
        try:
            await offload(self._kill)
        finally:
            self._release()

    def _kill(self) -> None:
        with suppress(SandboxError):
            self._process.kill()
            self.exit = self.exit or self._process.wait()
            self._process.alive()

    def _exited(self) -> None:
        self._loop.remove_reader(self._descriptor)
        with suppress(SandboxError):
            self.exit = self._process.wait()
        if self.exit and self.exit.left_running:
            self._poll_after(FIRST_POLL_SECONDS)
            self._on_exit()
        else:
            self._release()

    def _poll_after(self, delay: float) -> None:
        # A daemon closes its pipes and leaves its parent, so no descriptor tells of its end.
        if self._poll:
            self._poll.cancel()
        self._poll = self._loop.call_later(delay, self._check, delay)

    def _check(self, delay: float) -> None:
        with suppress(SandboxError):
            if self._process.alive():
                self._poll_after(min(delay * 2, LONGEST_POLL_SECONDS))
                return
        self._release()

    def _stop_watching(self) -> None:
        if self._poll:
            self._poll.cancel()
        else:
            self._loop.remove_reader(self._descriptor)

    def _release(self) -> None:
        self.gone = True
        self._all_gone.set()
        try:
            self._on_gone()
        finally:
            self._process.close()
