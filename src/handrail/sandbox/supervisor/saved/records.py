"""The log of one command: what it was about to change, as it was before.

The host makes the file and writes its heading. Each later record is a kind, a path and one more value.
"""

from __future__ import annotations

import marshal
import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

FORMAT = 1
SMALL_BYTES = 64 * 1024
"""Up to this much content goes in the log itself. More is kept in a file beside it."""
RECORDED = 1 << 61
"""Set in the mark of a command that has a log. The mark is the log's name."""

BEFORE = "before"
"""The path is about to be written, replaced, made or removed. With its `State`, or None."""
BEFORE_MODE = "before mode"
"""Its mode, owner or attributes are about to change. With a `State` that has no content."""
BEFORE_LINKED = "before linked"
"""A file is about to be written in place, and so will its other names. With its `State`."""
BEFORE_LINKED_MODE = "before linked mode"
"""The same for its mode, owner or attributes. With a `State` that has no content."""
CARRIED = "before, carried over"
"""As `BEFORE`, at the start of a job's next log, for what the job was still writing, by any name."""
AFTER = "after"
"""The command has finished with the path. With a `State` whose content is a `glance`, or None."""
AGAIN = "again"
"""The command returns to a path that was as it had left it."""
MOVING, MOVED, STAYED = "moving", "moved", "stayed"
"""A rename that was let through, and later its outcome. With target, inode, and whether it exchanges."""
REFUSED = "refused"
"""It could not be saved, so it was not changed. With the error's number."""

_LENGTH_BYTES = 4


class State:
    """An entry at one moment."""

    def __init__(
        self,
        mode: int,
        uid: int,
        gid: int,
        inode: int,
        links: int,
        size: int,
        modified: int,
        changed: int,
        attributes: bytes = b"",
        rebuildable: int = 0,
        content: bytes | str | None = None,
        version: int = 0,
    ) -> None:
        self.mode, self.uid, self.gid, self.inode, self.links = mode, uid, gid, inode, links
        self.size, self.modified = size, modified
        self.changed = changed
        """The change time, or 0 if the file could be written without moving that."""
        self.attributes = attributes
        self.rebuildable = rebuildable
        self.content = content
        """The bytes, a link's target, or the name of the kept file. None if it was not saved."""
        self.version = version
        """The change time in any case. Unlike `modified`, no program can set it back."""

    @classmethod
    def of(cls, status: os.stat_result) -> State:
        identity = status.st_mode, status.st_uid, status.st_gid, status.st_ino, status.st_nlink
        return cls(*identity, status.st_size, status.st_mtime_ns, 0, version=status.st_ctime_ns)

    @property
    def has_other_names(self) -> bool:
        return self.links > 1 and stat.S_ISREG(self.mode)

    def fields(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())

    def spare_name(self) -> str:
        """Under this name its copy outlasts a command that opened the file and left it as it was."""
        return f"spare-{self.inode}-{self.size}-{self.changed}"


def new_mark() -> int:
    """Random, since sessions without a PID namespace see each other's processes."""
    return 1 << 62 | int.from_bytes(os.urandom(7))


def encode(*record: Any) -> bytes:
    body = marshal.dumps(record, 4)
    return len(body).to_bytes(_LENGTH_BYTES) + body


def read(log: int, offset: int = 0) -> Iterator[tuple[int, Any]]:
    """Each record, after the offset of its end. One that a crash cut short ends them."""
    while len(head := os.pread(log, _LENGTH_BYTES, offset)) == _LENGTH_BYTES:
        body = os.pread(log, min(int.from_bytes(head), 1 << 24), offset + _LENGTH_BYTES)
        try:
            record = marshal.loads(body)
        except (EOFError, ValueError, TypeError):
            return
        offset += _LENGTH_BYTES + len(body)
        yield offset, record
