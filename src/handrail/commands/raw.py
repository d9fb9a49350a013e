"""Runs a command whose three streams are bytes, kept apart and unchanged."""

import asyncio
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress

from handrail.commands.command import GRACE_SECONDS
from handrail.commands.invocation import Invocation
from handrail.commands.process import ProcessTree, spawn
from handrail.commands.runner import Runner
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.core.decision import Confinement
from handrail.core.effects import Execute
from handrail.core.ports.shell import Ending, State
from handrail.core.raw import Streams

_CHUNK_BYTES = 256 * 1024
_EXPLAINED_BYTES = 16 * 1024
_STRAGGLER_SECONDS = 0.05


class RawCommand:
    """What it leaves running goes on until `stop`, and what that prints is dropped."""

    _process: SandboxedProcess
    _tree: ProcessTree

    def __init__(self, streams: Streams, most_bytes: int, on_gone: Callable[["RawCommand"], None]) -> None:
        self._streams, self._room, self._on_gone = streams, most_bytes, on_gone
        self._loop = asyncio.get_running_loop()
        self._open = ExitStack()
        self._sources: dict[int, bytearray] = {}
        self._over, self._gone = asyncio.Event(), asyncio.Event()
        self._is_heard = True

    async def start(self, runner: Runner, execute: Execute, confinement: Confinement, outputs: str) -> None:
        env = {name: value for name, value in execute.variables if value is not None}
        with ExitStack() as ours, ExitStack() as theirs:
            invocation = Invocation(execute, outputs)
            ours.callback(invocation.close)
            stdin, feed = _pipe(theirs, None)
            self._feed(feed, ours)
            (out, stdout), (err, stderr) = _pipe(ours, theirs), _pipe(ours, theirs)

            def start() -> SandboxedProcess:
                argv, stdio = invocation.argv(runner.bash), (stdin, stdout, stderr)
                return runner.spawn(argv, cwd=execute.cwd, stdio=stdio, confinement=confinement, env=env)

            self._process = await spawn(runner, start)
            self._sources = {out: self._streams.stdout, err: self._streams.stderr}
            for source in self._sources:
                os.set_blocking(source, False)
                self._loop.add_reader(source, self._read, source)
                ours.callback(self._loop.remove_reader, source)
            self._open = ours.pop_all()
        self._tree = ProcessTree(self._process, self._over.set, self._release)

    async def wait(self, timeout: float | None, on_leaving: Callable[[bool], None]) -> State:
        """Until its first process has ended. A timeout, or too much output, ends all of it.

        `on_leaving` is told whether it has to be stopped, before that is done.
        """
        has_timed_out = not await _is_set_within(self._over, timeout)
        on_leaving(has_timed_out or self._streams.is_cut)
        if has_timed_out or self._streams.is_cut:
            await self.stop()
        await _is_set_within(self._gone, _STRAGGLER_SECONDS)
        self._drain()
        self._is_heard = False
        if has_timed_out or self._streams.is_cut:
            return State(Ending.TIMEOUT, timeout=timeout) if has_timed_out else State(Ending.KILLED)
        return self._tree.state

    async def stop(self) -> None:
        await self._tree.end(GRACE_SECONDS)

    def refusals(self) -> list[str]:
        ends = (self._streams.stdout[-_EXPLAINED_BYTES:], self._streams.stderr[-_EXPLAINED_BYTES:])
        return self._process.refusals(b"\n".join(ends).decode(errors="replace").strip(), for_model=False)

    def refused_paths(self) -> tuple[str, ...]:
        return tuple(sorted(self._process.refused_paths))

    def _feed(self, sink: int, ours: ExitStack) -> None:
        rest, feeding = memoryview(self._streams.stdin), ours.enter_context(ExitStack())
        feeding.callback(os.close, sink)

        def feed() -> None:
            nonlocal rest
            try:
                rest = rest[os.write(sink, rest[:_CHUNK_BYTES]) :]
            except BlockingIOError:
                return
            except BrokenPipeError:
                rest = rest[:0]
            if not rest:
                feeding.close()

        os.set_blocking(sink, False)
        self._loop.add_writer(sink, feed)
        feeding.callback(self._loop.remove_writer, sink)

    def _read(self, source: int) -> bool:
        """Whether there may be more at once."""
        with suppress(BlockingIOError):
            if not (piece := os.read(source, _CHUNK_BYTES)):
                self._loop.remove_reader(source)
            elif self._is_heard and not self._streams.is_cut:
                self._sources[source] += piece[: self._room]
                self._streams.is_cut, self._room = len(piece) > self._room, self._room - len(piece)
                if self._streams.is_cut:
                    self._over.set()
            return len(piece) == _CHUNK_BYTES
        return False

    def _drain(self) -> None:
        """One read takes all that a pipe of the usual size holds."""
        for source in self._sources:
            while self._read(source) and self._is_heard and not self._streams.is_cut:
                continue

    def _release(self) -> None:
        self._drain()
        self._sources = {}
        self._open.close()
        self._over.set()
        self._gone.set()
        self._on_gone(self)


def _pipe(reading: ExitStack, writing: ExitStack | None) -> tuple[int, int]:
    source, sink = os.pipe()
    reading.callback(os.close, source)
    if writing:
        writing.callback(os.close, sink)
    return source, sink


async def _is_set_within(event: asyncio.Event, seconds: float | None) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
