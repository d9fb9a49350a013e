"""Says what history does not cover."""

import os
from collections.abc import Mapping

from handrail.core.wording import listed, size
from handrail.history.index import Cover, IndexRow

_MOST_ENTRIES_TRIED = 20_000
_REASONS = {
    Cover.IGNORED: "git-ignored",
    Cover.TOO_LARGE: "too large for history.max_bytes",
    Cover.UNREADABLE: "unreadable",
    Cover.SPECIAL: "socket or device",
    Cover.ARRIVED: "moved in from there, so undo leaves it",
}


def uncovered_note(uncovered: Mapping[str, int]) -> str:
    groups = (
        f"{listed(names, 5)} ({reason})"
        for cover, reason in _REASONS.items()
        if (names := sorted(name for name in uncovered if uncovered[name] == cover))
    )
    return f"Changed, but not covered by undo: {'; '.join(groups)}."


def too_large_note(largest: list[tuple[str, IndexRow]], max_bytes: int) -> str:
    names = listed([f"{key} ({size(row.size)})" for key, row in largest])
    return (
        f"The workspace is too large for its history, whose limit is {size(max_bytes)}. "
        f"Undo does not cover what commands do to some files, such as {names}. "
        "Raise history.max_bytes, or add them to .gitignore."
    )


def was_touched(folder: str, since_ns: int) -> bool:
    """Stands in for the watcher, where it could not say what happened in an ignored folder."""
    waiting, tried = [folder], 0
    while waiting and tried < _MOST_ENTRIES_TRIED:
        try:
            if os.lstat(path := waiting.pop()).st_ctime_ns >= since_ns:
                return True
            with os.scandir(path) as entries:
                for entry in entries:
                    tried += 1
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    elif entry.stat(follow_symlinks=False).st_ctime_ns >= since_ns:
                        return True
        except OSError:
            continue
    return False
