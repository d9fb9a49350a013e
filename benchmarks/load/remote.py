"""A session in another process, through `handrail call`."""

import asyncio
import json
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.load.trial import PATIENCE, Trial
from handrail import Result


class Remote:
    def __init__(self, trial: Trial, process: asyncio.subprocess.Process) -> None:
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
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "handrail", "call", "--mode", "accept_edits", "--workspace", workspace),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        limit=1 << 24,
    )
    try:
        yield Remote(trial, process)
    finally:
        assert process.stdin
        process.stdin.close()
        with suppress(ConnectionError):
            await process.stdin.wait_closed()
        await asyncio.wait_for(process.wait(), PATIENCE)
