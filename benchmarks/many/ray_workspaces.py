"""Episodes in Ray actors, each of which writes a file, runs a command and reads what that made."""

import asyncio
import time
from pathlib import Path

import ray

from benchmarks import processes
from benchmarks.load.leftovers import PATIENCE, Census, temporary_files
from benchmarks.many.crowd import SCRIPT, Crowd, arguments, finish
from handrail.adapters.ray import RemoteToolbox


async def episodes(count: int, at_once: int) -> tuple[Crowd, int]:
    crowd, room = Crowd(count, at_once), asyncio.Semaphore(at_once)

    async def episode(text: str) -> bool:
        async with room, RemoteToolbox(mode="accept_edits", actor={"num_cpus": 0}) as box:
            await box.call("write", {"path": "given", "content": text})
            await box.call("bash", {"command": SCRIPT})
            await crowd.arrive()
            return text in (await box.call("read", {"path": "made"})).text

    return crowd, sum(await asyncio.gather(*(episode(f"text {n}.") for n in range(count))))


def while_ray_runs(scratch: Path, rays_own: set[int]) -> list[str]:
    """Its shutdown would end what an actor has left. It keeps some idle workers ready."""
    deadline = time.monotonic() + 6 * PATIENCE
    while True:
        lines = [processes.command_line(pid) for pid in set(processes.descendants()) - rays_own]
        left = [f"the process {line}" for line in lines if not line.startswith("ray::IDLE")]
        if not left or time.monotonic() > deadline:
            return [f"Left over: {what}" for what in left + temporary_files(scratch)]
        time.sleep(0.2)


def start_ray(scratch: Path) -> None:
    ray.init(include_dashboard=False, logging_level="ERROR", log_to_driver=False, _temp_dir=f"{scratch}/ray")


def run(scratch: Path, count: int, at_once: int) -> list[str]:
    start_ray(scratch)
    try:
        asyncio.run(episodes(1, 1))
        rays_own = set(processes.descendants())
        crowd, passed = asyncio.run(episodes(count, at_once))
        return crowd.report("workspaces in Ray actors", passed) + while_ray_runs(scratch, rays_own)
    finally:
        ray.shutdown()


if __name__ == "__main__":
    scratch, count, at_once = arguments()
    # Ray keeps a few threads and descriptors from its first start on.
    start_ray(scratch)
    asyncio.run(episodes(1, 1))
    ray.shutdown()
    census = Census(scratch)
    problems = run(scratch, count, at_once)
    # Its driver's log stays open too, under a new name after each start.
    finish(problems + [left for left in census.leftovers() if "/logs/python-core-driver-" not in left])
