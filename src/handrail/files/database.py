"""Opens the SQLite files that processes share, and names damage to one wherever a statement meets it."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from typing import Any
from weakref import WeakSet

from handrail.core.errors import ConfigError
from handrail.core.wording import clipped, visible
from handrail.files.state import locked, private_folder

_BUSY_SECONDS = 30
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
        # Only `cursor` makes the connection forget the cursors that are gone.
        cursor: sqlite3.Cursor = self.cursor(_Cursor).execute(statement, values)
        return cursor

    def executemany(self, statement: str, rows: Any, /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = self.cursor(_Cursor).executemany(statement, rows)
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


_databases: WeakSet[Database] = WeakSet()
_databases_lock = threading.Lock()


def open_database(
    path: str, migrations: Sequence[str], first_version: int = 1, holds: str = "what this one holds"
) -> Database:
    """Open a SQLite file that several processes share, and bring it up to date.

    A migration is a script of statements that end in `;`. The first makes `first_version` of the schema, and
    each later one the next. Released ones never change. The connection commits each statement by itself,
    and its user guards it across threads. `holds` tells a person what is lost with a damaged file.
    """
    private_folder(os.path.dirname(path))
    scripts = dict(enumerate(migrations, first_version))
    connection = None
    try:
        connection = _connect(path)
        connection.migrations, connection.holds = migrations, holds
        _use_write_ahead_log(connection)
        if _version(connection) != max(scripts):
            _migrate(connection, path, scripts)
    except (sqlite3.Error, OSError, ConfigError) as error:
        if connection:
            connection.close()
        if isinstance(error, ConfigError):
            raise
        raise ConfigError(f"Cannot open {path}: {error}. Check the disk, or move the file away.") from error
    return connection


def _connect(path: str) -> Database:
    with locked(os.path.dirname(path)):
        if not os.path.exists(path):
            # They are those of a file that was moved away. While a session has it open, SQLite trusts them.
            for leftover in (f"{path}-wal", f"{path}-shm"):
                with suppress(FileNotFoundError):
                    os.unlink(leftover)
        database = sqlite3.connect(
            path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, factory=Database
        )
        database.path, database.inode = path, os.stat(path).st_ino
    _close_under_old_names(database)
    return database


def _close_under_old_names(database: Database) -> None:
    # A process's connections to one file share the first one's name for its -shm. After a move, the last to
    # close would remove that of whatever database has the old path by then.
    with _databases_lock:
        for other in list(_databases):
            if other.inode == database.inode and other.path != database.path and other.has_moved():
                other.close()
        _databases.add(database)


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for its lock when it switches a new file to this mode.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005)


def _version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _migrate(connection: Database, path: str, scripts: dict[int, str]) -> None:
    connection.execute("BEGIN IMMEDIATE")
    version = _version(connection)
    if version > max(scripts):
        raise ConfigError(f"{path} was written by a newer Handrail (format {version}). Upgrade Handrail.")
    if version and version not in scripts:
        raise ConfigError(f"{path} has format {version}, which no release of Handrail wrote. Move it away.")
    for number in range(version + 1 if version else min(scripts), max(scripts) + 1):
        for statement in scripts[number].split(";"):
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {max(scripts)}")
    connection.execute("COMMIT")
