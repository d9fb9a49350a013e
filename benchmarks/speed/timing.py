"""Times an operation and its baseline in turns, so that a slow moment weighs on both."""

import inspect
import subprocess
import time
from statistics import median
from typing import NamedTuple


class Row(NamedTuple):
    name: str
    seconds: float | None
    baseline: float | None = None
    most: float | None = None
    """The ratio past which the run fails."""
    is_over: bool = False
    """For a figure that is no time."""

    @property
    def missed(self):
        return self.is_over or bool(self.most and self.seconds / self.baseline > self.most)

    def __str__(self):
        if self.seconds is None:
            return f"  {self.name}" + ", which is OVER its limit" * self.is_over
        ratio = (
            f"{self.seconds / self.baseline:.2f}x of {self.baseline * 1000:.2f} ms" if self.baseline else ""
        )
        limit = f"{'OVER' if self.missed else 'at most'} {self.most:g}x" if self.most else ""
        return f"  {self.name:<44}{self.seconds * 1000:>10.2f} ms  {ratio:<24}{limit}".rstrip()


async def seconds_of(step):
    started = time.perf_counter()
    if inspect.isawaitable(running := step()):
        await running
    return time.perf_counter() - started


async def compare(name, step, baseline, rounds, most=None):
    """Medians, after one round to warm up."""
    steps = [step, baseline] if baseline else [step]
    times = [[await seconds_of(each) for each in steps] for _ in range(rounds + 1)]
    return Row(name, *map(median, zip(*times[1:], strict=True)))._replace(most=most)


def process(*argv, cwd):
    return lambda: subprocess.run(argv, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, check=True)
