"""Tells a file or folder from another that later has its path, or its inode."""

import ctypes
import fcntl
import os
import struct
import sys
from typing import NamedTuple

_statx = getattr(ctypes.CDLL(None), "statx", None)
_HERE, _NO_FOLLOW, _BIRTH = -100, 0x100, 0x800
_ANSWER = struct.Struct("=I76xqI164x")
"""Of statx(2)'s answer: which fields are filled, and the time of birth."""
_AnswerBuffer = ctypes.c_char * _ANSWER.size
_GET_GENERATION = 0x80087601


class FolderIdentity(NamedTuple):
    """A rename keeps it, and a copy does not. It has no device number, which changes across boots."""

    inode: int
    birth: int
    """The time of birth, or else the inode's generation. 0 where the file system has neither."""


def folder_identity(path: str) -> FolderIdentity | None:
    """None if no folder is there."""
    try:
        status = os.stat(f"{path}/")
    except (FileNotFoundError, NotADirectoryError):
        return None
    return FolderIdentity(status.st_ino, born_ns(f"{path}/", status) or _generation(path))


def born_ns(path: str, status: os.stat_result) -> int:
    """0 where the file system does not say."""
    if sys.platform != "linux":
        return int(getattr(status, "st_birthtime", 0) * 1e9)
    answer = _AnswerBuffer()
    if not _statx or _statx(_HERE, os.fsencode(path), _NO_FOLLOW, _BIRTH, answer):
        return 0
    filled, seconds, nanoseconds = _ANSWER.unpack(answer)
    return int(seconds * 10**9 + nanoseconds) if filled & _BIRTH else 0


def _generation(path: str) -> int:
    try:
        folder = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            return int.from_bytes(fcntl.ioctl(folder, _GET_GENERATION, bytes(8)), "little")
        finally:
            os.close(folder)
    except OSError:
        return 0
