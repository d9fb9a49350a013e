"""One of the supervisor's processes is killed under running commands and jobs. The session must go on."""

from functools import partial

from benchmarks import processes
from benchmarks.load.killing import kill_during
from benchmarks.load.ledger import Ledger
from benchmarks.load.trial import Trial
from handrail import Toolbox


async def run(trial: Trial) -> None:
    workspace = trial.folder("ws", {".env": "TOKEN=masked-value\n"})
    ledger = Ledger(trial, workspace, "one.log")
    kills = trial.size(100, 8)
    async with Toolbox(workspace, mode="accept_edits") as box:
        for _ in range(kills):
            started = await trial.succeed(
                box, "bash", {"command": "sleep 600 & sleep 600", "background": True}
            )
            await kill_during(trial, "supervisor", partial(work, trial, box, ledger))
            await trial.succeed(box, "job_kill", {"job": started.data.get("job")})
            await trial.succeed(box, "grep", {"pattern": "start"})
            after = await trial.succeed(box, "bash", {"command": "touch alive; sh -c 'cat .e*' || true"})
            trial.require("masked-value" not in after.text, "A hidden file lost its mask.")
        jobs = processes.having("sleep 600")
        trial.require(not jobs, f"{len(jobs)} processes of ended jobs still run.")
    ledger.verify()
    trial.notes.append(f"{kills} processes of the supervisor killed")


async def work(trial: Trial, box: Toolbox, ledger: Ledger) -> None:
    await ledger.add(box, "edit", "bash")
    await trial.call(box, "bash", {"command": "sleep 0.01; cat one.log", "pty": trial.random.random() < 0.2})
    await trial.call(box, "grep", {"pattern": "start"})
