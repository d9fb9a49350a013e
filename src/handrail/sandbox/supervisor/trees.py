"""Finding all that a command started, also what has left its group, its session and its parent.

On Linux each command is marked with a number in RLIMIT_LOCKS, a limit that the kernel has long ignored. It
is inherited, setting it needs no fork, and the seccomp filter lets only the spawner change it.
"""

import os
import resource
import sys
import time

MARK_LIMIT = 10
SIGKILL = 9

if sys.platform == "linux":
    from . import kernel

    def adopt_orphans() -> None:
        kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
        # Not "python", which commands have their own reasons to look for and end.
        kernel.prctl(kernel.SET_NAME, b"handrail")

    def mark_children(mark: int, password: int) -> bool:
        """Mark what this process starts from now on. Fails inside another Handrail's sandbox."""
        try:
            kernel.call("prlimit64", 0, MARK_LIMIT, kernel.words(mark, (1 << 64) - 1), None, password)
        except OSError:
            return False
        return True

    def marked() -> dict[int, list[int]]:
        """The processes that bear each mark. Those that have ended count until they are reaped."""
        found: dict[int, list[int]] = {}
        for pid in _pids():
            try:
                found.setdefault(resource.prlimit(pid, MARK_LIMIT)[0], []).append(pid)
            except OSError:
                continue
        return found

    def kill_descendants() -> None:
        """Each round's orphans are this process's children in the next."""
        if os.getpid() == 1:
            signal_quietly(-1, SIGKILL)  # All of the PID namespace at one stroke, which no fork outruns.
        while reap()[1]:
            for pid in _pids():
                if _is_child(pid) and not signal_quietly(pid, SIGKILL):
                    return  # It has become another user's.
            time.sleep(0.001)

    def _pids() -> list[int]:
        own = os.getpid()
        return [pid for name in os.listdir("/proc") if name.isdigit() and (pid := int(name)) != own]

    def _is_child(pid: int) -> bool:
        try:
            os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return False
        return True

else:

    def adopt_orphans() -> None:
        """Only Linux can, so elsewhere a tree is its process group."""

    def mark_children(mark: int, password: int) -> bool:
        return False

    def marked() -> dict[int, list[int]]:
        return {}

    def kill_descendants() -> None:
        reap()


def reap() -> tuple[dict[int, int], bool]:
    """The wait status of each child that has ended, and whether any child remains."""
    ended: dict[int, int] = {}
    while True:
        try:
            pid, status = os.waitpid(-1, os.WNOHANG)
        except ChildProcessError:
            return ended, False
        if not pid:
            return ended, True
        ended[pid] = status


def signal_quietly(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True
