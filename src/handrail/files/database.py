"""A SQLite connection that names damage to its file, wherever a statement meets it."""

import os
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from handrail.core.errors import ConfigError
from handrail.core.wording import clipped, visible

_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DAMAGE_OR_A_BUG = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT)
_COLUMNS = "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'"


class DamagedDatabase(ConfigError):
    """No `sqlite3.Error`, so that it passes whoever blames those on the disk."""


def _naming_damage(method: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(self: Any, *arguments: Any) -> Any:
        try:
            return method(self, *arguments)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            database = self if isinstance(self, Database) else self.connection
            if database.is_damage(error):
                raise database.damaged(error) from error
            raise

    return guarded


class _Cursor(sqlite3.Cursor):
    execute = _naming_damage(sqlite3.Cursor.execute)
    executemany = _naming_damage(sqlite3.Cursor.executemany)
    fetchone = _naming_damage(sqlite3.Cursor.fetchone)
    fetchmany = _naming_damage(sqlite3.Cursor.fetchmany)
    fetchall = _naming_damage(sqlite3.Cursor.fetchall)
    __next__ = _naming_damage(sqlite3.Cursor.__next__)


class Database(sqlite3.Connection):
    """Made by `open_database`."""

    path: str
    inode: int | None
    """None once it is closed."""
    migrations: Sequence[str]
    holds: str
    """What is lost with the file, in words."""

    commit = _naming_damage(sqlite3.Connection.commit)

    def execute(self, statement: str, values: Any = (), /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = _Cursor(self).execute(statement, values)
        return cursor

    def executemany(self, statement: str, rows: Any, /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = _Cursor(self).executemany(statement, rows)
        return cursor

    def close(self) -> None:
        self.inode = None
        super().close()

    def has_moved(self) -> bool:
        """Then its user opens the path again, or would go on writing to what a person has moved away."""
        try:
            return os.stat(self.path).st_ino != self.inode
        except OSError:
            return True

    def damaged(self, cause: object) -> DamagedDatabase:
        """Also for whoever finds a stored value that makes no sense, which SQLite cannot know."""
        return DamagedDatabase(
            f"{self.path} is damaged ({visible(clipped(' '.join(str(cause).split()), 100))}). "
            f"To go on, move the file away. A new one is then made, without {self.holds}."
        )

    def check(self) -> None:
        """Read all of the file, and raise if it is damaged."""
        if fault := self._first_fault():
            raise self.damaged(fault)

    def is_damage(self, error: Exception) -> bool:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if not code:
            # These come from Python, for text in a row or in the schema that is not UTF-8.
            return isinstance(error, sqlite3.OperationalError | UnicodeDecodeError)
        return code in _DAMAGE or (code in _DAMAGE_OR_A_BUG and bool(self._first_fault()))

    def _first_fault(self) -> str | None:
        read = super().execute
        try:
            if (verdict := read("PRAGMA integrity_check(1)").fetchall()[0][0]) != "ok":
                return str(verdict).removeprefix("*** in database main ***")
            columns = set(read(_COLUMNS))
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in (0, *_DAMAGE, *_DAMAGE_OR_A_BUG):
                return str(error)
            raise
        with closing(sqlite3.connect(":memory:")) as model:
            model.executescript(";".join(self.migrations))
            return None if columns >= set(model.execute(_COLUMNS)) else "a table or a column is missing"
