"""What the parts share: their arguments, the memory of a whole tree of processes, and the report."""

import asyncio
import os
import sys
import time
from pathlib import Path

from benchmarks import processes

SCRIPT = "cat given > made"


def arguments() -> tuple[Path, int, int]:
    processes.adopt_orphans()
    return Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])


def tree_megabytes() -> float:
    """The PSS of this process and all below it, in which a page that they share counts once."""
    pids = (os.getpid(), *processes.descendants())
    return sum(processes.megabytes("Pss", pid, "smaps_rollup") for pid in pids)


class Crowd:
    """Holds the first episodes until all of them are open, to weigh them."""

    def __init__(self, count: int, at_once: int) -> None:
        self._count, self._at_once = count, at_once
        self._arrived, self._weighed = 0, asyncio.Event()
        self._before = self._together = tree_megabytes()
        self._started = time.perf_counter()

    async def arrive(self) -> None:
        self._arrived += 1
        if self._arrived == self._at_once:
            self._together = tree_megabytes()
            self._weighed.set()
        # If one has failed on its way, the others must not wait for good.
        await asyncio.wait_for(self._weighed.wait(), 300)

    def report(self, what: str, passed: int) -> list[str]:
        seconds, each = time.perf_counter() - self._started, (self._together - self._before) / self._at_once
        print(f"\n{self._count} {what}, {self._at_once} at a time")
        print(f"  {seconds:.1f} s in all, {seconds / self._count:.3f} s for each")
        print(f"  {self._before:.0f} MB before, and {each:.1f} MB more for each that is open")
        return [f"Only {passed} of {self._count} passed."] * (passed != self._count)


def finish(problems: list[str]) -> None:
    print(
        *(f"  ! {problem}" for problem in problems[:20]) if problems else ["  Nothing was left behind."],
        sep="\n",
    )
    sys.exit(bool(problems))
