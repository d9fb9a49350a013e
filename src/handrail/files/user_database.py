"""A small SQLite file in Handrail's state that comes into being only when something is written to it."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from handrail.core.errors import ConfigError
from handrail.files.database import DamagedDatabase, Database, open_database


class UserDatabase:
    def __init__(self, folder: str, name: str, migrations: Sequence[str], holds: str) -> None:
        self._path = os.path.join(folder, name)
        self._migrations = migrations
        self._holds = holds
        self._connection: Database | None = None
        self._lock = threading.Lock()

    def read(self, query: str, values: Sequence[object]) -> list[Any]:
        if self._is_missing():
            return []
        with self._open() as connection:
            return connection.execute(query, values).fetchall()

    def write(self, statement: str, rows: Iterable[Sequence[object]]) -> int:
        """Run a statement for all rows or for none, and say how many it changed."""
        with self._open() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            return connection.executemany(statement, rows).rowcount

    def check(self) -> None:
        if not self._is_missing():
            with self._open() as connection:
                connection.check()

    def damaged(self, cause: object) -> DamagedDatabase:
        with self._open() as connection:
            return connection.damaged(cause)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _is_missing(self) -> bool:
        try:
            os.stat(self._path)
        except OSError as error:
            # A file that is only out of reach may hold deny rules, so opening it has to fail aloud.
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False

    @contextmanager
    def _open(self) -> Iterator[Database]:
        with self._lock:
            if self._connection and self._connection.has_moved():
                self._connection.close()
                self._connection = None
            self._connection = self._connection or open_database(
                self._path, self._migrations, holds=self._holds
            )
            try:
                yield self._connection
            except sqlite3.Error as error:
                raise ConfigError(
                    f"Cannot use {self._path}: {error}. Check the disk, or move the file away."
                ) from error
