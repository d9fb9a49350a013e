"""Runs one scenario in this process, checks what must hold after any, and prints the findings as JSON."""

import asyncio
import json
import logging
import os
import sys
import threading
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks import processes
from benchmarks.load.leftovers import Census
from benchmarks.load.trial import Trial, snapshot


class Complaints(logging.Handler):
    """Handrail and asyncio log an error only for an exception that nothing was ready for."""

    def __init__(self, trial: Trial) -> None:
        super().__init__(logging.ERROR)
        self._trial = trial

    def emit(self, record: logging.LogRecord) -> None:
        self._trial.broken.append(f"Logged: {self.format(record)}")


def main(name: str, scratch: str, seed: str, short: str) -> None:
    trial = Trial(Path(scratch), int(seed), short == "True")
    os.environ["XDG_CONFIG_HOME"] = str(trial.folder("config"))
    os.environ["XDG_STATE_HOME"] = str(trial.folder("state"))
    os.environ["TMPDIR"] = str(trial.folder("tmp"))
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    processes.adopt_orphans()
    logging.getLogger().addHandler(Complaints(trial))
    threading.excepthook = lambda raised: trial.broken.append(f"A thread raised {raised.exc_value!r}.")
    sys.unraisablehook = lambda raised: trial.broken.append(f"A finalizer raised {raised.exc_value!r}.")

    scenario = import_module(f"benchmarks.load.{name}")
    outside, census = snapshot(trial.outside), Census(trial.scratch)
    try:
        asyncio.run(run(scenario.run, trial))
    except Exception:
        trial.broken.append(traceback.format_exc())
    trial.require(snapshot(trial.outside) == outside, "Something outside the workspace changed.")
    trial.broken += census.leftovers()
    print(json.dumps([[trial.tally(), *trial.notes], trial.broken]))


async def run(scenario, trial: Trial) -> None:
    await scenario(trial)
    await asyncio.sleep(0)
    for task in asyncio.all_tasks() - {asyncio.current_task()}:
        trial.broken.append(f"A task is left: {task}")


if __name__ == "__main__":
    main(*sys.argv[1:])
