"""Many clients of one service at once, on several workspaces. Half use `exec`, and half `mcp`."""

import asyncio
from pathlib import Path

from benchmarks import processes
from benchmarks.load.ledger import Ledger
from benchmarks.load.service import Exec, Mcp, service, service_pid
from benchmarks.load.trial import ENV_FILE, PRY, Trial, snapshot
from benchmarks.load.valuables import Valuables
from handrail import Toolbox


async def run(trial: Trial) -> None:
    count, rounds = trial.size(50, 8), trial.size(20, 3)
    workspaces = [trial.folder(f"ws{number}", ENV_FILE) for number in range(trial.size(5, 2))]
    ledgers = {workspace: Ledger(trial, workspace, "shared.log") for workspace in workspaces}
    places = [workspaces[number // 2 % len(workspaces)] for number in range(count)]
    valuables = [Valuables(trial, workspace, 5) for workspace in places]
    originals = {workspace: snapshot(workspace) for workspace in workspaces}
    all_there = asyncio.Barrier(count + 1)

    async def work(client: Exec, workspace: Path, own: Valuables) -> None:
        await require_own_result(trial, client, ledgers[workspace], own.destroy)
        await all_there.wait()
        for _ in range(rounds):
            await require_own_result(trial, client, ledgers[workspace], "true")
        await client.close()
        trial.require(own.destroyed() == own.count, f"The command on {own.name} did not do its work.")

    async with service(trial), asyncio.TaskGroup() as group:
        for number, (workspace, own) in enumerate(zip(places, valuables, strict=True)):
            group.create_task(work((Exec, Mcp)[number % 2](trial, workspace), workspace, own))
        await all_there.wait()
        services, inside = processes.having("handrail.cli.service"), processes.descendants(service_pid())
        # A child has its parent's command line until it runs its program.
        trial.require(len(set(services) - set(inside)) == 1, f"{len(services)} services were started.")
        apart = set(processes.listeners()) - set(processes.listeners(service_pid())) - set(inside)
        trial.require(not apart, f"{len(apart)} clients had a sandbox outside the service.")
    for workspace, original in originals.items():
        ledgers[workspace].verify()
        async with Toolbox(workspace, mode="accept_edits") as box:
            await trial.undo_everything(box, original)
    trial.notes.append(f"{count} clients on {len(workspaces)} workspaces")


async def require_own_result(trial: Trial, client: Exec, ledger: Ledger, first: str) -> None:
    line, tool, arguments = ledger.addition("bash")
    result = await client.run(f"{first}; {PRY}; echo from {line}; {arguments['command']}")
    assert result, "A client died."
    ledger.note(line, tool, result)
    echoed = [each for each in result.text.splitlines() if each.startswith("from ")]
    trial.require(echoed == [f"from {line}"], f"The call of {line} got {result!r:.500}")
    trial.require("API_TOKEN=" in result.text, f"The call of {line} got no stand-in for .env.")
