"""Process numbers that only the supervisor has, so that one filter can shield spawners yet to be started.

Once a PID namespace has given out number 300, it never again gives out a lower one unless asked for it.
"""

import errno

from . import kernel, mounts

RESERVED = 256
"""The supervisor's numbers are below this."""

_FIRST_REUSED, _SIGCHLD = 300, 17


def reserve() -> bool:
    """Call it as PID 1, before any other process starts. False if this kernel will not."""
    try:
        kernel.call("clone3", None, 0)
    except OSError as error:
        if error.errno != errno.EINVAL:
            return False
    try:
        _set("ns_last_pid", _FIRST_REUSED)
    except OSError:
        return False
    return True


def limit(most: int) -> None:
    """Cap the processes of root, whom RLIMIT_NPROC does not bind. Before Linux 6.14 this is the host's."""
    _set("pid_max", most + _FIRST_REUSED)


def fork_reserved() -> int:
    """Like `os.fork`, for a process with one thread."""
    for pid in range(2, RESERVED):
        wanted = pid.to_bytes(4, "little")
        request = kernel.words(0, 0, 0, 0, _SIGCHLD, 0, 0, 0, kernel.address_of(wanted), 1)
        try:
            return kernel.call("clone3", request, len(request))
        except FileExistsError:
            continue
    raise OSError(errno.EAGAIN, "too many commands with rights of their own are running")


def _set(name: str, value: int) -> None:
    mounts.set_read_only("/proc/sys", False)
    try:
        with open(f"/proc/sys/kernel/{name}", "wb", buffering=0) as setting:
            setting.write(b"%d" % value)
    finally:
        mounts.set_read_only("/proc/sys", True)
