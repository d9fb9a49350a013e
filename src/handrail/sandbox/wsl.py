"""Under WSL, Windows programs run outside any Linux sandbox, and PATH leads onto the Windows drives."""

import os
from dataclasses import replace

from handrail.core.paths import is_within, within_any
from handrail.core.ports.sandbox import SandboxSpec

INTEROP = ("/init", "/run/WSL", "/mnt/wslg")
"""What starts a Windows program, the sockets that it asks through, and the desktop's."""


def is_wsl() -> bool:
    return "microsoft" in os.uname().release.lower()


def windows_drives() -> list[str]:
    if not is_wsl():
        return []
    with open("/proc/self/mounts", errors="surrogateescape") as table:
        return drives_in(table.read())


def drives_in(mount_table: str) -> list[str]:
    rows = [line.split(" ") for line in mount_table.splitlines()]
    return [
        point.replace("\\040", " ")
        for source, point, kind, options, *_ in rows
        if kind == "drvfs" or "aname=drvfs" in options or (kind == "virtiofs" and source.startswith("drvfs"))
    ]


def without_windows(spec: SandboxSpec, drives: list[str], search_path: str) -> SandboxSpec:
    """Hide the interop, and leave out the folders on drives that only PATH led to."""
    on_path = search_path.split(os.pathsep)

    def is_windows_toolchain(folder: str) -> bool:
        return within_any(folder, drives) and any(is_within(at, folder) for at in on_path)

    return replace(
        spec,
        readable=tuple(folder for folder in spec.readable if not is_windows_toolchain(folder)),
        own=(*spec.own, *filter(os.path.exists, INTEROP)),
    )
