"""The store's disk fills up while the listener saves what a command destroys. It runs under `unshare`."""

import os
from collections import Counter
from pathlib import Path

from benchmarks.load.disk import filled, small_disk
from benchmarks.load.leftovers import temporary_files
from benchmarks.load.trial import ENV_FILE, PRY, Trial, snapshot
from benchmarks.load.valuables import Valuables
from handrail import Toolbox

PAGES_LEFT = (10, 30, 60, 100, 150, 200, 300, 550, 650, 800)
"""Less than the files need. The listener copies a large file only if 512 stay free."""


async def run(trial: Trial) -> None:
    outcomes: Counter[str] = Counter()
    for workspace_on in ("large", "small"):
        for _ in range(trial.size(20, 1)):
            layout = trial.unique("layout")
            with small_disk(trial.folder(f"{layout}/small"), "size=48m,nr_inodes=2000") as disk:
                os.environ["XDG_STATE_HOME"] = str(trial.folder(f"{layout}/small/state"))
                workspace = trial.folder(f"{layout}/{workspace_on}/ws", ENV_FILE)
                outcomes.update([await destroy(trial, workspace, disk) for _ in range(3)])
                trial.broken += [f"Left over: {what}" for what in temporary_files(disk)]
    trial.require(outcomes["some"], "The disk never filled up in the middle of a command.")
    trial.notes.append(", ".join(f"{n} commands destroyed {what}" for what, n in outcomes.most_common()))


async def destroy(trial: Trial, workspace: Path, disk: Path) -> str:
    """Gives how many of the files went. The same session brings them back, or the next."""
    valuables, original = Valuables(trial, workspace, 40), snapshot(workspace)
    backend = trial.random.choice(["auto", "landlock"])
    async with Toolbox(workspace, mode="accept_edits", sandbox=backend) as box:
        await trial.succeed(box, "bash", {"command": f"{PRY}; touch first"})
        with filled(trial, disk, PAGES_LEFT):
            await trial.call(box, "bash", {"command": f"{valuables.destroy}; {PRY}"})
            gone = valuables.destroyed()
            if is_closed_first := trial.random.random() < 0.5:
                await box.close()
        if not is_closed_first:
            await trial.undo_everything(box, original)
    if is_closed_first:
        async with Toolbox(workspace, mode="accept_edits") as box:
            await trial.undo_everything(box, original)
    return "all" if gone == valuables.count else "some" if gone else "none"
