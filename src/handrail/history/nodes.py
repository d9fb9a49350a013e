"""What history knows of one path at one time."""

import os
import stat
import struct
from collections.abc import Iterable
from typing import NamedTuple

_HEADER = struct.Struct("<IIIQ")
CONTENT_OFFSET = _HEADER.size
_DIGEST_BYTES = 32
_INT64 = (1 << 63) - 1


class Node(NamedTuple):
    mode: int
    uid: int
    gid: int
    shared_inode: int
    """The inode of a file that has several hard links, else 0."""
    content: bytes
    """A file's SHA-256, or a link's target. For a file that was not read, its size and time."""

    @classmethod
    def of(cls, status: os.stat_result, content: bytes = b"") -> "Node":
        shared = status.st_nlink > 1 and stat.S_ISREG(status.st_mode)
        return cls(status.st_mode, status.st_uid, status.st_gid, storable(status.st_ino) * shared, content)

    @classmethod
    def unread(cls, status: os.stat_result) -> "Node":
        return cls.of(status, struct.pack("<QQ", status.st_size, storable(status.st_mtime_ns)))

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_restorable(self) -> bool:
        if self.is_file:
            return len(self.content) == _DIGEST_BYTES
        return self.is_folder or stat.S_ISLNK(self.mode) or stat.S_ISFIFO(self.mode)


class Delta(NamedTuple):
    """None stands for nothing at that path."""

    before: Node | None
    after: Node | None


Deltas = dict[str, Delta]


def same(one: Node | None, other: Node | None) -> bool:
    """The owner and the hard links are restored with a file, but are no change by themselves."""
    if one is None or other is None:
        return one is other
    return one.mode == other.mode and one.content == other.content


def is_folder(node: Node | None) -> bool:
    return node is not None and node.is_folder


def extend(deltas: Deltas, later: Iterable[tuple[str, Delta]]) -> None:
    """Add changes that followed. A path that is back where it started drops out."""
    for key, delta in later:
        before = deltas[key].before if key in deltas else delta.before
        if same(before, delta.after):
            deltas.pop(key, None)
        else:
            deltas[key] = Delta(before, delta.after)


def storable(number: int) -> int:
    return number & _INT64


def encode(node: Node | None) -> bytes | None:
    return node and _HEADER.pack(*node[:4]) + node.content


def decode(data: bytes) -> Node:
    return Node._make((*_HEADER.unpack_from(data), data[CONTENT_OFFSET:]))
