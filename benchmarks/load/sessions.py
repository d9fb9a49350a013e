"""Many sessions at once. Some share a workspace, from this process and from others, and edit one file."""

import asyncio
from pathlib import Path

from benchmarks.load.ledger import Ledger
from benchmarks.load.remote import remote
from benchmarks.load.trial import Trial, snapshot
from handrail import Toolbox


async def run(trial: Trial) -> None:
    alone, sharing, remotes = trial.size(35, 5), trial.size(11, 4), trial.size(4, 1)
    rounds = trial.size(30, 10)
    all_open = asyncio.Barrier(alone + sharing + remotes)
    shared = trial.folder("shared")
    # A command and a file tool of two sessions can race for one file, as two editors can.
    edited, appended = Ledger(trial, shared, "edited.log"), Ledger(trial, shared, "appended.log")
    original = snapshot(shared)

    async def work_alone(workspace: Path) -> None:
        ledger = Ledger(trial, workspace, "own.log")
        before = snapshot(workspace)
        async with Toolbox(workspace, mode="accept_edits") as box:
            await all_open.wait()
            for _ in range(rounds):
                await ledger.add(box, "edit", "apply_patch", "bash")
            trial.require(ledger.verify() == rounds, f"Not every edit in {workspace.name} was made.")
            await trial.undo_everything(box, before)

    async def share() -> None:
        async with Toolbox(shared, mode="accept_edits") as box:
            await all_open.wait()
            for _ in range(rounds):
                await edited.add(box, "edit", "apply_patch")
                await appended.add(box, "bash")

    async def share_from_afar() -> None:
        async with remote(trial, shared) as box:
            await box.call("ls", {})
            await all_open.wait()
            for ledger, way in [(edited, "apply_patch"), (appended, "bash")] * rounds:
                line, tool, arguments = ledger.addition(way)
                result = await box.call(tool, arguments)
                assert result, "`handrail call` died"
                ledger.note(line, tool, result)

    async with asyncio.TaskGroup() as group:
        for number in range(alone):
            group.create_task(work_alone(trial.folder(f"ws{number}")))
        for work in [share] * sharing + [share_from_afar] * remotes:
            group.create_task(work())
    attempts, landed = (sharing + remotes) * rounds, edited.verify()
    trial.require(appended.verify() == attempts, "Not every command in the shared workspace ran.")
    trial.notes.append(
        f"{all_open.parties} sessions, {sharing + remotes} on one workspace, "
        f"where {landed} of {attempts} edits landed and the others were refused as stale"
    )
    async with Toolbox(shared, mode="accept_edits") as box:
        await trial.undo_everything(box, original)
