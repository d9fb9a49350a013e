"""Reads and copies files so that holes stay holes."""

from __future__ import annotations

import errno
import fcntl
import marshal
import os
import sys
from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_CHUNK_BYTES = 1024 * 1024
_LARGEST_GLANCED_THROUGH = 4 * 1024 * 1024
_CLONE, _SIGURG = 0x40049409, 23
_USERS_ATTRIBUTES = ("user.", "system.posix_acl_")


def used_bytes(status: os.stat_result) -> int:
    """A file system that compresses reports too few blocks, and some report none."""
    on_disk = status.st_blocks * 512
    return on_disk if on_disk * 16 < status.st_size else status.st_size


def filled_chunks(file: int, size: int) -> Iterator[tuple[int, bytes]]:
    """The aligned chunks that are not all zeros, each with its offset."""
    offset = 0
    while offset < size:
        try:
            offset = os.lseek(file, offset, os.SEEK_DATA) // _CHUNK_BYTES * _CHUNK_BYTES
        except OSError as error:
            if error.errno == errno.ENXIO:
                return
        chunk = os.pread(file, max(0, min(_CHUNK_BYTES, size - offset)), offset)
        if chunk != bytes(len(chunk)):
            yield offset, chunk
        offset += _CHUNK_BYTES


def copy(source: int, target: int, size: int) -> None:
    """Into an empty file. The two share their blocks where the file system can do that."""
    try:
        if sys.platform == "linux":
            fcntl.ioctl(target, _CLONE, source)
            return
    except OSError:
        pass
    for offset, chunk in filled_chunks(source, size):
        while chunk:
            written = os.pwrite(target, chunk, offset)
            offset, chunk = offset + written, chunk[written:]
    os.ftruncate(target, size)


def glance(file: int) -> bytes:
    """The SHA-256 of a small file. Of a large one only the inode, the size and the time count."""
    status = os.fstat(file)
    if status.st_size <= _LARGEST_GLANCED_THROUGH:
        return sha256(os.pread(file, status.st_size, 0)).digest()
    return sha256(b"%d %d %d" % (status.st_ino, status.st_size, status.st_mtime_ns)).digest()


def has_writer(file: int) -> bool | None:
    """Whether anyone has it open or mapped for writing, as the kernel then gives no lease. None in doubt."""
    if sys.platform != "linux":
        return None
    try:
        # A writer that comes just now makes the kernel send us a signal. This one does nothing.
        fcntl.fcntl(file, fcntl.F_SETSIG, _SIGURG)
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN or None
    fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def attributes_of(file: int | str) -> bytes:
    """The extended attributes that a user can set, ACLs among them, in a form that can be compared."""
    if sys.platform != "linux":
        return b""
    try:
        names = sorted(name for name in os.listxattr(file) if name.startswith(_USERS_ATTRIBUTES))
        return marshal.dumps([(name, os.getxattr(file, name)) for name in names], 2) if names else b""
    except OSError:
        return b""


def set_attributes(file: int | str, attributes: bytes) -> None:
    if sys.platform == "linux" and (present := attributes_of(file)) != attributes:
        old, new = (dict(marshal.loads(each)) if each else {} for each in (present, attributes))
        for name in old.keys() - new.keys():
            os.removexattr(file, name)
        for name, value in new.items():
            os.setxattr(file, name, value)
