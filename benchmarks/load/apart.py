"""The store is on another disk, so that no file can be kept by a hard link. It runs under `unshare`."""

import os

from benchmarks.load.crashes import crash_often
from benchmarks.load.disk import small_disk
from benchmarks.load.leftovers import temporary_files
from benchmarks.load.trial import ENV_FILE, PRY, Trial, snapshot
from benchmarks.load.valuables import SIZES, Valuables
from handrail import Toolbox


async def run(trial: Trial) -> None:
    with small_disk(trial.folder("other"), "size=1g") as disk:
        os.environ["XDG_STATE_HOME"] = str(trial.folder("other/state"))
        for _ in range(trial.size(10, 1)):
            await there_and_back(trial)
        await crash_often(trial, trial.size(20, 1))
        trial.broken += [f"Left over: {what}" for what in temporary_files(disk)]


async def there_and_back(trial: Trial) -> None:
    workspace = trial.folder(trial.unique("ws"), ENV_FILE)
    one_by_one, by_command, by_tool = (Valuables(trial, workspace, 10, (*SIZES, 5_000_000)) for _ in range(3))
    original = snapshot(workspace)
    async with Toolbox(workspace, mode="accept_edits") as box:
        await trial.succeed(box, "bash", {"command": f"{one_by_one.destroy}; {PRY}"})
        await trial.succeed(box, "bash", {"command": f"mv {by_command.name} moved && rm -r moved"})
        await trial.succeed(box, "delete", {"path": by_tool.name})
        destroyed = snapshot(workspace)
        await trial.undo_everything(box, original)
        await box.redo()
        trial.require(snapshot(workspace) == destroyed, "Redo did not give what the calls had left.")
    async with Toolbox(workspace, mode="accept_edits") as box:
        await trial.undo_everything(box, original)
