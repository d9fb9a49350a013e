"""What must be read-only in a sandbox's own /proc. The rest stays writable, since debuggers need that."""

import os


def machine_wide_paths() -> list[str]:
    """The parts that belong to the whole machine. Root could write or chmod these with no capability."""
    if os.geteuid() != 0:
        return ["/proc/sys"]
    with os.scandir("/proc") as entries:
        return [entry.path for entry in entries if not entry.name.isdigit() and not entry.is_symlink()]
