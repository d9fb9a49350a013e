"""A session in another process, through `handrail call`."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from benchmarks.load.trial import PATIENCE, Trial
from handrail import Result


class Remote:
    def __init__(self, trial: Trial, process: Process) -> None:
        self._trial = trial
        self.process = process

    async def call(self, tool: str, arguments: Any) -> Result | None:
        """None if the process has died."""
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps({"tool": tool, "arguments": arguments}).encode() + b"\n")
        line = await asyncio.wait_for(self.process.stdout.readline(), PATIENCE)
        return self._trial.judge(tool, Result(**json.loads(line))) if line.endswith(b"\n") else None


@asynccontextmanager
async def remote(trial: Trial, workspace: Path) -> AsyncIterator[Remote]:
    process = await start(workspace, "call")
    try:
        yield Remote(trial, process)
    finally:
        await hang_up(process)


async def start(workspace: Path, command: str, *arguments: str, stderr: int | None = None) -> Process:
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "handrail", command, "--mode", "accept_edits", "--workspace", workspace),
        *arguments,
        stdin=PIPE,
        stdout=PIPE,
        stderr=stderr,
        limit=1 << 24,
    )


async def hang_up(process: Process) -> bytes:
    """Gives what it still prints."""
    assert process.stdin
    process.stdin.close()
    return (await asyncio.wait_for(process.communicate(), PATIENCE))[0]
