"""What history knows of one path at one time."""

import os
import stat
import struct
from typing import NamedTuple

from handrail.sandbox.supervisor.saved.records import State

_HEADER = struct.Struct("<IIIQ")
_TRAILER = struct.Struct("<qq?Hi")
_HAS_TRAILER = 1 << 31
"""In the stored mode. Format 2 has none, and gives an inode only for a file with several names."""
CONTENT_OFFSET = _HEADER.size
DIGEST_BYTES = 32
_INT64 = (1 << 63) - 1


class Node(NamedTuple):
    mode: int
    uid: int
    gid: int
    inode: int
    content: bytes
    """A file's digest, or a link's target. For a file that was not read, its size and time.

    A folder has none, unless its entries are not known.
    """
    modified: int = 0
    version: int = 0
    """As in `State`. It puts the versions of a file in order."""
    is_shared: bool = False
    """It is a file with several hard links."""
    rebuildable: int = 0
    """How deep it lies in a folder that a tool rebuilds: 1 is that folder, and 0 is outside of any."""
    attributes: bytes | None = None
    """The extended ones. None if they are not known."""

    @classmethod
    def of(cls, state: State, content: bytes | None = None) -> "Node":
        """Without `content`, a file counts as not read."""
        is_file, modified = stat.S_ISREG(state.mode), max(min(state.modified, _INT64), 0)
        if content is None:
            content = struct.pack("<QQ", state.size, storable(state.modified)) if is_file else b""
        identity = state.mode, state.uid, state.gid, storable(state.inode), content
        return cls(
            *identity, modified, state.version, state.has_other_names, state.rebuildable, state.attributes
        )

    @classmethod
    def unread(cls, status: os.stat_result) -> "Node":
        return cls.of(State.of(status))._replace(attributes=None)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_unread(self) -> bool:
        return len(self.content) != DIGEST_BYTES if self.is_file else self.is_folder and bool(self.content)

    def seems_like(self, other: "Node") -> bool:
        """For files of which only one could be read."""
        return (self.mode, self.inode, self.modified) == (other.mode, other.inode, other.modified)


class Delta(NamedTuple):
    """None stands for nothing at that path."""

    before: Node | None
    after: Node | None

    @property
    def is_change(self) -> bool:
        before, after = self
        if not (before and after and same(before, after)):
            return before is not after
        attributes = before.attributes, after.attributes
        return before.gid != after.gid or (None not in attributes and attributes[0] != attributes[1])

    @property
    def keeps_content(self) -> bool:
        before, after = self
        if not (before and after):
            return False
        return stat.S_IFMT(before.mode) == stat.S_IFMT(after.mode) and before.content == after.content


Deltas = dict[str, Delta]


class Part(NamedTuple):
    """Of a step: one entry that moved whole, or all that did not move. Paths are as they are afterwards."""

    deltas: Deltas
    source: str = ""
    target: str = ""
    size: int | None = None
    """Of what moved, by `size_of`, to tell it from what may take its place. None if that is not known."""


Parts = list[Part]
"""All that a step changed. The part that did not move comes first. Empty if nothing changed."""


def size_of(status: os.stat_result) -> int:
    return -1 if stat.S_ISDIR(status.st_mode) else status.st_size


def unmoved(deltas: Deltas) -> Parts:
    return [Part(deltas)] if deltas else []


def same(one: Node | None, other: Node | None) -> bool:
    """Whether to put the one in the other's place costs no one any work."""
    if one is None or other is None:
        return one is other
    return one.mode == other.mode and one.content == other.content


def is_folder(node: Node | None) -> bool:
    return node is not None and node.is_folder


def storable(number: int) -> int:
    return number & _INT64


def encode(node: Node | None) -> bytes | None:
    if node is None:
        return None
    length = -1 if node.attributes is None else len(node.attributes)
    trailer = _TRAILER.pack(
        node.modified, node.version, node.is_shared, min(node.rebuildable, 0xFFFF), length
    )
    header = _HEADER.pack(node.mode | _HAS_TRAILER, node.uid, node.gid, node.inode)
    return header + node.content + (node.attributes or b"") + trailer


def decode(data: bytes) -> Node:
    mode, uid, gid, inode = _HEADER.unpack_from(data)
    if not mode & _HAS_TRAILER:
        return Node(mode, uid, gid, inode, data[CONTENT_OFFSET:], is_shared=bool(inode))
    modified, version, is_shared, rebuildable, length = _TRAILER.unpack(data[-_TRAILER.size :])
    end = len(data) - _TRAILER.size - max(length, 0)
    attributes = None if length < 0 else data[end : end + length]
    identity = mode ^ _HAS_TRAILER, uid, gid, inode, data[CONTENT_OFFSET:end]
    return Node(*identity, modified, version, is_shared, rebuildable, attributes)
