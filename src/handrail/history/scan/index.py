"""The workspace as it was last seen, with the `stat` data that shows a file to be unchanged."""

import os
import time
from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from handrail.history.database import HistoryDatabase
from handrail.history.nodes import Node, decode, encode, storable

_COLUMNS = "inode, size, modified, changed, cover, node"
_UNDER = "folder >= ? AND folder < ?"
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


class Cover(IntEnum):
    """Whether history holds an entry, or why not. The numbers are stored."""

    KEPT = 0
    LINKED = 1
    IGNORED = 2
    TOO_LARGE = 3
    UNREADABLE = 4
    SPECIAL = 5
    ARRIVED = 6
    """Only of a change: the file is held from now on, but not where it came from."""


class IndexRow(NamedTuple):
    inode: int
    size: int
    modified: int
    changed: int
    """0 if the file was read so soon after a write that another could leave the same times.

    For a folder, 0 if it could not be listed.
    """
    cover: int
    encoded: bytes

    @classmethod
    def of(cls, status: os.stat_result, node: Node, cover: Cover, read_at: int = 0) -> "IndexRow":
        changed = status.st_ctime_ns
        tick = _FINE_TICK_NS if changed % 10_000_000 else _COARSE_TICK_NS
        trusted = (read_at or time.time_ns()) - changed > tick
        modified = storable(status.st_mtime_ns)
        return cls(
            storable(status.st_ino), status.st_size, modified, changed * trusted, cover, encode(node) or b""
        )

    @classmethod
    def of_folder(cls, status: os.stat_result, cover: Cover) -> "IndexRow":
        return cls(0, 0, 0, 1, cover, encode(Node.of(status)) or b"")

    @property
    def node(self) -> Node:
        return decode(self.encoded)

    @property
    def is_uncovered(self) -> bool:
        return self.cover > Cover.LINKED

    @property
    def cost(self) -> int:
        return self.size if self.cover == Cover.KEPT else 0

    def seems_like(self, status: os.stat_result) -> bool:
        return self[:3] == (storable(status.st_ino), status.st_size, storable(status.st_mtime_ns))

    def vouches_for(self, status: os.stat_result) -> bool:
        """No one can set the change time, so this sees through a rewrite that keeps size and mtime."""
        return self.changed == status.st_ctime_ns and self.seems_like(status)


class Index:
    """Keys are relative to the workspace. All sessions on a workspace share one index."""

    def __init__(self, database: HistoryDatabase) -> None:
        self._database = database
        self.kept_bytes = 0
        """Exact after `count`, and then short only of what other sessions do."""

    def count(self) -> None:
        self.kept_bytes = self._database.number(f"SELECT sum(size) FROM files WHERE cover = {Cover.KEPT}")

    def is_empty(self) -> bool:
        return not self._database.number("SELECT EXISTS (SELECT 1 FROM files)")

    def get(self, key: str) -> IndexRow | None:
        query = f"SELECT {_COLUMNS} FROM files WHERE folder = ? AND name = ?"
        found = self._database.read(query, _split(key)).fetchone()
        return IndexRow._make(found) if found else None

    def put(self, key: str, row: IndexRow, old: IndexRow | None) -> None:
        if row == old:
            return
        if old and old.inode == row.inode:
            # Leaving the inode alone saves writing a page of its index.
            columns = "size = ?, modified = ?, changed = ?, cover = ?, node = ?"
            statement = f"UPDATE files SET {columns} WHERE folder = ? AND name = ?"
            self._database.write(statement, (*row[1:], *_split(key)))
        else:
            self._database.write("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*_split(key), *row))
        self.kept_bytes += row.cost - (old.cost if old else 0)

    def drop(self, key: str, old: IndexRow) -> None:
        self._database.write("DELETE FROM files WHERE folder = ? AND name = ?", _split(key))
        self.kept_bytes -= old.cost

    def drop_under(self, key: str) -> list[tuple[str, IndexRow]]:
        dropped = list(self._select(_UNDER, _range(key)))
        self._database.write(f"DELETE FROM files WHERE {_UNDER}", _range(key))
        self.kept_bytes -= sum(row.cost for _, row in dropped)
        return dropped

    def children(self, key: str) -> dict[str, IndexRow]:
        rows = self._database.read(f"SELECT name, {_COLUMNS} FROM files WHERE folder = ?", _range(key)[:1])
        return {os.fsdecode(row[0]): IndexRow._make(row[1:]) for row in rows}

    def subject_to_ignoring(self, key: str) -> list[tuple[str, IndexRow]]:
        """The folders and the ignored files under a folder, parents first."""
        return sorted(self._select(f"{_UNDER} AND (inode = 0 OR cover = {Cover.IGNORED})", _range(key)))

    def names_of(self, inode: int) -> list[str]:
        return [key for key, _ in self._select("inode = ?", (inode,))]

    def too_large(self) -> list[tuple[str, IndexRow]]:
        return list(self._select(f"cover = {Cover.TOO_LARGE} ORDER BY size DESC LIMIT 3", ()))

    def _select(self, condition: str, values: tuple[Any, ...]) -> Iterator[tuple[str, IndexRow]]:
        query = f"SELECT folder, name, {_COLUMNS} FROM files WHERE {condition}"
        for row in self._database.read(query, values):
            yield os.fsdecode(row[0] + row[1]), IndexRow._make(row[2:])


def _split(key: str) -> tuple[bytes, bytes]:
    folder, slash, name = os.fsencode(key).rpartition(b"/")
    return folder + slash, name


def _range(key: str) -> tuple[bytes, bytes]:
    """The bounds of all folders at and under `key`. `0` is the character after the slash."""
    folder = os.fsencode(key)
    return (folder + b"/", folder + b"0") if key else (b"", b"\xff" * 256)
