"""The process that owns a session is killed, in the midst of patches, commands and undos."""

import asyncio
import time
from pathlib import Path

from benchmarks import processes
from benchmarks.load.leftovers import PATIENCE
from benchmarks.load.remote import Remote, remote
from benchmarks.load.trial import Trial
from handrail import Toolbox

FILES = [f"part{number % 5}/file{number}.txt" for number in range(30)]


async def run(trial: Trial) -> None:
    workspace = trial.folder("ws", dict.fromkeys(FILES, "0\n"))
    kills, version = trial.size(40, 3), 0
    for _ in range(kills):
        async with remote(trial, workspace) as box:
            await box.call("bash", {"command": "setsid sleep 600 & sleep 600", "background": True})
            killing = asyncio.get_running_loop().call_later(trial.random.uniform(0, 0.3), box.process.kill)
            possible = await work_until_killed(trial, box, version)
            killing.cancel()
        await require_no_process(trial)
        async with Toolbox(workspace, mode="accept_edits") as next_session:
            versions = versions_in(workspace)
            trial.require(len(versions) == 1, f"A change is half made: the files hold {versions}.")
            trial.require(versions <= possible, f"The files hold {versions}, and should hold {possible}.")
            await trial.succeed(next_session, "bash", {"command": "touch alive"})
        version = max(versions)
    trial.notes.append(f"{kills} owners killed")


async def work_until_killed(trial: Trial, box: Remote, version: int) -> set[int]:
    """Gives the versions that the files may have: the last one reported, and the one under way."""
    while True:
        steps = [("apply_patch", {"patch": patch(version)}, version + 1)]
        if trial.random.random() < 0.3:
            steps.append(("undo", {}, version))
        if trial.random.random() < 0.3:
            steps.append(("bash", {"command": "seq 1000 | split -l 100 - piece"}, steps[-1][2]))
        for tool, arguments, coming in steps:
            result = await box.call(tool, arguments)
            if result is None:
                return {version, coming}
            trial.require(result.ok, f"{tool} failed before the kill: {result.text}")
            version = coming


def patch(version: int) -> str:
    updates = "".join(f"*** Update File: {name}\n@@\n-{version}\n+{version + 1}\n" for name in FILES)
    return f"*** Begin Patch\n{updates}*** End Patch"


def versions_in(workspace: Path) -> set[int]:
    return {int((workspace / name).read_text()) for name in FILES}


async def require_no_process(trial: Trial) -> None:
    deadline = time.monotonic() + PATIENCE
    while processes.descendants() and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    for pid in processes.descendants():
        trial.broken.append(f"Outlived its owner: {processes.command_line(pid)}")
        processes.kill(pid)
