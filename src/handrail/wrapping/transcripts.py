"""Copies the user's earlier conversations about this project into the private home.

None is copied back: one that was written in the sandbox could steer the agent when it next runs outside.
"""

import json
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from handrail.core.errors import ConfigError
from handrail.core.recipes import TranscriptSettings
from handrail.files.disk import is_file, look, read_small, write_own
from handrail.files.session_folders import SessionFolders
from handrail.files.walk import entries_under
from handrail.wrapping import tables
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.users_files import UsersFiles

_START_BYTES = 8192
_LARGEST_RECORD = 64 * 1024 * 1024


def copy_transcripts(users: UsersFiles, home: PrivateHome, folders: SessionFolders) -> None:
    """A copy that the agent has gone on with is never replaced."""
    record = f"{folders.state}/copied-transcripts"
    copied: dict[str, list[int]] = json.loads(read_small(record, _LARGEST_RECORD) or "{}")
    before = dict(copied)
    for settings in users.recipe.transcripts:
        for name, path in _of_this_project(settings, users):
            if settings.rows:
                if not home.status(name):
                    _copy_rows(path, f"{folders.scratch}/transcripts", settings.rows, users.folder)
                    _copy(f"{folders.scratch}/transcripts", name, home)
                continue
            theirs, ours = _version(look(path)), _version(home.status(name))
            if theirs != copied.get(name) and ours in ([], copied.get(name)):
                with suppress(FileNotFoundError):
                    copied[name] = _copy(path, name, home)
    if copied != before:
        write_own(record, json.dumps(copied).encode())


def _of_this_project(settings: TranscriptSettings, users: UsersFiles) -> Iterator[tuple[str, str]]:
    # JavaScript takes an emoji for two characters.
    slug = re.sub("[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", users.folder)
    pattern = tables.filled(settings.files, {"slug": slug})
    owner = tables.filled(settings.owner, {"folder": re.escape(users.folder)})
    for name, path in users.matching(pattern):
        if not owner or re.search(owner, _start_of(os.path.join(path, settings.owner_file).rstrip("/"))):
            real = os.path.realpath(path)
            inner = [f"/{each}" for each in entries_under(real)] if os.path.isdir(real) else [""]
            yield from ((name + each, real + each) for each in inner if is_file(real + each))


def _start_of(path: str) -> str:
    if not is_file(path):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read(_START_BYTES))


def _version(status: os.stat_result | None) -> list[int]:
    return [status.st_size, status.st_mtime_ns] if status else []


def _copy(path: str, name: str, home: PrivateHome) -> list[int]:
    with open(path, "rb") as source, home.writing(name) as copy:
        status = os.fstat(source.fileno())
        shutil.copyfileobj(source, copy)
        copy.flush()
        # Agents find the latest conversation by this.
        os.utime(copy.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))
        return _version(os.fstat(copy.fileno()))


def _copy_rows(source: str, target: str, rows: Mapping[str, str], folder: str) -> None:
    """The other tables are made, and stay empty."""
    try:
        with closing(sqlite3.connect(Path(target).as_uri(), uri=True)) as database, database:
            database.execute("ATTACH ? AS theirs", (f"{Path(source).as_uri()}?mode=ro",))
            query = (
                "SELECT name, sql FROM theirs.sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite%'"
            )
            schema = dict(database.execute(query).fetchall())
            for statement in schema.values():
                database.execute(statement)
            for table in filter(schema.__contains__, rows):
                copying = f'INSERT INTO main."{table}" SELECT * FROM theirs."{table}" WHERE {rows[table]}'
                database.execute(copying, {"folder": folder})
    except sqlite3.Error as error:
        raise ConfigError(f"Earlier conversations could not be copied from {source}: {error}.") from None
