"""The rules that `always` and `never` leave behind, kept as data outside the workspace."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass

from handrail.core.decision import Verdict
from handrail.files.state import state_folder
from handrail.files.user_database import UserDatabase
from handrail.policy.rules import ANSWERED, Rule

_CODEC = ("utf-8", "surrogatepass")
_HOLDS = "the answers `always` and `never` of every workspace"
_MIGRATIONS = (
    """CREATE TABLE grants (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        workspace BLOB NOT NULL,
        verdict TEXT NOT NULL,
        kind TEXT NOT NULL,
        pattern BLOB NOT NULL,
        given REAL NOT NULL,
        UNIQUE (workspace, verdict, kind, pattern)
    );""",
)


@dataclass(frozen=True)
class Grant:
    id: int
    """Never used again after it is revoked."""
    rule: Rule
    given: float
    """Seconds since the epoch."""


class GrantStore:
    """The remembered answers for one workspace. Safe across threads and processes."""

    def __init__(self, workspace: str, state_dir: str | None = None) -> None:
        self._workspace = os.fsencode(os.path.realpath(workspace))
        self._database = UserDatabase(state_folder(state_dir), "grants.db", _MIGRATIONS, _HOLDS)

    def load(self) -> list[Rule]:
        return [grant.rule for grant in self.entries()]

    def entries(self) -> list[Grant]:
        query = "SELECT id, verdict, kind, pattern, given FROM grants WHERE workspace = ? ORDER BY id"
        grants = []
        for number, verdict, kind, pattern, given in self._database.read(query, (self._workspace,)):
            try:
                rule = Rule(Verdict(verdict), kind, pattern.decode(*_CODEC), ANSWERED, remembered=True)
            except (ValueError, AttributeError) as error:
                raise self._database.damaged(error) from error
            grants.append(Grant(number, rule, given))
        return grants

    def add(self, rules: Iterable[Rule]) -> None:
        rows = [
            (self._workspace, rule.verdict.value, rule.kind, rule.pattern.encode(*_CODEC), time.time())
            for rule in rules
        ]
        if rows:
            columns = "workspace, verdict, kind, pattern, given"
            self._database.write(f"INSERT OR IGNORE INTO grants ({columns}) VALUES (?, ?, ?, ?, ?)", rows)

    def revoke(self, ids: Iterable[int]) -> None:
        if rows := [(self._workspace, number) for number in ids]:
            self._database.write("DELETE FROM grants WHERE workspace = ? AND id = ?", rows)

    def check(self) -> None:
        """Raise if the file is damaged."""
        self._database.check()
        self.entries()

    def close(self) -> None:
        self._database.close()
