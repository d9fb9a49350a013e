"""What each backend leaves unenforced on this machine, and how to mend it."""

import os

from handrail.core.ports.sandbox import SandboxSpec

_OLD_MASKS = "A job that is already running keeps the masks that it started with."
_ROOT_UNCAPPED = "The number of processes is not capped for root. Run Handrail as an ordinary user."

OF_SEATBELT = (
    "This backend has not been run on a Mac. `handrail doctor` shows what holds on yours.",
    _OLD_MASKS,
    "Commands cannot connect to their own servers unless a rule such as net(localhost:3000) opens the port.",
    "There is no private /tmp: only programs that heed TMPDIR can make temporary files.",
    "Commands can see other processes' shared memory and your terminals, and can signal their spawner.",
    "The system's certificate checker, trustd, fetches addresses that a certificate names, past the proxy. "
    "A command that is not read-only can send data out that way.",
    "A process that leaves its process group is not ended with its command.",
    "Processes and memory are not capped.",
)


def _those(*gaps: tuple[object, str]) -> tuple[str, ...]:
    return tuple(sentence for applies, sentence in gaps if applies)


def of_native(spec: SandboxSpec, abi: int, caps_root: bool) -> tuple[str, ...]:
    return _those(
        (
            abi < 9,
            "The host's Unix sockets in readable folders are masked as they are found, so a new one can be "
            "reached for a while, and read-only commands reach the workspace's. Linux 7.1 mends both.",
        ),
        (abi < 6, "A command can signal other profiles, and may end the sandbox. Linux 6.12 prevents it."),
        (spec.max_processes and os.geteuid() == 0 and not caps_root, _ROOT_UNCAPPED),
    )


def of_bubblewrap(spec: SandboxSpec, abi: int) -> tuple[str, ...]:
    return of_native(spec, abi, caps_root=False) + _those(
        (True, f"{_OLD_MASKS} The native backend changes them in place."),
        (
            True,
            "bwrap mounts by name, so a job that swaps a link in at that instant can misplace a new mask.",
        ),
        (
            os.geteuid() == 0,
            "Root's commands can change the mode of /dev/null. Run Handrail as an ordinary user.",
        ),
    )


def of_landlock(spec: SandboxSpec, abi: int, has_listener: bool) -> tuple[str, ...]:
    return _those(
        (
            not has_listener,
            "Hidden files in writable folders can be read, protected ones can be changed until they are "
            "restored after the command, and so can the modes of all your files. That is because "
            "kernel.yama.ptrace_scope is over 1, or another supervisor listens to seccomp.",
        ),
        (
            True,
            "Commands can see which files exist anywhere, change their times, and run a hidden program.",
        ),
        (
            has_listener,
            "A job that started while the workspace had no hidden file can read one that appears.",
        ),
        (
            has_listener,
            "Commands cannot use openat2, make a Landlock sandbox of their own, or work below a folder that "
            "they may not enter. A program that they may run but not read cannot change files, nor read any "
            "while the workspace has a hidden one.",
        ),
        (True, "The process list, /dev/shm, System V IPC and your terminals are shared with the host."),
        (True, "There is no private /tmp: only programs that heed TMPDIR can make temporary files."),
        (abi >= 4, "Programs outside can connect to a command's server. UDP does not work."),
        (
            abi >= 4 and not has_listener,
            "TCP is limited by port and not by address, so the proxy's port and those that rules open are "
            "open on every host, and commands reach their own servers only by a rule.",
        ),
        (abi < 4, "TCP cannot be limited, so there is no network at all, nor a proxy. Linux 6.7 mends that."),
        (
            abi < 9 and not spec.sockets,
            "Unix sockets cannot be told apart, so commands can open none. Linux 7.1 mends that.",
        ),
        (
            abi < 9 and spec.sockets,
            "A rule opens one Unix socket, and with it all of the host's. Remove it, or use Linux 7.1.",
        ),
        (abi < 6, "Commands can signal your other processes. Linux 6.12 prevents it."),
        (abi < 3, "Commands can empty files that they may only read. Linux 6.2 prevents it."),
        (abi < 2, "Files cannot be renamed or linked from one folder to another. Linux 5.19 mends that."),
        (spec.max_processes and os.geteuid() == 0, _ROOT_UNCAPPED),
    )
