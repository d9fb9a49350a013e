"""Reads what a command would inherit from another process."""

import os
import resource

from handrail.core.environment import ProcessLimits
from handrail.sandbox.supervisor.kernel import io_priority

RESOURCES = sorted({value for name, value in vars(resource).items() if name.startswith("RLIMIT_")})


def limits_of(process: int) -> ProcessLimits:
    with open(f"/proc/{process}/status", "rb") as status:
        umask = next(int(line.split()[1], 8) for line in status if line.startswith(b"Umask:"))
    return ProcessLimits(
        umask,
        tuple((number, *resource.prlimit(process, number)) for number in RESOURCES),
        os.getpriority(os.PRIO_PROCESS, process),
        io_priority(process),
        frozenset(os.sched_getaffinity(process)),
    )
