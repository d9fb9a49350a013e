"""Finds the files that a command moved in from where history does not reach.

They look new, but an undo that removed them would remove the only copy.
"""

import ctypes
import os
import struct
import sys
from collections.abc import Collection

from handrail.core.paths import join
from handrail.history.nodes import Deltas, storable

_statx = getattr(ctypes.CDLL(None), "statx", None)
_HERE, _NO_FOLLOW, _BIRTH = -100, 0x100, 0x800
_ANSWER = struct.Struct("=I76xqI164x")
"""Of statx(2)'s answer: which fields are filled, and the time of birth."""


def without_arrivals(
    workspace: str, deltas: Deltas, since_ns: int, covered_inodes: Collection[int]
) -> tuple[Deltas, list[str]]:
    """The changes that can be undone, and the files that must stay, as must the folders made for them."""
    arrivals = [
        key
        for key, (before, after) in deltas.items()
        if not before and after and not after.is_folder and not after.shared_inode
        if _has_arrived(join(workspace, key), since_ns, covered_inodes)
    ]
    staying = set()
    for key in arrivals:
        while key in deltas and key not in staying and not deltas[key].before:
            staying.add(key)
            key = key.rpartition("/")[0]
    return {key: delta for key, delta in deltas.items() if key not in staying}, arrivals


def _has_arrived(path: str, since_ns: int, covered_inodes: Collection[int]) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    return storable(status.st_ino) not in covered_inodes and 0 < _born_ns(path, status) < since_ns


def _born_ns(path: str, status: os.stat_result) -> int:
    """0 where the file system does not say."""
    if sys.platform != "linux":
        return int(getattr(status, "st_birthtime", 0) * 1e9)
    answer = ctypes.create_string_buffer(_ANSWER.size)
    if not _statx or _statx(_HERE, os.fsencode(path), _NO_FOLLOW, _BIRTH, answer):
        return 0
    filled, seconds, nanoseconds = _ANSWER.unpack(answer)
    return int(seconds * 10**9 + nanoseconds) if filled & _BIRTH else 0
