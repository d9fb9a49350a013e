"""Where Handrail keeps its config and state, and how it opens what it has stored."""

import os
import sqlite3
import sys
import time
from collections.abc import Callable, Sequence
from hashlib import sha256

import platformdirs

from handrail.core.errors import ConfigError

BUSY_SECONDS = 30


def config_folder() -> str:
    return _own_folder("XDG_CONFIG_HOME", "~/.config", platformdirs.user_config_dir)


def state_folder() -> str:
    return _own_folder("XDG_STATE_HOME", "~/.local/state", platformdirs.user_state_dir)


def workspace_state(workspace: str) -> str:
    """The folder for what lasts from one session on this workspace to the next."""
    key = sha256(os.fsencode(workspace)).hexdigest()[:16]
    return private_folder(state_folder(), "workspaces", key)


def private_folder(top: str, *names: str) -> str:
    """Make a folder under `top` such that only the user can enter either."""
    path = os.path.join(top, *names)
    try:
        os.makedirs(top, 0o700, exist_ok=True)
        os.makedirs(path, 0o700, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"Cannot make {path}: {error.strerror}. Set XDG_STATE_HOME to a folder that you can write."
        ) from error
    return path


def open_database(path: str, migrations: Sequence[str], first_version: int = 1) -> sqlite3.Connection:
    """Open a SQLite file that several processes share, and bring it up to date.

    A migration is a script of statements that end in `;`. The first makes `first_version` of the schema, and
    each later one the next. Released ones never change. The connection commits each statement by itself,
    and its user guards it across threads.
    """
    private_folder(os.path.dirname(path))
    scripts = dict(enumerate(migrations, first_version))
    connection = None
    try:
        connection = sqlite3.connect(
            path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        _use_write_ahead_log(connection)
        if _version(connection) != max(scripts):
            _migrate(connection, path, scripts)
    except (sqlite3.Error, ConfigError) as error:
        if connection:
            connection.close()
        if isinstance(error, ConfigError):
            raise
        raise ConfigError(f"Cannot open {path}: {error}. Check the disk, or move the file away.") from error
    return connection


def _own_folder(variable: str, default: str, of_platform: Callable[[str], str]) -> str:
    base = os.environ.get(variable, "")
    if not os.path.isabs(base):
        if sys.platform != "linux":
            return os.path.realpath(of_platform("handrail"))
        base = os.path.expanduser(default)
    return os.path.realpath(os.path.join(base, "handrail"))


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # SQLite does not wait for its lock when it switches a new file to this mode.
    deadline = time.monotonic() + BUSY_SECONDS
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


def _migrate(connection: sqlite3.Connection, path: str, scripts: dict[int, str]) -> None:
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
