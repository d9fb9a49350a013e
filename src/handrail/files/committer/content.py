"""Moves a file's content and attributes between descriptors."""

import errno
import fcntl
import os
import stat
import sys
from collections.abc import Callable, Iterator

Fill = Callable[[int], object]
"""Writes the content from the start of a file, and leaves the position at its end."""

_CHUNK_BYTES = 1024 * 1024
_FICLONE = 0x40049409
# The kernel drops this one whenever a file is written, so that new code does not inherit a privilege.
_CAPABILITIES = "security.capability"


def write_all(file: int, data: bytes) -> None:
    written = os.write(file, data)
    while written < len(data):
        written += os.write(file, memoryview(data)[written:])


def chunks(file: int, size: int) -> Iterator[bytes]:
    """At most `size` bytes from the start, so that a file that keeps growing has an end."""
    offset = 0
    while offset < size and (chunk := os.pread(file, min(_CHUNK_BYTES, size - offset), offset)):
        offset += len(chunk)
        yield chunk


def reflink(source: int, target: int) -> bool:
    """Share the blocks until either file changes, where the file system can. `target` must be empty."""
    if sys.platform != "linux" or os.fstat(target).st_size:
        return False
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError:
        return False
    os.lseek(target, 0, os.SEEK_END)
    return True


def copy_content(source: int, target: int) -> None:
    if not reflink(source, target):
        for chunk in chunks(source, os.fstat(source).st_size):
            write_all(target, chunk)


def copy_identity(source: int, status: os.stat_result, target: int) -> None:
    """Give `target` the owner, extended attributes (ACLs among them) and mode of `source`."""
    own = os.fstat(target)
    if (own.st_uid, own.st_gid) != (status.st_uid, status.st_gid):
        os.fchown(target, status.st_uid, status.st_gid)
    wanted, inherited = _attributes(source), _attributes(target)
    for name in inherited.keys() - wanted.keys():
        os.removexattr(target, name)
    for name, value in wanted.items():
        if inherited.get(name) != value:
            os.setxattr(target, name, value)
    os.fchmod(target, stat.S_IMODE(status.st_mode))


def _attributes(file: int) -> dict[str, bytes]:
    if sys.platform != "linux":
        return {}
    try:
        return {name: os.getxattr(file, name) for name in os.listxattr(file) if name != _CAPABILITIES}
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
