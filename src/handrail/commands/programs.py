"""Helper programs in the sandbox, with asyncio streams for their pipes."""

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import BinaryIO

from handrail.commands.process import ProcessTree, spawn
from handrail.commands.runner import Runner
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.core.decision import Confinement
from handrail.core.errors import SandboxError
from handrail.core.ports.programs import READ_ONLY, Finished
from handrail.core.ports.sandbox import Exit

CHUNK_BYTES = 256 * 1024
LEFTOVER_SECONDS = 0.2
"""How long what a program left running may hold its pipes open."""


class SandboxedChild:
    stdin: asyncio.StreamWriter

    def __init__(self, process: SandboxedProcess, on_close: Callable[["SandboxedChild"], None]) -> None:
        self.stdout = asyncio.StreamReader(CHUNK_BYTES)
        self.stderr = asyncio.StreamReader(CHUNK_BYTES)
        self._on_close = on_close
        self._pipes = ExitStack()
        self._exited = asyncio.Event()
        self._tree = ProcessTree(process, self._exited.set, self._exited.set)

    async def connect(self, stdin: BinaryIO, stdout: BinaryIO, stderr: BinaryIO) -> None:
        loop = asyncio.get_running_loop()
        for pipe, reader in ((stdout, self.stdout), (stderr, self.stderr)):
            incoming, _ = await loop.connect_read_pipe(partial(asyncio.StreamReaderProtocol, reader), pipe)
            self._pipes.callback(incoming.close)
        flow_control = asyncio.StreamReaderProtocol(asyncio.StreamReader())
        outgoing, _ = await loop.connect_write_pipe(lambda: flow_control, stdin)
        self._pipes.callback(_abort, outgoing)
        self.stdin = asyncio.StreamWriter(outgoing, flow_control, None, loop)

    async def wait(self) -> Exit:
        await self._exited.wait()
        if self._tree.exit is None:
            raise SandboxError("The sandbox died while a program ran in it. Try again: a new one will start.")
        return self._tree.exit

    async def end(self) -> None:
        """End its processes, and leave what they wrote to be read."""
        await self._tree.end()

    async def close(self) -> None:
        await self.end()
        self._pipes.close()
        self._on_close(self)
        await asyncio.sleep(0)  # Transports close their descriptors on the loop's next turn.


class SandboxedPrograms:
    def __init__(self, runner: Runner, workspace: str) -> None:
        self._runner = runner
        self._workspace = workspace
        self._children: set[SandboxedChild] = set()

    def find(self, program: str) -> str | None:
        return self._runner.find(program)

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        confinement: Confinement = READ_ONLY,
        timeout: float = 30,
        max_output: int = 16 * 1024 * 1024,
        heeds_masks: bool = False,
    ) -> Finished:
        child = await self.start(argv, cwd=cwd, env=env, confinement=confinement, heeds_masks=heeds_masks)
        try:
            child.stdin.write(stdin)
            child.stdin.close()
            return await _finish(child, timeout, max_output)
        finally:
            await child.close()

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        confinement: Confinement = READ_ONLY,
        heeds_masks: bool = False,
    ) -> SandboxedChild:
        with ExitStack() as theirs, ExitStack() as ours:
            child_in, stdin = _pipe(theirs, ours)
            stdout, child_out = _pipe(ours, theirs)
            stderr, child_err = _pipe(ours, theirs)
            start = partial(
                self._runner.spawn,
                tuple(argv),
                cwd=cwd or self._workspace,
                stdio=(child_in.fileno(), child_out.fileno(), child_err.fileno()),
                confinement=confinement,
                env=env,
                is_helper=True,
                heeds_masks=heeds_masks,
            )
            child = SandboxedChild(await spawn(self._runner, start), self._children.discard)
            self._children.add(child)
            try:
                await child.connect(stdin, stdout, stderr)
            except BaseException:
                await child.close()
                raise
            ours.pop_all()
        return child

    async def close(self) -> None:
        await asyncio.gather(*(child.close() for child in tuple(self._children)))


async def _finish(child: SandboxedChild, timeout: float, max_output: int) -> Finished:
    stdout, stderr = bytearray(), bytearray()

    async def collect(stream: asyncio.StreamReader, into: bytearray) -> None:
        while len(into) <= max_output and (chunk := await stream.read(CHUNK_BYTES)):
            into += chunk
        if len(into) > max_output:
            await child.end()

    pairs = (child.stdout, stdout), (child.stderr, stderr)
    readers = [asyncio.create_task(collect(stream, into)) for stream, into in pairs]
    timed_out = True
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                await child.wait()
            timed_out = False
        if not timed_out and not all(reader.done() for reader in readers):
            await asyncio.wait(readers, timeout=LEFTOVER_SECONDS)
        await child.end()
        if not all(reader.done() for reader in readers):
            await asyncio.wait(readers, timeout=timeout)
    finally:
        for reader in readers:
            reader.cancel()
    truncated = max(len(stdout), len(stderr)) > max_output
    code = (await child.wait()).code
    return Finished(code, bytes(stdout[:max_output]), bytes(stderr[:max_output]), timed_out, truncated)


def _pipe(reading: ExitStack, writing: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    """A pipe, each of whose ends is closed by its stack."""
    source, sink = os.pipe()
    return reading.enter_context(open(source, "rb", 0)), writing.enter_context(open(sink, "wb", 0))


def _abort(transport: asyncio.WriteTransport) -> None:
    if not transport.is_closing() or transport.get_write_buffer_size():
        transport.abort()
