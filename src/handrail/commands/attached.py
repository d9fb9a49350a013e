"""Runs a command on the streams of the person who typed it."""

import asyncio
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

from handrail.commands.invocation import Invocation
from handrail.commands.process import ProcessTree, spawn
from handrail.commands.runner import Runner
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.core.decision import Confinement
from handrail.core.effects import Execute
from handrail.core.errors import SandboxError
from handrail.core.offload import offload
from handrail.core.ports.shell import Console, State


@dataclass
class AttachedCommand:
    runner: Runner
    console: Console
    outputs: str
    process: SandboxedProcess | None = None
    last_output: str = ""
    """The end of what its terminal showed, if it had one."""

    async def run(
        self,
        execute: Execute,
        confinement: Confinement,
        overlay: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> State:
        """What it leaves running is ended with it."""
        runner, console = self.runner, self.console
        await offload(runner.start, slow=runner.would_block())
        stdio = await console.attach(runner.open_terminal)
        exited = asyncio.Event()
        with closing(Invocation(execute, self.outputs)) as invocation:

            def start() -> SandboxedProcess:
                return runner.spawn(
                    invocation.argv(runner.bash),
                    cwd=execute.cwd,
                    stdio=stdio,
                    confinement=confinement,
                    env=env,
                    terminal=console.is_terminal,
                    overlay=overlay,
                )

            try:
                self.process = process = await spawn(runner, start)
            except Exception:
                # Until the console has its streams back, it hears of no error.
                await console.attend(lambda number: None, asyncio.sleep(0))
                raise
            tree = ProcessTree(process, exited.set, exited.set)
            try:
                self.last_output = await console.attend(process.signal, exited.wait())
            finally:
                await tree.end()
        if tree.exit is None:
            raise SandboxError("The sandbox died under the command. Run it again: a new sandbox will start.")
        return tree.state

    def refusals(self) -> tuple[str, ...]:
        return tuple(self.process.refusals(self.last_output, for_model=False)) if self.process else ()
