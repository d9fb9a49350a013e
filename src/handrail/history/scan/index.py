"""The workspace as it was last seen, with the `stat` data that shows a file to be unchanged."""

import os
import time
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

from handrail.files.disk import look
from handrail.history import git
from handrail.history.database import HistoryDatabase
from handrail.history.nodes import Node, decode, encode, storable

_COLUMNS = "inode, size, modified, changed, cover, node"
_UNDER = "folder >= ? AND folder < ?"
_FEW, _MOST_LINKED = 200, 256
_FINE_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


class Cover(IntEnum):
    """Whether history holds an entry, or why not. The numbers are stored."""

    KEPT = 0
    LINKED = 1
    REBUILDABLE = 2
    TOO_LARGE = 3
    UNREADABLE = 4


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
    def of_folder(cls, node: Node, cover: Cover) -> "IndexRow":
        return cls(0, 0, 0, 1, cover, encode(node) or b"")

    @property
    def node(self) -> Node:
        return decode(self.encoded)

    @property
    def cost(self) -> int:
        return self.size if self.cover == Cover.KEPT else 0

    def seems_like(self, status: os.stat_result) -> bool:
        return self[:3] == (storable(status.st_ino), status.st_size, storable(status.st_mtime_ns))

    def vouches_for(self, status: os.stat_result) -> bool:
        """No one can set the change time, so this sees through a rewrite that keeps size and mtime."""
        return self.changed == status.st_ctime_ns and self.seems_like(status)


class Index:
    """All sessions on a workspace share one index."""

    def __init__(self, database: HistoryDatabase) -> None:
        self._database = database
        self.kept_bytes = database.number(f"SELECT sum(size) FROM files WHERE cover = {Cover.KEPT}")
        """Short only of what other sessions do."""
        self._linked: dict[str, IndexRow] = {}

    def is_small(self) -> bool:
        return self._database.number(f"SELECT count(*) FROM (SELECT 1 FROM files LIMIT {_FEW})") < _FEW

    def note_linked(self, key: str, row: IndexRow | None) -> None:
        """Keep an eye on a file with several hard links, since one may be where nothing is watched."""
        if row is None:
            self._linked.pop(key, None)
        elif (key in self._linked or len(self._linked) < _MOST_LINKED) and not git.object_store_of(key):
            self._linked[key] = row

    def changed_links(self, real: Callable[[str], str]) -> list[str]:
        found = {key: look(real(key)) for key in self._linked}
        return [
            key for key, status in found.items() if not (status and self._linked[key].vouches_for(status))
        ]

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

    def names_of(self, inode: int) -> list[str]:
        return [key for key, _ in self._select("inode = ?", (inode,))]

    def unsaved(self) -> list[str]:
        """The files of which it has no copy, the largest first."""
        return [key for key, _ in self._select(f"cover > {Cover.REBUILDABLE} ORDER BY size DESC", ())]

    def _select(self, condition: str, values: tuple[Any, ...]) -> Iterator[tuple[str, IndexRow]]:
        query = f"SELECT folder, name, {_COLUMNS} FROM files WHERE {condition}"
        for row in self._database.read(query, values):
            yield os.fsdecode(row[0] + row[1]), IndexRow._make(row[2:])


def node_at(database: HistoryDatabase, key: str) -> Node | None:
    found = database.read("SELECT node FROM files WHERE folder = ? AND name = ?", _split(key)).fetchone()
    return decode(found[0]) if found else None


def _split(key: str) -> tuple[bytes, bytes]:
    folder, slash, name = os.fsencode(key).rpartition(b"/")
    return folder + slash, name


def _range(key: str) -> tuple[bytes, bytes]:
    """The bounds of all folders at and under `key`. `0` is the character after the slash."""
    folder = os.fsencode(key)
    return (folder + b"/", folder + b"0") if key else (b"", b"\xff" * 256)
