"""The record of which project files the user has trusted, by the hash of their bytes."""

import os
from contextlib import closing
from hashlib import sha256

from handrail.config.files import ConfigFile, find_config
from handrail.files.state import state_folder
from handrail.files.user_database import UserDatabase

_MIGRATIONS = ("CREATE TABLE trusted (path BLOB PRIMARY KEY, sha256 TEXT NOT NULL);",)


def project_path(workspace: str) -> str:
    return os.path.join(os.path.realpath(workspace), ".handrail", "config.toml")


def find_project_file(workspace: str) -> ConfigFile | None:
    return find_config(project_path(workspace))


def is_trusted(project: ConfigFile, state_dir: str | None = None) -> bool:
    with _database(state_dir) as database:
        return bool(database.read("SELECT 1 FROM trusted WHERE path = ? AND sha256 = ?", _row(project)))


def record_trust(project: ConfigFile, state_dir: str | None = None) -> None:
    """Trust these bytes at this place, and no earlier version."""
    with _database(state_dir) as database:
        database.write("INSERT OR REPLACE INTO trusted VALUES (?, ?)", [_row(project)])


def revoke_trust(workspace: str, state_dir: str | None = None) -> bool:
    """Whether there was any trust to revoke."""
    path = os.fsencode(project_path(workspace))
    with _database(state_dir) as database:
        return database.write("DELETE FROM trusted WHERE path = ?", [(path,)]) > 0


def check_trust_store() -> None:
    """Raise if the file is damaged."""
    with _database(None) as database:
        database.check()


def _database(state_dir: str | None) -> closing[UserDatabase]:
    holds = "your trust in any project file"
    return closing(UserDatabase(state_folder(state_dir), "trust.db", _MIGRATIONS, holds))


def _row(project: ConfigFile) -> tuple[bytes, str]:
    return os.fsencode(project.path), sha256(project.content).hexdigest()
