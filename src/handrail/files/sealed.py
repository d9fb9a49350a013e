"""What must outlive a process while a call waits for its answer.

A record may quote a secret, so it is encrypted with its name, and the file holds only a hash of that.
"""

import json
import os
import time
from collections.abc import Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple

from handrail.files.state import workspace_state_path
from handrail.files.user_database import UserDatabase

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

KEEP_DAYS = 30
EXPENDABLE_BYTES = 64 * 1024 * 1024
_NONCE_BYTES = 12
_HOLDS = "the tickets of the calls that wait for an answer"
_MIGRATIONS = (
    """
    CREATE TABLE records (id BLOB PRIMARY KEY, made REAL NOT NULL, expendable INTEGER NOT NULL, body BLOB);
    CREATE INDEX records_by_age ON records (made);
    CREATE INDEX expendable_records ON records (made) WHERE expendable AND body NOT NULL;
    """,
)
_PUT = """INSERT INTO records VALUES (?1, ?2, ?3, ?4)
    ON CONFLICT (id) DO UPDATE SET made = ?2, expendable = ?3, body = ?4"""
_EMPTY_OLDEST = """UPDATE records SET body = NULL WHERE id IN (
    SELECT id FROM (
        SELECT id, sum(length(body)) OVER (ORDER BY made DESC) AS newer
        FROM records WHERE expendable AND body NOT NULL
    ) WHERE newer > ?
)"""


class Record(NamedTuple):
    value: Any
    """None if it has been emptied."""
    made: float


class SealedRecords:
    """One workspace's. Safe across threads and processes."""

    def __init__(self, workspace: str, state_dir: str | None = None) -> None:
        folder = workspace_state_path(workspace, state_dir)
        self._database = UserDatabase(folder, "tickets.db", _MIGRATIONS, _HOLDS)
        self._bytes_until_pruning = 0

    def get(self, name: str) -> Record | None:
        query = "SELECT body, made FROM records WHERE id = ? AND made >= ?"
        for body, made in self._database.read(query, (_id(name), _oldest())):
            return Record(None if body is None else self._opened(name, body), made)
        return None

    def put(self, name: str, value: object, *, expendable: bool = False) -> None:
        """The oldest `expendable` records are emptied when they take too much room."""
        self._write(_PUT, name, value, expendable)

    def add(self, name: str, value: object = None) -> bool:
        """Like `put`, for a name that is free. Of all who try, one gets True."""
        return bool(self._write(f"{_PUT} WHERE made < ?5", name, value, False, _oldest()))

    def empty(self, name: str) -> bool:
        """Of all who try, one gets True."""
        statement = "UPDATE records SET body = NULL WHERE id = ? AND body NOT NULL"
        return bool(self._database.write(statement, [(_id(name),)]))

    def check(self) -> None:
        self._database.check()

    def close(self) -> None:
        self._database.close()

    def _write(self, statement: str, name: str, value: object, expendable: bool, *more: float) -> int:
        body = None if value is None else _sealed(name, value)
        self._bytes_until_pruning -= 1024 + len(body or b"")
        if self._bytes_until_pruning < 0:
            self._bytes_until_pruning = EXPENDABLE_BYTES // 16
            self._database.write("DELETE FROM records WHERE made < ?", [(_oldest(),)])
            self._database.write(_EMPTY_OLDEST, [(EXPENDABLE_BYTES,)])
        return self._database.write(statement, [(_id(name), time.time(), expendable, body, *more)])

    def _opened(self, name: str, body: bytes) -> Any:
        from cryptography.exceptions import InvalidTag

        try:
            return json.loads(_cipher(name).decrypt(body[:_NONCE_BYTES], body[_NONCE_BYTES:], None))
        except (InvalidTag, ValueError, TypeError) as error:
            raise self._database.damaged("a record has been altered") from error


def _oldest() -> float:
    return time.time() - KEEP_DAYS * 86400


def _id(name: str) -> bytes:
    return sha256(f"id {name}".encode(errors="surrogatepass")).digest()[:16]


def _cipher(name: str) -> "AESGCM":
    # Most sessions keep no record, and should not pay for this import.
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(sha256(f"key {name}".encode(errors="surrogatepass")).digest())


def _sealed(name: str, value: object) -> bytes:
    text = json.dumps(value, default=lambda odd: dict(odd) if isinstance(odd, Mapping) else str(odd))
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + _cipher(name).encrypt(nonce, text.encode(), None)
