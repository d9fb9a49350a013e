"""The disk fills up: the workspace's, the state's, or the one of both. It runs under `unshare --mount`."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks.load.ledger import Ledger
from benchmarks.load.leftovers import temporary_files
from benchmarks.load.trial import Trial, snapshot
from handrail import HandrailError, Toolbox

PAGE = 4096


async def run(trial: Trial) -> None:
    rounds = trial.size(40, 4)
    for workspace_on, state_on in [("small", "large"), ("large", "small"), ("small", "small")]:
        layout = trial.unique("layout")
        with small_disk(trial.folder(f"{layout}/small")) as disk:
            os.environ["XDG_STATE_HOME"] = str(trial.folder(f"{layout}/{state_on}/state"))
            await work(trial, trial.folder(f"{layout}/{workspace_on}/ws"), disk, rounds)
            trial.broken += [f"Left over: {what}" for what in temporary_files(disk)]
    trial.notes.append(f"the disk was filled {3 * 2 * rounds} times, under a session and before one")


async def work(trial: Trial, workspace: Path, disk: Path, rounds: int) -> None:
    ledger = Ledger(trial, workspace, "one.log")
    async with Toolbox(workspace, mode="accept_edits") as box:
        for _ in range(rounds):
            with filled(trial, disk):
                for _ in range(3):
                    await ledger.add(box, "edit", "apply_patch", "bash")
                    await change_all_or_nothing(trial, box)
                await trial.call(box, "bash", {"command": "seq 100000"})
            await require_recovery(trial, box)
    for _ in range(rounds):
        with filled(trial, disk), suppress(HandrailError):
            async with Toolbox(workspace, mode="accept_edits") as box:
                await ledger.add(box, "edit", "bash")
    async with Toolbox(workspace, mode="accept_edits") as box:
        await require_recovery(trial, box)
    ledger.verify()


async def change_all_or_nothing(trial: Trial, box: Toolbox) -> None:
    folder = trial.unique("made")
    lines = f"+{folder * 10}\n" * trial.random.choice([1, 100, 4000])
    patch = "".join(f"*** Add File: {folder}/{name}\n{lines}" for name in "abc")
    for tool, arguments in [
        ("apply_patch", {"patch": f"*** Begin Patch\n{patch}*** End Patch"}),
        ("undo", {}),
    ]:
        before = snapshot(box.workspace)
        result = await trial.call(box, tool, arguments)
        changed = snapshot(box.workspace) != before
        trial.require(changed == result.ok, f"The tree {'changed' if changed else 'stayed'}: {result!r}")
        if not result.ok:
            return


async def require_recovery(trial: Trial, box: Toolbox) -> None:
    """With room again, a command runs and can be undone."""
    before = snapshot(box.workspace)
    await trial.succeed(box, "bash", {"command": "seq 1000 > again; echo more >> one.log"})
    await trial.succeed(box, "undo", {})
    trial.require(snapshot(box.workspace) == before, "Undo did not restore the tree once there was room.")


@contextmanager
def small_disk(place: Path, room: str = "size=32m,nr_inodes=2000") -> Iterator[Path]:
    subprocess.run(["mount", "-t", "tmpfs", "-o", room, "small", place], check=True)
    try:
        yield place
    finally:
        subprocess.run(["umount", place], check=True)


@contextmanager
def filled(trial: Trial, disk: Path, pages: Sequence[int] = (0, 0, 1, 2, 5, 10, 30, 100)) -> Iterator[None]:
    """Leaves none or a little of the space, or of the inodes, so that the fault strikes at any point."""
    room = os.statvfs(disk)
    spare = trial.random.choice(pages)
    by_inodes = trial.random.random() < 0.25
    ballast = [disk / f"ballast{number}" for number in range(room.f_favail - spare % 10 if by_inodes else 1)]
    # The session may take some of the room meanwhile, and then the disk is full sooner.
    with suppress(OSError):
        for path in ballast:
            path.write_bytes(b"" if by_inodes else bytes(max(0, room.f_bavail - spare) * PAGE))
    try:
        yield
    finally:
        for path in ballast:
            path.unlink(missing_ok=True)
