"""What test_inspect.py evaluates: three samples that run the command in the first argument."""

import sys

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.solver import solver
from inspect_ai.util import sandbox


@solver
def running(command):
    async def solve(state, generate):
        await sandbox().exec(["bash", "-c", command])
        return state

    return solve


task = inspect_ai.Task([Sample("") for _ in range(3)], solver=running(sys.argv[1]), sandbox="handrail")
inspect_ai.eval(task, "mockllm/model", display="none", sandbox_cleanup="keep" not in sys.argv)
