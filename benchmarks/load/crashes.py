"""The service, a client, a listener or a wrapped agent is killed while three commands destroy files."""

import asyncio
import shutil
from collections import Counter
from itertools import cycle
from pathlib import Path

from benchmarks import processes
from benchmarks.load.service import Exec, Mcp, Wrap, service, service_pid
from benchmarks.load.trial import ENV_FILE, PRY, Trial, snapshot, succeeded
from benchmarks.load.valuables import Valuables
from handrail import Result, Toolbox

MOMENTS = {
    "service": ("start", "middle", "end"),
    "client": ("start", "middle", "end"),
    "listener": ("middle", "end"),
    "agent": ("middle", "end"),
}
"""Whom to kill, and when: as a call's sandbox starts, as its command runs, or as that becomes a step."""


class Destruction:
    """One client's call. Its command lasts until it is let go."""

    def __init__(self, trial: Trial, workspace: Path, client: Exec) -> None:
        self.client, self.valuables = client, Valuables(trial, workspace, 30)
        self._go = workspace / f"{self.valuables.name}.go"

    def start(self) -> None:
        straggler = f"setsid sh -c 'sleep 600; : {self.valuables.name}' > /dev/null 2>&1 &"
        waiting = f"until [ -e {self._go.name} ]; do sleep 0.05; done"
        command = f"{straggler} {PRY}; {self.valuables.destroy}; {waiting}; {PRY}"
        self.call = asyncio.create_task(self.client.run(command))

    def running(self, root: int | None = None) -> list[int]:
        return processes.having(self.valuables.name, root)

    def let_go(self) -> None:
        self._go.touch()

    async def finish(self) -> Result | None:
        self.let_go()
        result = await self.call
        await self.client.close()
        self._go.unlink()
        return result


async def run(trial: Trial) -> None:
    await crash_often(trial, trial.size(100, 4))


async def crash_often(trial: Trial, kills: int) -> None:
    workspace, struck = trial.folder(trial.unique("ws"), ENV_FILE), Counter[str]()
    victims = trial.random.sample(list(MOMENTS), len(MOMENTS))
    async with service(trial):
        for number, victim in zip(range(kills), cycle(victims)):
            backend, known = trial.random.choice(["auto", "landlock"]), len(trial.broken)
            moment = trial.random.choice(MOMENTS[victim]) if number >= len(victims) else "middle"
            await crash(trial, workspace, victim, moment, backend)
            trial.broken[known:] = [f"{victim}, {moment}, {backend}: {line}" for line in trial.broken[known:]]
            struck[victim] += 1
    trial.notes.append("killed: " + ", ".join(f"{victim} {times}" for victim, times in struck.items()))


async def crash(trial: Trial, workspace: Path, victim: str, moment: str, backend: str) -> None:
    clients = [kind(trial, workspace, "--sandbox", backend) for kind in (Exec, Mcp, Wrap)]
    calls = [Destruction(trial, workspace, client) for client in clients]
    original = snapshot(workspace)
    target = calls[-1] if victim == "agent" else trial.random.choice(calls)
    others = [each for each in calls if each is not target]
    for each in others:
        each.start()
    await asyncio.gather(*(progress(trial, each, 1) for each in others))
    await kill_at(trial, moment, victim, target)
    if moment == "middle":
        await require_end(trial, target, victim)
    await target.finish()
    for each in others:
        if victim == "service":
            await require_end(trial, each, victim)
        result = await each.finish()
        is_spared = result and succeeded(result)
        trial.require(is_spared or victim == "service", f"Another client's call failed: {result!r:.500}")
    await trial.until(lambda: not any(each.running() for each in calls), "A command outlived its client.")
    await require_recovery(trial, workspace, backend, original)
    for each in calls:
        shutil.rmtree(workspace / each.valuables.name, ignore_errors=True)


async def kill_at(trial: Trial, moment: str, victim: str, target: Destruction) -> None:
    """Starts the target's call."""
    target.start()
    if moment == "start":
        await trial.until(lambda: hasattr(target.client, "process"), "A client did not start.")
        await asyncio.sleep(trial.random.uniform(0, 0.3))
    else:
        await progress(trial, target, trial.random.randint(1, target.valuables.count))
    pid = process_of(victim, target)
    if moment == "end":
        target.let_go()
        await asyncio.sleep(trial.random.uniform(0, 0.15))
    processes.kill(pid)


async def require_end(trial: Trial, each: Destruction, victim: str) -> None:
    """An MCP client learns that the service has died from the end of its stream."""
    result = await each.call
    trial.require(not (result and succeeded(result)), f"A call that was cut short succeeded: {result!r:.500}")
    is_told = result or victim == "client" or (victim == "service" and isinstance(each.client, Mcp))
    trial.require(is_told, "A call got no result.")
    await trial.until(lambda: not each.running(), f"A command outlived its {victim}.")


async def progress(trial: Trial, each: Destruction, files: int) -> None:
    await trial.until(lambda: each.valuables.destroyed() >= files or each.call.done(), "A command is stuck.")
    assert not each.call.done(), f"A call ended before the kill: {each.call.result()!r}"


def process_of(victim: str, target: Destruction) -> int:
    if victim == "service":
        return service_pid()
    if victim == "client":
        return target.client.process.pid
    (listener,) = filter(target.running, processes.listeners())
    return listener if victim == "listener" else processes.having("agent/claude", listener)[0]


async def require_recovery(trial: Trial, workspace: Path, backend: str, original: dict[str, object]) -> None:
    after = await Exec(trial, workspace, "--sandbox", backend).run(PRY)
    trial.require(after and "API_TOKEN=" in after.text, f"The next command did not work: {after!r:.500}")
    async with Toolbox(workspace, mode="accept_edits") as box:
        await trial.undo_everything(box, original)
