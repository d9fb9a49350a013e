"""The processes that this one has started, as /proc shows them."""

import ctypes
import os
import signal
import time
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


def having(marker: str, root: int | None = None) -> list[int]:
    """The descendants with this in their command line."""
    return [pid for pid in descendants(root) if marker in command_line(pid)]


def listeners(root: int | None = None) -> list[int]:
    """A supervisor's processes share one command line. A listener has threads, and a more confined child."""
    found = set()
    for pid in having("supervisor", root):
        parent = figure("PPid", pid)
        is_confined = figure("Seccomp_filters", pid) > figure("Seccomp_filters", parent)
        if is_confined and figure("Threads", parent) > 1 and "supervisor" in command_line(parent):
            found.add(parent)
    return sorted(found)


def kill(pid: int) -> None:
    """Only ever a descendant. The descriptor keeps the id from passing to a stranger meanwhile."""
    with suppress(ProcessLookupError):
        process = os.pidfd_open(pid)
        try:
            if pid in descendants():
                signal.pidfd_send_signal(process, signal.SIGKILL)
        finally:
            os.close(process)


def figure(field: str, pid: int, file: str = "status") -> int:
    """Of /proc/PID/status. It is 0 for a process that has gone."""
    for line in _read(pid, file).splitlines():
        if line.startswith(f"{field}:"):
            return int(line.split()[1])
    return 0


def megabytes(field: str, pid: int | None = None, file: str = "status") -> float:
    """Such as `VmRSS`, or `VmHWM` for its peak."""
    return figure(field, pid or os.getpid(), file) * 1024 / 1e6


def own_megabytes(pid: int) -> float:
    """Its anonymous memory. What it shares with its forks is divided among them."""
    return megabytes("Pss_Anon", pid, "smaps_rollup")


def processor_seconds(pid: int) -> float:
    """Of all its threads, and without its children's."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise OSError(error, os.strerror(error))
    return time.clock_gettime(clock.value)


def reset_peak_memory() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def _read(pid: int, name: str) -> str:
    try:
        return Path("/proc", str(pid), name).read_text(errors="replace")
    except OSError:
        return ""
