"""Changes on the machine that a kept sandbox, watcher or database would not notice by itself."""

import os
import re
from functools import lru_cache

from handrail.core.paths import is_within
from handrail.files.disk import entries, look
from handrail.files.state import state_folder

LEAST_FREE_BYTES = 1024 * 1024
LEAST_FREE_FILES = 20


def mount_table() -> bytes:
    """A sandbox keeps the mounts that there were when it started."""
    try:
        with open("/proc/self/mountinfo", "rb", buffering=0) as table:
            return table.readall()
    except OSError:
        return b""


def workspace_identity(path: str, mounts: bytes) -> object:
    """Differs once another folder is at the path, or something else is mounted inside it."""
    found = look(path)
    return found and (found.st_dev, found.st_ino, _mounts_within(path, mounts))


def stored_files(state: str) -> set[tuple[str, int]]:
    """With their inodes. A session would go on writing to one that a person has removed."""
    folders = (state_folder(), state, f"{state}/history")
    return {(entry.path, entry.inode()) for folder in folders for entry in entries(folder)}


def is_disk_full(folder: str) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    # A file system without a limit reports a total of 0.
    return disk.f_bavail * disk.f_frsize < min(LEAST_FREE_BYTES, disk.f_blocks * disk.f_frsize) or (
        disk.f_favail < min(LEAST_FREE_FILES, disk.f_files)
    )


@lru_cache(32)
def _mounts_within(folder: str, table: bytes) -> tuple[str, ...]:
    escaped = re.sub(r"[ \t\n\\]", lambda found: f"\\{ord(found[0]):03o}", folder)
    return tuple(
        line for line in os.fsdecode(table).split("\n")[:-1] if is_within(line.split(" ")[4], escaped)
    )
