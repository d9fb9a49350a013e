"""The workspace is deleted, or moved away, under a session that is busy. Later it is made again."""

import asyncio
import shutil
from pathlib import Path

from benchmarks.load.mixed import any_call
from benchmarks.load.trial import Trial, snapshot
from handrail import Toolbox

FILES = {f"src/m{number}.txt": "value = 1\n" for number in range(20)} | {".env": "TOKEN=masked-value\n"}


async def run(trial: Trial) -> None:
    rounds = trial.size(40, 4)
    for number in range(rounds):
        workspace = trial.folder(f"ws{number}", FILES)
        async with Toolbox(workspace, mode="accept_edits") as box:
            busy = asyncio.gather(*(trial.call(box, *any_call(trial)) for _ in range(20)))
            await asyncio.sleep(trial.random.uniform(0, 0.1))
            moved = workspace.with_suffix(".moved")
            await (asyncio.to_thread(workspace.rename, moved) if number % 2 else remove(workspace))
            await busy
            before = snapshot(moved)
            await asyncio.gather(*(trial.call(box, *any_call(trial)) for _ in range(20)))
            await require_refusals(trial, box)
            trial.require(not workspace.exists(), "A call made the workspace again.")
            trial.require(snapshot(moved) == before, "A call changed the folder that was moved away.")
            if number % 4 < 2:
                await require_recovery(trial, box, trial.folder(workspace.name, FILES))
    trial.notes.append(f"{rounds} workspaces deleted or moved away")


async def remove(workspace: Path) -> None:
    while workspace.exists():
        await asyncio.to_thread(shutil.rmtree, workspace, ignore_errors=True)


async def require_refusals(trial: Trial, box: Toolbox) -> None:
    calls = {"bash": {"command": "touch new"}, "write": {"path": "new", "content": ""}, "ls": {}}
    for tool, arguments in calls.items():
        result = await trial.call(box, tool, arguments)
        explained = not result.ok and ("workspace" in result.text or str(box.workspace) in result.text)
        trial.require(explained, f"{tool} does not say that the workspace is gone: {result!r}")


async def require_recovery(trial: Trial, box: Toolbox, workspace: Path) -> None:
    before = snapshot(workspace)
    result = await trial.succeed(box, "bash", {"command": "sh -c 'cat .e*'; rm src/m1.txt"})
    trial.require("masked-value" not in result.text, "A hidden file of the new workspace has no mask.")
    trial.require(not (workspace / "src/m1.txt").exists(), "The command did not run in the new workspace.")
    undone = await box.undo()
    trial.require(snapshot(workspace) == before, f"Undo failed in the new workspace: {undone.text}")
