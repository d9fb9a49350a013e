"""Time and memory at the usual size and at ten times that. Exits 1 if either grows faster than the job."""

import argparse
import asyncio
import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import AsyncExitStack, contextmanager
from operator import sub
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import processes
from handrail import Toolbox

MOST_GROWTH = 15
"""Ten for the job, and half as much again for noise and for the processor's caches."""
NOISE_SECONDS = 0.02
NOISE_MEGABYTES = 4
FLAT_MEGABYTES = 16
IDLE_MEGABYTES = 75
LINE = "    line {:09} of a rather big file\n"
IN_TURN = "for n in $(seq $size); do (echo > $n); done"
AT_ONCE = (
    "for n in $(seq $size); do sleep 600 > $n & done; until [ -e $n ]; do :; done; kill -9 $(jobs -p); wait"
)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


class Costs(NamedTuple):
    own: Cost
    listener: Cost


Case = Callable[[Path, int], Awaitable[Costs]]


@contextmanager
def measured() -> Iterator[list[Costs]]:
    """The processor time that the block takes, and how far it makes memory rise. The session outlasts it."""
    costs: list[Costs] = []
    listeners = of_listeners("VmRSS")
    processes.reset_peak_memory()
    before, started = processes.megabytes("VmRSS"), time.process_time()
    yield costs
    own = Cost(time.process_time() - started, processes.megabytes("VmHWM") - before)
    costs.append(Costs(own, Cost(*map(sub, of_listeners("VmHWM"), listeners))))


def of_listeners(memory: str) -> Cost:
    pids = processes.listeners()
    return Cost(
        sum(map(processes.processor_seconds, pids)), sum(processes.megabytes(memory, n) for n in pids)
    )


async def call(box: Toolbox, tool: str, **arguments: Any) -> None:
    result = await box.call(tool, arguments)
    if not result.ok or result.data.get("exit_code"):
        raise RuntimeError(f"{tool} did not work: {result.text:.300}")


def session(workspace: Path, **options: Any) -> Toolbox:
    return Toolbox(workspace, mode="accept_edits", **options)


def make_files(workspace: Path, files: int) -> None:
    for number in range(files):
        (folder := workspace / f"part{number // 100}").mkdir(exist_ok=True)
        (folder / f"{number}.txt").write_text(f"word {number}\n" * 20)


def make_file(workspace: Path, lines: int) -> None:
    with (workspace / "big.txt").open("w") as file:
        file.writelines(map(LINE.format, range(lines)))


async def files(workspace: Path, size: int) -> Costs:
    make_files(workspace, size)
    async with AsyncExitStack() as opened:
        with measured() as cost:
            box = await opened.enter_async_context(session(workspace))
            await call(box, "bash", command="touch first")
            await call(box, "grep", pattern="word 77$")
            await call(box, "glob", pattern="**/77.txt")
    return cost[0]


def one_step(command: str, *, has_files: bool = True) -> Case:
    """The command finds the size in `$size`."""

    async def case(workspace: Path, size: int) -> Costs:
        make_files(workspace, size * has_files)
        async with session(workspace) as box:
            await call(box, "bash", command="touch first")
            with measured() as cost:
                await call(box, "bash", command=f"size={size}; {command}", timeout=600)
                await call(box, "undo")
        return cost[0]

    return case


async def secrets(workspace: Path, size: int) -> Costs:
    """Ten to a file. Each output holds them all, as they were copied to a file that is not hidden."""
    values = [f"sk_live_{os.urandom(12).hex()}" for _ in range(size)]
    for start in range(0, size, 10):
        (folder := workspace / f"app{start}").mkdir()
        (folder / ".env").write_text("".join(f"KEY_{n}={values[n]}\n" for n in range(start, start + 10)))
    (workspace / "notes.txt").write_text("\n".join(values))
    async with AsyncExitStack() as opened:
        with measured() as cost:
            box = await opened.enter_async_context(session(workspace))
            for number in range(20):
                await call(box, "bash", command=f"sh -c 'cat app*/.e* notes.txt'; touch {number}")
                with (workspace / "app0/.env").open("a") as file:
                    file.write(f"NEW_KEY_{number}=sk_live_{os.urandom(12).hex()}\n")
    return cost[0]


async def steps(workspace: Path, size: int) -> Costs:
    """A later session on a long history."""
    async with session(workspace) as box:
        for number in range(size):
            await call(box, "bash", command=f"echo {number} > {number}.txt; echo {number} > last")
    async with AsyncExitStack() as opened:
        with measured() as cost:
            box = await opened.enter_async_context(session(workspace))
            await call(box, "bash", command="touch later")
            await call(box, "history")
            if not (undone := await box.undo(back_to=0)).ok:
                raise RuntimeError(f"undo did not work: {undone.text:.300}")
    return cost[0]


async def rules(workspace: Path, size: int) -> Costs:
    make_files(workspace, 1000)
    kinds = ("read(secret{}/**)", "write(*.kind{})", "bash(tool{} push *)", "net(host{}.example)")
    denied = [kinds[n % 4].format(n) for n in range(size)]
    async with AsyncExitStack() as opened:
        with measured() as cost:
            box = await opened.enter_async_context(session(workspace, deny=denied))
            await call(box, "grep", pattern="word")
            for number in range(100):
                await call(box, "read", path=f"part0/{number}.txt")
                await call(box, "bash", command=f"cp part0/{number}.txt copy{number}")
    return cost[0]


async def calls(workspace: Path, size: int) -> Costs:
    async with session(workspace) as box:
        with measured() as cost:
            for number in range(size // 4):
                await call(box, "write", path=f"{number % 100}.txt", content=f"{number}\n")
                await call(box, "read", path=f"{number % 100}.txt")
                await call(box, "bash", command=f"echo {number} > last")
                await call(box, "undo")
    return cost[0]


def on_a_file(tool: str, arguments: Callable[[str], dict[str, str]]) -> Case:
    async def case(workspace: Path, megabytes: int) -> Costs:
        lines = megabytes * 1_000_000 // len(LINE.format(0))
        make_file(workspace, lines)
        async with session(workspace) as box:
            await call(box, "bash", command="touch first")
            await call(box, "read", path="big.txt", limit=1)
            with measured() as cost:
                await call(box, tool, **arguments(LINE.format(lines // 2).strip()))
        return cost[0]

    return case


def edit(indent: str) -> Case:
    return on_a_file(
        "edit", lambda line: {"path": "big.txt", "old_string": indent + line, "new_string": indent + "new"}
    )


def patch(indent: str) -> Case:
    envelope = "*** Begin Patch\n*** Update File: big.txt\n@@\n-{0}{1}\n+{0}new\n*** End Patch"
    return on_a_file("apply_patch", lambda line: {"patch": envelope.format(indent, line)})


async def command(workspace: Path, kilobytes: int) -> Costs:
    async with session(workspace) as box:
        await call(box, "bash", command="true")
        with measured() as cost:
            await call(box, "bash", command=f"echo {'word' * 47} | cat\n" * kilobytes * 5)
    return cost[0]


async def output(workspace: Path, megabytes: int) -> Costs:
    async with session(workspace) as box:
        await call(box, "bash", command="true")
        with measured() as cost:
            await call(box, "bash", command=f"yes a line of output | head -c {megabytes}000000")
    return cost[0]


async def paging(workspace: Path, megabytes: int) -> Costs:
    block = LINE.format(0).encode() * 25_000
    with (workspace / "big.txt").open("wb") as file:
        file.writelines([block] * megabytes)
    # The history's copy of the file would be made in the same process, and is not what is measured.
    async with session(workspace, settings={"history": {"enabled": False}}) as box:
        with measured() as cost:
            for offset in (1, megabytes * 12_500, megabytes * 25_000 - 10):
                await call(box, "read", path="big.txt", offset=offset)
    return cost[0]


async def idle(workspace: Path, size: int) -> Costs:
    """Resident memory. The supervisor maps the same interpreter as this process, which counts once."""
    make_files(workspace, size)
    async with session(workspace) as box:
        await call(box, "bash", command="touch first")
        await call(box, "bash", command="cat first")
        started = time.process_time()
        await asyncio.sleep(1)
        supervisor = sum(map(processes.own_megabytes, processes.descendants()))
        own = Cost(time.process_time() - started, processes.megabytes("VmRSS") + supervisor)
        return Costs(own, Cost(0, 0))


LINEAR: dict[str, tuple[Case, int]] = {
    "files: open, change, search": (files, 5000),
    "files: change all, undo": (one_step("for file in part*/*; do echo more >> $file; done"), 2000),
    "files: remove all, undo": (one_step("rm -r part*"), 2000),
    "files: copy all, undo": (one_step("mkdir new; cp -r part* new"), 2000),
    "processes: in turn": (one_step(IN_TURN, has_files=False), 500),
    "processes: at once": (one_step(AT_ONCE, has_files=False), 200),
    "secrets": (secrets, 100),
    "steps: open, list, undo all": (steps, 500),
    "rules": (rules, 100),
    "calls": (calls, 1000),
    "MB: edit": (edit("    "), 6),
    "MB: tolerant edit": (edit("\t"), 6),
    "MB: patch": (patch("    "), 6),
    "MB: tolerant patch": (patch("\t"), 6),
    "kB: command": (command, 90),
}
FLAT: dict[str, tuple[Case, int]] = {"MB: output": (output, 20), "MB: paging": (paging, 200)}
CASES = LINEAR | FLAT | {"files: idle": (idle, 5000)}


def run_case(name: str, size: int) -> Costs:
    # Not in /tmp, which the sandbox replaces.
    with tempfile.TemporaryDirectory(prefix="handrail-growth-", dir="/var/tmp") as scratch:
        os.environ.update(XDG_CONFIG_HOME=f"{scratch}/config", XDG_STATE_HOME=f"{scratch}/state")
        os.mkdir(workspace := Path(scratch, "ws"))
        return asyncio.run(CASES[name][0](workspace, size))


def in_a_fresh_process(name: str, size: int) -> Costs:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_case, name, size).result()


def holds(name: str, small: Cost, large: Cost) -> bool:
    if name not in LINEAR | FLAT:
        return max(small.megabytes, large.megabytes) < IDLE_MEGABYTES
    most = FLAT_MEGABYTES if name in FLAT else MOST_GROWTH * max(small.megabytes, NOISE_MEGABYTES)
    return large.megabytes < most and large.seconds < MOST_GROWTH * max(small.seconds, NOISE_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.growth", description=__doc__)
    parser.add_argument("word", nargs="?", default="", help="run only the cases with this in their name")
    word = parser.parse_args().word
    if not (names := [name for name in CASES if word in name]):
        parser.error(f"no case has {word!r} in its name. They are: {'; '.join(CASES)}")
    failed: set[str] = set()
    print(f"{'':40}{'at this size':>20}{'at ten times':>21}")
    for name in names:
        size = CASES[name][1]
        costs = [in_a_fresh_process(name, size * times) for times in (1, 10)]
        for label, pair in zip(
            (f"{size:6,} {name}", f"{'':9}its listener"), zip(*costs, strict=True), strict=True
        ):
            figures = " ".join(f"{cost.seconds:9.3f} s {cost.megabytes:5.0f} MB" for cost in pair)
            failed |= set() if holds(name, *pair) else {name}
            if any(cost.seconds for cost in pair):
                print(f"{label:40}{figures}{'  TOO MUCH' * (not holds(name, *pair))}", flush=True)
    print(f"\n{len(names) - len(failed)} of {len(names)} cases are within their bounds.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
