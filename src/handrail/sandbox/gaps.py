"""What a backend leaves unenforced on this machine, and how to mend it."""

from __future__ import annotations

import os

from handrail.core.ports.sandbox import SandboxSpec


def of_namespaces(spec: SandboxSpec, abi: int, caps_root: bool) -> tuple[str, ...]:
    gaps = []
    if abi < 9:
        gaps.append(
            "Unix sockets of the host in readable folders are masked as they are found, so a new one can be "
            "reached for a while. Linux 7.1 with Landlock closes them all."
        )
    if abi < 6:
        gaps.append(
            "A command can end the spawner of another profile, and so the sandbox. "
            "Linux 6.12 with Landlock prevents it."
        )
    return (*gaps, *of_caps(spec, caps_root))


def of_caps(spec: SandboxSpec, caps_root: bool = False) -> tuple[str, ...]:
    if spec.max_processes and os.geteuid() == 0 and not caps_root:
        return ("The number of processes is not capped for root. Run Handrail as an ordinary user.",)
    return ()
