"""Where Handrail keeps its config and state, and how it opens what it has stored."""

import fcntl
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from weakref import WeakSet

import platformdirs

from handrail.core.errors import ConfigError
from handrail.files.database import Database

BUSY_SECONDS = 30

_databases: WeakSet[Database] = WeakSet()
_databases_lock = threading.Lock()


def config_folder() -> str:
    return _own_folder("XDG_CONFIG_HOME", "~/.config", platformdirs.user_config_dir)


def state_folder(state_dir: str | None = None) -> str:
    """Here and elsewhere, a `state_dir` of None stands for the usual folder."""
    return state_dir or _own_folder("XDG_STATE_HOME", "~/.local/state", platformdirs.user_state_dir)


def workspace_state(workspace: str, state_dir: str | None = None) -> str:
    """The folder for what lasts from one session on this workspace to the next."""
    return private_folder(state_folder(state_dir), "workspaces", _key(workspace))


def workspace_state_path(workspace: str, state_dir: str | None = None) -> str:
    """The same, without making it."""
    return os.path.join(state_folder(state_dir), "workspaces", _key(workspace))


def private_folder(top: str, *names: str) -> str:
    """Make a folder under `top` such that only the user can enter either."""
    path = os.path.join(top, *names)
    try:
        os.makedirs(top, 0o700, exist_ok=True)
        os.makedirs(path, 0o700, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"Cannot make {path}: {error.strerror}. "
            "Set XDG_STATE_HOME, or `state_dir`, to a folder that you can write."
        ) from error
    return path


@contextmanager
def locked(path: str, flags: int = 0) -> Iterator[None]:
    """Hold the lock of a file or a folder, against threads and processes."""
    descriptor = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        # A child that is being forked has a copy of the descriptor, so closing would not be enough.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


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


def _key(workspace: str) -> str:
    return sha256(os.fsencode(workspace)).hexdigest()[:16]


def _connect(path: str) -> Database:
    with locked(os.path.dirname(path)):
        if not os.path.exists(path):
            # They are those of a file that was moved away. While a session has it open, SQLite trusts them.
            for leftover in (f"{path}-wal", f"{path}-shm"):
                with suppress(FileNotFoundError):
                    os.unlink(leftover)
        database = sqlite3.connect(
            path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, factory=Database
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
