"""The processes that this one has started, as /proc shows them."""

import ctypes
import os
import signal
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """From now on, a descendant stays one when its parent dies, so that none can be overlooked."""
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError(ctypes.get_errno(), "cannot become a subreaper")


def descendants(root: int | None = None) -> list[int]:
    """The live ones, parents first."""
    children: dict[int, list[int]] = {}
    dead = set()
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        if fields := _read(pid, "stat").rpartition(")")[2].split():
            children.setdefault(int(fields[1]), []).append(pid)
            if fields[0] in "ZX":
                dead.add(pid)
    found = [root or os.getpid()]
    for pid in found:
        found += children.get(pid, ())
    return [pid for pid in found[1:] if pid not in dead]


def command_line(pid: int) -> str:
    return _read(pid, "cmdline").replace("\0", " ").strip()


def kill(pid: int) -> None:
    """Only ever a descendant. The descriptor keeps the id from passing to a stranger meanwhile."""
    with suppress(ProcessLookupError):
        process = os.pidfd_open(pid)
        try:
            if pid in descendants():
                signal.pidfd_send_signal(process, signal.SIGKILL)
        finally:
            os.close(process)


def megabytes(field: str, pid: int | None = None, file: str = "status") -> float:
    """A figure of /proc/PID/status, such as `VmRSS`, or `VmHWM` for its peak."""
    for line in _read(pid or os.getpid(), file).splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1]) * 1024 / 1e6
    return 0


def own_megabytes(pid: int) -> float:
    """Its anonymous memory. What it shares with its forks is divided among them."""
    return megabytes("Pss_Anon", pid, "smaps_rollup")


def reset_peak_memory() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def _read(pid: int, name: str) -> str:
    try:
        return Path("/proc", str(pid), name).read_text(errors="replace")
    except OSError:
        return ""
