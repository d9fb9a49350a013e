"""The record of the protected paths that are the user's own. It outlives a session that is killed."""

import marshal
import os
import stat
from dataclasses import dataclass
from typing import NamedTuple

from handrail.core.paths import parent_of
from handrail.files.disk import Signature, is_folder, link_target, look, read_small, signature, write_own
from handrail.files.walk import pass_over, walk

_FORMAT = 1
_MOST_CONTENT = 32 * 1024 * 1024
_UNSEEN_SECONDS = 1.0
"""How long after its last pulse a killed session's commands may have lived."""


class Kept(NamedTuple):
    """A protected path as it was. Its entries are by suffix: "" is the path itself, "/a" one under it."""

    parent: int
    """The inode of its folder."""
    signatures: dict[str, Signature]
    contents: dict[str, bytes]


@dataclass(frozen=True)
class Ledger:
    began: int
    """When the session opened, by the clock of file times."""
    masked: bool
    """Masks keep commands from changing the paths in `kept`. Otherwise they are restored afterwards."""
    kept: dict[str, Kept]
    bare: set[str]
    """The user's bare repositories."""


def record(path: str, deep: bool, with_contents: bool) -> Kept | None:
    """A link's target is always kept, since no mask can hold a link in place."""
    parent = look(parent_of(path))
    kept = Kept(parent.st_ino if parent else 0, {}, {})
    room = _MOST_CONTENT if with_contents else -1
    listings = walk(os.path.realpath(path), on_error=pass_over) if deep and is_folder(path) else ()
    suffixes = [f"/{listing.prefix}{entry.name}" for listing in listings for entry in listing.entries]
    for suffix in ("", *suffixes):
        if (found := look(path + suffix)) is None:
            continue
        kept.signatures[suffix] = (found.st_ino, found.st_mode, found.st_size, found.st_ctime_ns)
        if stat.S_ISDIR(found.st_mode):
            kept.contents[suffix] = b""
        elif (content := _content(path + suffix, found, room)) is not None:
            kept.contents[suffix] = content
            room -= len(content)
    return kept if kept.signatures else None


def is_intact(path: str, kept: Kept) -> bool:
    """Git never runs its sample hooks, which are most of what a repository has here."""
    recorded = kept.signatures.items()
    return all(suffix.endswith(".sample") or signature(path + suffix) == found for suffix, found in recorded)


def holds_the_same(before: Kept, now: Kept) -> bool:
    """As far as contents were kept, and with no entry added."""
    return now.signatures.keys() <= before.signatures.keys() and all(
        now.contents.get(suffix) == content and now.signatures[suffix][1] == before.signatures[suffix][1]
        for suffix, content in before.contents.items()
    )


def save(ledger: Ledger, session: str) -> None:
    kept = {path: tuple(entry) for path, entry in ledger.kept.items()}
    write_own(
        f"{session}/ledger", marshal.dumps((_FORMAT, ledger.began, ledger.masked, kept, ledger.bare), 4)
    )


def load(session: str) -> Ledger | None:
    try:
        with open(f"{session}/ledger", "rb") as file:
            version, began, masked, kept, bare = marshal.load(file)
        if version != _FORMAT:
            return None
        return Ledger(began, masked, {path: Kept(*entry) for path, entry in kept.items()}, bare)
    except (OSError, ValueError, EOFError, TypeError):
        return None


def save_made(made: dict[str, Kept], file: str) -> None:
    write_own(file, marshal.dumps((_FORMAT, {path: tuple(entry) for path, entry in made.items()}), 4))


def load_made(file: str) -> dict[str, Kept]:
    """If the record is lost, those files count as the user's, which errs on the safe side."""
    try:
        with open(file, "rb") as stored:
            version, made = marshal.load(stored)
        return {path: Kept(*entry) for path, entry in made.items()} if version == _FORMAT else {}
    except (OSError, ValueError, EOFError, TypeError):
        return {}


def time_of_death(session: str) -> int:
    """The latest that a killed session's commands can have changed a file."""
    pulse, ended = look(f"{session}/pulse"), look(f"{session}/scratch/ended")
    last_seen = pulse.st_mtime_ns if pulse else 0
    if ended and ended.st_mtime_ns >= last_seen:
        return ended.st_mtime_ns
    return last_seen + int(_UNSEEN_SECONDS * 1e9)


def _content(path: str, found: os.stat_result, room: int) -> bytes | None:
    if not stat.S_ISLNK(found.st_mode):
        return read_small(path, room) if found.st_size <= room else None
    return os.fsencode(target) if (target := link_target(path)) else None
