"""Heavy calls, while a heartbeat measures how long the event loop goes without a turn."""

import asyncio
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.load.trial import Trial
from handrail import Toolbox

LONGEST_STALL = 0.25
BEAT = 0.005


class Heartbeat:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self.stalls: dict[str, float] = {}

    @asynccontextmanager
    async def during(self, name: str) -> AsyncIterator[None]:
        over = False

        async def beat() -> None:
            while not over:
                queued = _seconds_queued()
                # Only the sleep is timed: beside a busy thread, each read of /proc waits for the GIL.
                started = time.monotonic()
                await asyncio.sleep(BEAT)
                late = time.monotonic() - started - BEAT
                # On a busy machine, time that was spent waiting for a core is not Handrail's.
                waited = sum(now - queued.get(thread, 0) for thread, now in _seconds_queued().items())
                self.stalls[name] = max(self.stalls.get(name, 0), late - waited)

        beating = asyncio.create_task(beat())
        await asyncio.sleep(0)
        try:
            yield
        finally:
            over = True
            await beating

    async def call(self, name: str, box: Toolbox, tool: str, **arguments: Any) -> None:
        async with self.during(name):
            await self._trial.succeed(box, tool, arguments)


async def run(trial: Trial) -> None:
    files, lines = trial.size(50_000, 3000), trial.size(1_500_000, 200_000)
    workspace = trial.folder("ws", {f"tree/{n % 300}/{n}.txt": f"word {n}\n" * 20 for n in range(files)})
    (workspace / "big.txt").write_text(
        "".join(f"    line {n:09} of a rather big file\n" for n in range(lines))
    )
    heart = Heartbeat(trial)
    box = Toolbox(workspace, mode="accept_edits")
    async with heart.during("opening"):
        await box.__aenter__()
    try:
        await on_a_tree(heart, box)
        await on_a_file(heart, box, lines)
        await on_long_input(heart, box, lines * 20)
    finally:
        async with heart.during("closing"):
            await box.close()
    ranked = sorted(heart.stalls.items(), key=lambda item: -item[1])
    trial.notes.append(f"{files:,} files and one of {lines * 40 / 1e6:.0f} MB. The longest stalls, in ms:")
    trial.notes.append(", ".join(f"{name} {seconds * 1000:.0f}" for name, seconds in ranked))
    for name, seconds in ranked:
        trial.require(seconds < LONGEST_STALL, f"The loop stalled for {seconds:.2f} s in: {name}.")


async def on_a_tree(heart: Heartbeat, box: Toolbox) -> None:
    await heart.call("first change", box, "bash", command="touch first")
    await heart.call("grep", box, "grep", pattern="word", limit=2000)
    await heart.call("glob", box, "glob", pattern="**/*.txt", limit=2000)
    await heart.call("a shell glob", box, "bash", command="wc -l tree/*/*7.txt")
    await heart.call("grep -R", box, "bash", command="grep -Rc word tree")
    await heart.call("rm -r", box, "bash", command="rm -r tree")
    await heart.call("diff of a tree", box, "history", step=2)
    await heart.call("undo of a tree", box, "undo")
    await heart.call("move", box, "move", source="tree", destination="moved")
    await heart.call("copy", box, "copy", source="moved", destination="tree")
    await heart.call("delete", box, "delete", path="moved")
    await heart.call("mv", box, "bash", command="mv tree moved")
    (box.workspace / "moved").rename(box.workspace / "tree")
    await heart.call("a command after the user's mv", box, "bash", command="grep -rc word tree/1")


async def on_a_file(heart: Heartbeat, box: Toolbox, lines: int) -> None:
    last, middle = f"line {lines - 1:09} of", f"line {lines // 2:09} of a rather big file"
    await heart.call("read", box, "read", path="big.txt", offset=lines - 10)
    await heart.call("edit", box, "edit", path="big.txt", old_string=last, new_string="last")
    await heart.call(
        "tolerant edit", box, "edit", path="big.txt", old_string=f"\t{middle} ", new_string="\tmid"
    )
    await heart.call("undo of an edit", box, "undo")
    patch = f"*** Begin Patch\n*** Update File: big.txt\n@@\n-{middle}\n+mid\n*** End Patch"
    await heart.call("tolerant patch", box, "apply_patch", patch=patch)
    await heart.call("sed -i", box, "bash", command="sed -i s/rather/very/ big.txt")
    await heart.call(
        "diff of a file", box, "history", step=(await box.call("history")).data["steps"][0]["id"]
    )


async def on_long_input(heart: Heartbeat, box: Toolbox, length: int) -> None:
    await heart.call("write", box, "write", path="new.txt", content="nineteen characters\n" * (length // 20))
    await heart.call("output", box, "bash", command=f"yes a line of output | head -c {length * 7}")
    await heart.call("long command", box, "bash", command=f"echo {'word' * 50}\n" * (length // 7000))


def _seconds_queued() -> dict[str, float]:
    """For each thread, how long it has been ready to run and has not."""
    queued = {}
    for thread in os.listdir("/proc/self/task"):
        with suppress(OSError):
            queued[thread] = int(Path("/proc/self/task", thread, "schedstat").read_text().split()[1]) / 1e9
    return queued
