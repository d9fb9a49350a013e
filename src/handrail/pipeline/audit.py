"""The audit log: entries in SQLite, each sealed with the hash of the one before it."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from handrail.core.decision import Decision
from handrail.core.errors import Failed
from handrail.core.result import Result, Status
from handrail.core.settings import AuditSettings
from handrail.files.database import Database, open_database
from handrail.files.state import workspace_state
from handrail.secrets.masking import MOST_ITEMS, Masker

# The oldest row is the chain's anchor. It has no body, and pruning moves it forward.
MIGRATIONS = (
    """
    CREATE TABLE entries (number INTEGER PRIMARY KEY, body TEXT, hash TEXT NOT NULL);
    INSERT INTO entries VALUES (0, NULL, '');
    """,
)
_APPEND = "INSERT INTO entries SELECT ?1 + 1, ?2, ?3 WHERE (SELECT max(number) FROM entries) = ?1"
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


@dataclass(frozen=True)
class Caller:
    """Whose call an entry is about."""

    call_id: str
    session_id: str
    turn_id: str = ""
    agent: str = ""


@dataclass(frozen=True)
class Verification:
    entries: int
    head: str
    """The newest hash. Kept elsewhere, it also shows entries cut from the end."""
    broken_at: int | None


class AuditLog:
    """Several threads and processes may append at once."""

    def __init__(
        self,
        workspace: str,
        settings: AuditSettings,
        masker: Callable[[], Masker] = Masker,
        state_dir: str | None = None,
    ) -> None:
        self._masker = masker
        self.path = os.path.join(workspace_state(workspace, state_dir), "audit.db")
        self._max_bytes = settings.max_bytes
        self._database = _open(self.path)
        self._lock = threading.Lock()
        self._is_closed = False
        self._head = (-1, "")
        self._bytes_until_pruning = 0

    def record_decision(self, caller: Caller, tool: str, arguments: Any, decision: Decision | None) -> None:
        """Raises `Failed` if it cannot be stored, so that nothing runs unrecorded."""
        masker = self._masker()
        call = {"tool": masker.hide_in_record(tool), "input": masker.record_of(arguments)}
        entry = {"time": time.time(), **vars(caller), **call}
        if decision:
            entry["verdict"] = decision.verdict
            findings = decision.findings
            if len(findings) > MOST_ITEMS:
                findings = (*decision.deciding[-MOST_ITEMS:],)
            entry["decisions"] = [
                {"layer": each.layer, "verdict": each.verdict, "reason": masker.hide_in_record(each.reason)}
                for each in findings
            ]
        self._append(entry)

    def record_outcome(self, caller: Caller, result: Result, seconds: float) -> None:
        entry = {"call_id": caller.call_id, "status": result.status, "duration": round(seconds, 6)}
        masker = self._masker()
        entry |= {
            key: masker.record_of(result.data[key]) for key in ("exit_code", "step") if key in result.data
        }
        if result.status in (Status.INVALID, Status.DENIED):
            entry["message"] = masker.hide_in_record(result.text)
        self._append(entry)

    def calls(self) -> Iterator[dict[str, Any]]:
        """One record per call, as each ended. Those that never did come last, with a `status` of None."""
        unfinished: dict[str, dict[str, Any]] = {}
        for (body,) in self._database.execute("SELECT body FROM entries WHERE body NOT NULL ORDER BY number"):
            entry = _decoded(body)
            call = unfinished.get(entry.get("call_id", ""))
            if call is None:
                if "tool" in entry:
                    unfinished[entry["call_id"]] = entry | {"status": None}
            elif "status" in entry:
                yield unfinished.pop(entry["call_id"]) | entry
            else:
                call["decisions"] = call.get("decisions", []) + entry.get("decisions", [])
        yield from unfinished.values()

    def verify(self) -> Verification:
        rows = self._database.execute("SELECT number, body, hash FROM entries ORDER BY number")
        first, anchor_body, head = next(rows, (0, "missing", ""))
        if anchor_body is not None:
            return Verification(0, head, first)
        last = first
        for number, body, seal in rows:
            if number != last + 1 or not isinstance(body, str) or seal != _seal(head, body):
                return Verification(last - first, head, number)
            last, head = number, seal
        return Verification(last - first, head, None)

    def check(self) -> None:
        """Raise if any of it is damaged."""
        self._database.check()
        if (number := self.verify().broken_at) is not None:
            raise self._database.damaged(f"its chain breaks at entry {number}")

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._database.close()

    def _append(self, entry: Mapping[str, Any]) -> None:
        body = _encode(entry)
        try:
            with self._lock:
                self._follow_path()
                self._insert(body)
                self._bytes_until_pruning -= len(body)
                if self._bytes_until_pruning < 0:
                    self._prune()
        except sqlite3.Error as error:
            raise Failed(
                f"Cannot write the audit log {self.path}: {error}. Check the disk's free space."
            ) from error

    def _follow_path(self) -> None:
        if not self._is_closed and self._database.has_moved():
            self._database.close()
            self._database, self._head = _open(self.path), (-1, "")

    def _insert(self, body: str) -> None:
        while True:
            number, previous = self._head
            seal = _seal(previous, body)
            # One statement both checks that no other process has appended, and appends.
            if number >= 0 and self._database.execute(_APPEND, (number, body, seal)).rowcount:
                self._head = (number + 1, seal)
                return
            newest = self._database.execute("SELECT number, hash FROM entries ORDER BY number DESC LIMIT 1")
            if not (rows := newest.fetchall()):
                raise self._database.damaged("its entries have been erased")
            self._head = rows[0]

    def _prune(self) -> None:
        self._bytes_until_pruning = self._max_bytes // 50
        pages, free, page_size = (
            self._database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("page_count", "freelist_count", "page_size")
        )
        used = (pages - free) * page_size
        if used <= self._max_bytes * 0.9:
            return
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            oldest, newest = self._database.execute("SELECT min(number), max(number) FROM entries").fetchone()
            anchor = newest - max(2, int((newest - oldest) * 0.8 * self._max_bytes / used))
            self._database.execute("DELETE FROM entries WHERE number < ?", (anchor,))
            self._database.execute("UPDATE entries SET body = NULL WHERE number = ?", (anchor,))


def _open(path: str) -> Database:
    database = open_database(path, MIGRATIONS, holds="the audit log of the calls so far")
    database.execute("PRAGMA cache_size = 32")  # A page that is full is not read again.
    return database


def _seal(previous: str, body: str) -> str:
    return sha256(f"{previous}{body}".encode()).hexdigest()


def _decoded(body: str) -> dict[str, Any]:
    """A damaged entry is passed over here; `verify` is what reports it."""
    try:
        entry = json.loads(body)
    except ValueError:
        return {}
    return entry if isinstance(entry, dict) and "call_id" in entry else {}
