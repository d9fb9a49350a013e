"""A long run of calls, through the service and in a library session. Nothing that serves them may grow."""

import asyncio
import gc
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from benchmarks import processes
from benchmarks.load.service import Exec, Mcp, service, service_pid
from benchmarks.load.trial import ENV_FILE, PRY, Trial, snapshot, succeeded
from handrail import Result, Toolbox

MOST_MEGABYTES = 4
SAMPLES = 10

Run = Callable[[str], Awaitable[Result | None]]


class Held(NamedTuple):
    megabytes: float
    descriptors: int


async def run(trial: Trial) -> None:
    calls = trial.size(10_000, 100)
    workspaces = [trial.folder(name, ENV_FILE) for name in ("library", "exec", "mcp")]
    original = snapshot(workspaces[0])
    async with Toolbox(workspaces[0], mode="accept_edits") as box:
        runs = [lambda command: trial.call(box, "bash", {"command": command})]
        await require_flat(trial, "the session", os.getpid, runs, calls)
    async with service(trial):
        clients = [Exec(trial, workspaces[1]), Mcp(trial, workspaces[2])]
        await require_flat(trial, "the service", service_pid, [client.run for client in clients], calls // 2)
        await clients[1].close()
    for workspace in workspaces:
        async with Toolbox(workspace, mode="accept_edits") as box:
            await trial.undo_everything(box, original)


async def require_flat(
    trial: Trial, name: str, owner: Callable[[], int], runs: list[Run], calls: int
) -> None:
    """From the end of the first fifth, which fills the caches, to the end of the last."""
    work = partial(repeat, trial, runs)
    await work(calls // 5)
    listeners = processes.listeners(owner())
    trial.require(len(listeners) == len(runs), f"{name} has {len(listeners)} listeners.")
    watched = {owner(): name} | dict.fromkeys(listeners, f"a listener of {name}")
    early = await least_held(work, list(watched))
    await work(calls - calls // 5 - 2 * SAMPLES)
    late = await least_held(work, list(watched))
    for what, before, after in zip(watched.values(), early, late, strict=True):
        figures = (
            f"{what}: {before.megabytes:.1f} to {after.megabytes:.1f} MB, "
            f"{before.descriptors} to {after.descriptors} descriptors"
        )
        trial.notes.append(figures)
        # A listener closes a command's log in a lull, so a few may be open.
        is_flat = after.descriptors < before.descriptors + SAMPLES
        trial.require(is_flat and after.megabytes < before.megabytes + MOST_MEGABYTES, f"Grew: {figures}")


async def repeat(trial: Trial, runs: list[Run], calls: int) -> None:
    async def one_after_another(run: Run) -> None:
        for _ in range(calls):
            word = trial.unique("word")
            change = trial.random.choice([f"echo {word} > {trial.random.randrange(20)}.txt", "rm -f 1*.txt"])
            result = await run(f"{PRY}; {change}; echo {word}")
            is_own = result and succeeded(result) and word in result.text and "API_TOKEN=" in result.text
            trial.require(is_own, f"The call of {word} got {result!r:.500}")

    await asyncio.gather(*map(one_after_another, runs))


async def least_held(work: Callable[[int], Awaitable[None]], pids: list[int]) -> list[Held]:
    """The least over some calls, since one that has just ended may not have let go yet."""
    samples = []
    for _ in range(SAMPLES):
        await work(1)
        gc.collect()
        samples.append([Held(processes.megabytes("RssAnon", pid), descriptors(pid)) for pid in pids])
    return [Held(*map(min, zip(*of_one, strict=True))) for of_one in zip(*samples, strict=True)]


def descriptors(pid: int) -> int:
    """The folder's size is their number, and shows also for a process that may not be inspected."""
    return os.stat(f"/proc/{pid}/fd").st_size or len(os.listdir(f"/proc/{pid}/fd"))
