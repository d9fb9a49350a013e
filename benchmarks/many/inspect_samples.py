"""An Inspect evaluation in which each sample gets a file, runs a command and is scored on what that made."""

from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import match
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

from benchmarks.load.leftovers import Census
from benchmarks.many.crowd import SCRIPT, Crowd, arguments, finish


def evaluate(scratch: Path, count: int, at_once: int) -> tuple[Crowd, int]:
    crowd = Crowd(count, at_once)

    @solver
    def copying():
        async def solve(state, generate):
            await sandbox().exec(["bash", "-c", SCRIPT])
            await crowd.arrive()
            state.output.completion = await sandbox().read_file("made")
            return state

        return solve

    samples = [Sample("Copy it.", target=f"text {n}", files={"given": f"text {n}"}) for n in range(count)]
    task = inspect_ai.Task(samples, solver=copying(), scorer=match("exact"), sandbox="handrail")
    limits = {"max_samples": at_once, "max_sandboxes": at_once}
    [log] = inspect_ai.eval(task, "mockllm/model", display="none", log_dir=f"{scratch}/logs", **limits)
    return crowd, round(log.results.scores[0].metrics["accuracy"].value * count) if log.results else 0


if __name__ == "__main__":
    scratch, count, at_once = arguments()
    evaluate(scratch, 1, 1)  # Inspect loads the rest of itself, and opens its own logs.
    census = Census(scratch)
    crowd, passed = evaluate(scratch, count, at_once)
    finish(crowd.report("Inspect samples", passed) + census.leftovers())
