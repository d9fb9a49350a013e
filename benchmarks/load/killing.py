"""Kills a part of a session while calls are under way."""

import asyncio
from collections.abc import Awaitable, Callable

from benchmarks import processes
from benchmarks.load.trial import Trial


async def kill_during(trial: Trial, marker: str, work: Callable[[], Awaitable[object]]) -> None:
    """Repeat the work, three at a time, and kill one descendant that has the marker in its command line."""
    killed = False

    async def keep_working() -> None:
        while not killed:
            await work()

    async with asyncio.TaskGroup() as group:
        for _ in range(3):
            group.create_task(keep_working())
        await asyncio.sleep(trial.random.uniform(0, 0.1))
        victims = await running(marker)
        trial.require(victims, f"No process has {marker!r} in its command line.")
        if victims:
            processes.kill(trial.random.choice(victims))
        await asyncio.sleep(trial.random.uniform(0, 0.05))
        killed = True


async def running(marker: str) -> list[int]:
    """Waits for one, since the work may have to start it first."""
    for _ in range(1000):
        if found := processes.having(marker):
            return found
        await asyncio.sleep(0.02)
    return []
