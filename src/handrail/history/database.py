"""The stored format of a workspace's history. Paths are blobs, because names need not be UTF-8."""

import sqlite3

from handrail.files.database import open_database

_HOLDS = "the steps so far, which can then not be undone"

MIGRATIONS = (
    """
    CREATE TABLE blobs (digest BLOB PRIMARY KEY, size INTEGER NOT NULL, data BLOB);
    CREATE INDEX blobs_in_files ON blobs (size) WHERE data IS NULL;
    CREATE TABLE files (
        folder BLOB, name BLOB, inode INTEGER, size INTEGER, modified INTEGER, changed INTEGER,
        cover INTEGER, node BLOB, PRIMARY KEY (folder, name)
    ) WITHOUT ROWID;
    CREATE INDEX files_by_inode ON files (inode);
    CREATE TABLE steps (
        id INTEGER PRIMARY KEY, time REAL, kind TEXT, title TEXT, call_id TEXT, session TEXT,
        token TEXT, flips TEXT, undone INTEGER NOT NULL DEFAULT 0, shared INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX steps_unclaimed ON steps (time) WHERE kind = 'overlap';
    CREATE TABLE changes (
        step INTEGER, path BLOB, before BLOB, after BLOB, PRIMARY KEY (step, path)
    ) WITHOUT ROWID
    """,
    # Format 2 found all changes by a scan, and hid a step whose changes had joined another.
    """
    CREATE TABLE dropped (step INTEGER);
    INSERT INTO dropped SELECT coalesce(min(id), 1) - 1 FROM steps;
    DELETE FROM steps WHERE kind = 'overlap' AND id NOT IN (SELECT step FROM changes);
    DROP INDEX steps_unclaimed;
    ALTER TABLE steps ADD COLUMN call_order REAL;
    ALTER TABLE steps ADD COLUMN since INTEGER;
    UPDATE steps SET call_order = id WHERE kind IN ('call', 'interrupted');
    UPDATE steps SET shared = 1 WHERE kind IN ('job', 'interrupted', 'overlap');
    ALTER TABLE changes RENAME TO old_changes;
    CREATE TABLE changes (
        step INTEGER, part INTEGER, path BLOB, before BLOB, after BLOB, PRIMARY KEY (step, part, path)
    ) WITHOUT ROWID;
    INSERT INTO changes SELECT step, 0, path, before, after FROM old_changes;
    DROP TABLE old_changes;
    CREATE TABLE moves (
        step INTEGER, part INTEGER, source BLOB, target BLOB, size INTEGER, PRIMARY KEY (step, part)
    ) WITHOUT ROWID;
    CREATE TABLE noticed (scan TEXT, path BLOB, before BLOB, PRIMARY KEY (scan, path)) WITHOUT ROWID;
    DELETE FROM files
    """,
)


class HistoryDatabase:
    """`with database:` is one transaction. It starts at the first write, so reading alone costs nothing."""

    def __init__(self, path: str) -> None:
        self.connection = open_database(path, MIGRATIONS, first_version=2, holds=_HOLDS)
        self.connection.execute("PRAGMA journal_size_limit = 4194304")
        self.read = self.connection.execute

    def write(self, statement: str, values: tuple[object, ...] = ()) -> sqlite3.Cursor:
        if not self.connection.in_transaction:
            self.connection.execute("BEGIN IMMEDIATE")
        return self.connection.execute(statement, values)

    def number(self, query: str, values: tuple[object, ...] = ()) -> int:
        return int(self.connection.execute(query, values).fetchone()[0] or 0)

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, *details: object) -> None:
        try:
            if error_type is None:
                self.connection.commit()
        finally:
            self.connection.rollback()
