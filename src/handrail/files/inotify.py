"""The kernel's inotify calls. See inotify(7)."""

import ctypes
import os
import struct
import sys
import termios
from collections.abc import Iterator
from fcntl import ioctl

ACCESS, MODIFY, ATTRIB, CLOSE_WRITE = 0x1, 0x2, 0x4, 0x8
MOVED_FROM, MOVED_TO, CREATE, DELETE = 0x40, 0x80, 0x100, 0x200
OVERFLOW, IGNORED, IS_FOLDER = 0x4000, 0x8000, 0x40000000
_ONLY_FOLDER, _DONT_FOLLOW = 0x1000000, 0x2000000

# A write through mmap raises no MODIFY. It shows as CLOSE_WRITE when the mapping ends.
_WANTED = MODIFY | ATTRIB | CLOSE_WRITE | MOVED_FROM | MOVED_TO | CREATE | DELETE
_HEADER = struct.Struct("iIII")
FEW_BYTES = 8192
_BUFFER_BYTES = 64 * 1024
_LONGEST_EVENT = _HEADER.size + 256

# NFS, CIFS, SMB2, FUSE, 9P and Ceph: the kernel hears nothing of what is changed from the other side.
_REMOTE_FILE_SYSTEMS = (0x6969, 0xFF534D42, 0xFE534D42, 0x65735546, 0x01021997, 0x00C36400)

_libc = ctypes.CDLL(None, use_errno=True)


class Inotify:
    def __init__(self) -> None:
        self.descriptor = _checked(_libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))

    def watch(self, path: str, wanted: int = _WANTED | _ONLY_FOLDER) -> int:
        """By default, for changes in a folder."""
        return _checked(_libc.inotify_add_watch(self.descriptor, os.fsencode(path), wanted | _DONT_FOLLOW))

    def unwatch(self, watch: int) -> None:
        _libc.inotify_rm_watch(self.descriptor, watch)

    def events(self) -> Iterator[tuple[int, int, str]]:
        """The watch, the mask and the name of each event that waits."""
        while True:
            try:
                data = os.read(self.descriptor, _BUFFER_BYTES)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(data):
                watch, mask, _, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                yield watch, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
            if len(data) < _BUFFER_BYTES - _LONGEST_EVENT:
                return

    def waiting_bytes(self) -> int:
        return int.from_bytes(ioctl(self.descriptor, termios.FIONREAD, bytes(4)), sys.byteorder)

    def close(self) -> None:
        os.close(self.descriptor)


def is_remote(path: str) -> bool:
    answer = (ctypes.c_ulong * 32)()
    return _libc.statfs(os.fsencode(path), answer) == 0 and answer[0] & 0xFFFFFFFF in _REMOTE_FILE_SYSTEMS


def _checked(result: int) -> int:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number))
    return result
