"""One command, from its start until the last of its processes is gone."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from handrail.commands.channel import Channel
from handrail.commands.invocation import Invocation
from handrail.commands.process import ProcessTree
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.commands.transcript import Transcript
from handrail.core.ports.shell import Ending, Report, State, Window

GRACE_SECONDS = 0.5
"""Between SIGTERM and SIGKILL, so that a program can remove its lock files."""


class RunningCommand:
    def __init__(
        self, process: SandboxedProcess, invocation: Invocation, channel: Channel, transcript: Transcript
    ) -> None:
        self.channel = channel
        self.transcript = transcript
        self._process = process
        self.followed = process.followed
        self._invocation = invocation
        self.state_report = invocation.state_report
        self._loop = asyncio.get_running_loop()
        self._waiters: dict[asyncio.Future[bool], Callable[[], bool]] = {}
        self._stopped_as: State | None = None
        self._last_refusals: list[str] = []
        self._tree = ProcessTree(process, self._wake, self._release)
        channel.listen(self._receive)

    def is_gone(self) -> bool:
        return self._tree.gone

    def has_exited(self) -> bool:
        """Whether the shell itself has ended."""
        return self._tree.gone or self._tree.exit is not None

    @property
    def state(self) -> State:
        exit = self._tree.exit
        if not self._tree.gone:
            return State(Ending.RUNNING, exit.code if exit else None)
        if self._stopped_as:
            return self._stopped_as
        return replace(self._tree.state, outlived=bool(exit and exit.left_running))

    async def wait(self, condition: Callable[[], bool], seconds: float | None) -> bool:
        """Whether the condition came true in time. It is tried whenever the command does something."""
        if condition():
            return True
        waiter: asyncio.Future[bool] = self._loop.create_future()
        self._waiters[waiter] = condition
        timer = None if seconds is None else self._loop.call_later(seconds, _settle, waiter, False)
        try:
            return await waiter
        finally:
            del self._waiters[waiter]
            if timer:
                timer.cancel()

    async def stop(self, reason: State) -> None:
        if not self._tree.gone:
            self._stopped_as = self._stopped_as or reason
            await self._tree.end(GRACE_SECONDS)

    def report(self, window: Window) -> Report:
        """Takes the output that is new."""
        self.channel.drain()
        refusals = self._last_refusals if self._tree.gone else self._process.refusals(self.transcript.unread)
        self._last_refusals = []
        state, final = self.state, self._tree.gone
        return Report(state, *self.transcript.take(window, final, state.exit_code == 0), tuple(refusals))

    def _receive(self, chunk: bytes) -> None:
        self.transcript.feed(chunk)
        self._wake()

    def _wake(self) -> None:
        for waiter, condition in self._waiters.items():
            if condition():
                _settle(waiter, True)

    def _release(self) -> None:
        self.channel.drain()
        self.transcript.end_stream()
        self.channel.close()
        self._invocation.close()
        self._wake()
        self._last_refusals = self._process.refusals(self.transcript.unread)


def _settle(waiter: asyncio.Future[bool], outcome: bool) -> None:
    if not waiter.done():
        waiter.set_result(outcome)
