"""Says what history does not cover."""

from collections.abc import Mapping
from contextlib import suppress

from handrail.core.wording import listed, size
from handrail.files.disk import look
from handrail.files.walk import pass_over, walk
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
    if (found := look(folder)) and found.st_ctime_ns >= since_ns:
        return True
    for listing in walk(folder, on_error=pass_over, limit=_MOST_ENTRIES_TRIED):
        with suppress(OSError):
            if any(status.st_ctime_ns >= since_ns for status in listing.statuses().values()):
                return True
    return False
