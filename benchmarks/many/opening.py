"""What one more open sandbox costs a program that is running already."""

import asyncio
import time
from contextlib import AsyncExitStack
from pathlib import Path
from statistics import median

from benchmarks.load.leftovers import Census
from benchmarks.many.crowd import SCRIPT, arguments, finish, tree_megabytes
from handrail import Toolbox

MOST_SECONDS = 0.2
MOST_MEGABYTES = 30


async def open_one(stack: AsyncExitStack, folder: Path) -> float:
    (workspace := folder / "workspace").mkdir(parents=True)
    (workspace / "given").write_text("text")
    started = time.perf_counter()
    box = await stack.enter_async_context(Toolbox(workspace, mode="accept_edits", state_dir=folder / "state"))
    done = await box.exec(SCRIPT)
    seconds = time.perf_counter() - started
    assert (workspace / "made").read_text() == "text", done
    return seconds


async def main(scratch: Path, at_once: int) -> list[str]:
    async with AsyncExitStack() as stack:
        first = await open_one(stack, scratch / "first")
        before = tree_megabytes()
        times = [await open_one(stack, scratch / str(number)) for number in range(at_once)]
        each = (tree_megabytes() - before) / at_once
    print(
        f"\nOpening a sandbox and running its first command, {at_once} times after a first of {first:.3f} s"
    )
    print(f"  {median(times):.3f} s at the median (under {MOST_SECONDS} s), and {max(times):.3f} s at most")
    print(f"  {each:.1f} MB more for each that stays open (under {MOST_MEGABYTES} MB)")
    missed = {"time": median(times) >= MOST_SECONDS, "memory": each >= MOST_MEGABYTES}
    return [f"The {what} is OVER its limit." for what in missed if missed[what]]


if __name__ == "__main__":
    scratch, _, at_once = arguments()
    census = Census(scratch)
    finish(asyncio.run(main(scratch, at_once)) + census.leftovers())
