"""Looks for damage in a history's database, also in the values, which SQLite does not check."""

import os
import struct
import zlib
from contextlib import closing
from hashlib import sha256

from handrail.history.archive import DATABASE_NAME
from handrail.history.database import HistoryDatabase
from handrail.history.log import Log
from handrail.history.project import history_folder
from handrail.history.store import INLINE_BYTES, Store


def check_history(workspace: str) -> None:
    """Raises `DamagedDatabase`."""
    folder = history_folder(workspace)
    if not os.path.exists(f"{folder}/{DATABASE_NAME}"):
        return
    database = HistoryDatabase(f"{folder}/{DATABASE_NAME}")
    with closing(database.connection) as connection:
        connection.execute("BEGIN")  # One view of it, whatever sessions do meanwhile.
        connection.check()
        try:
            _read_values(database, Store(database, f"{folder}/blobs", lambda: None))
        except (ValueError, TypeError, AttributeError, zlib.error, struct.error) as error:
            raise connection.damaged(error) from error


def _read_values(database: HistoryDatabase, store: Store) -> None:
    log = Log(database, session="")
    for step in log.newest_first():
        log.parts(step.id)
    for (digest,) in database.read("SELECT digest FROM blobs WHERE data IS NOT NULL"):
        if sha256(store.read(digest, INLINE_BYTES) or b"").digest() != digest:
            raise ValueError("the copy of a file has been altered")
