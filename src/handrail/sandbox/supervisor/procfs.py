"""Reads /proc. A process that has ended, like a system without /proc, gives nothing."""

import os


def machine_wide_paths() -> list[str]:
    """The parts of a sandbox's /proc that must be read-only. The rest is not, since debuggers write there.

    They belong to the whole machine, and root could write or chmod them with no capability.
    """
    if os.geteuid() != 0:
        return ["/proc/sys"]
    with os.scandir("/proc") as entries:
        return [entry.path for entry in entries if not entry.name.isdigit() and not entry.is_symlink()]


def processes() -> list[int]:
    return [int(name) for name in _listed("/proc") if name.isdigit()]


def parent_of(pid: int) -> int | None:
    fields = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return int(fields[1]) if fields else None


def descendants(root: int) -> list[int]:
    """The deepest come first, since those are surely in the commands' network namespace."""
    children: dict[int | None, list[int]] = {}
    for pid in processes():
        children.setdefault(parent_of(pid), []).append(pid)
    found = children.pop(root, [])
    for pid in found:
        found += children.pop(pid, [])
    return found[::-1]


def open_files(*pids: int) -> set[str]:
    """Named as the links in /proc/PID/fd name them."""
    files = set()
    for link in (f"/proc/{pid}/fd/{fd}" for pid in pids for fd in _listed(f"/proc/{pid}/fd")):
        try:
            files.add(os.readlink(link))
        except OSError:
            continue
    return files


def read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
