"""Reads and copies files so that holes stay holes."""

from __future__ import annotations

import errno
import marshal
import os
import sys
from fcntl import ioctl
from hashlib import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_CHUNK_BYTES = 1024 * 1024
_GLANCE_BYTES = 128 * 1024
_CLONE = 0x40049409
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
            ioctl(target, _CLONE, source)
            return
    except OSError:
        pass
    for offset, chunk in filled_chunks(source, size):
        while chunk:
            written = os.pwrite(target, chunk, offset)
            offset, chunk = offset + written, chunk[written:]
    os.ftruncate(target, size)


def glance(file: int, size: int) -> bytes:
    """The SHA-256 of a small file. Of a large one only the size and both ends count."""
    if size <= 2 * _GLANCE_BYTES:
        return sha256(os.pread(file, size, 0)).digest()
    ends = os.pread(file, _GLANCE_BYTES, 0) + os.pread(file, _GLANCE_BYTES, size - _GLANCE_BYTES)
    return sha256(size.to_bytes(8) + ends).digest()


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
