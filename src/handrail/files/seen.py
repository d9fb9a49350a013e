"""Whether the agent has seen enough of a file to change it: the lines to edit, or all to overwrite it."""

import re
from collections.abc import Sequence

from handrail.core.changes import Put
from handrail.core.diff import unified_diff
from handrail.core.errors import Failed
from handrail.core.paths import Target
from handrail.core.text import Splice
from handrail.core.view import WHOLE, SpanCheck
from handrail.files.reads import ReadRecord
from handrail.files.shown import ShownLines, ShownRecord, lines_of

_LONGEST_STALE_DIFF = 4000
# Results clip long lines.
_LONG_LINE = 200
_LINE_END = re.compile(r"[\r\n]|\Z")


class SeenFiles:
    def __init__(self) -> None:
        self.reads = ReadRecord()
        self.shown = ShownRecord()

    def ensure_whole(self, target: Target, content: bytes) -> None:
        read = self.reads.get(target.path) if self.reads.holds(target.path, content) else None
        if (read and read.is_whole) or self.shown.has_all(target.path, content):
            return
        if read is None:
            shown = self.shown.lines(target.path, content)
            raise self._unread(target, content, "all of it" if shown else "it")
        if read.first_unread is None:
            raise Failed(
                f"Not changed: this would replace all of {target.shown}, and read has clipped long lines of "
                "it. Change a part with edit, print it whole with cat, or delete it first."
            )
        raise Failed(
            f"Not changed: this would replace all of {target.shown}, and you have read only a part. "
            f"Read on with offset={read.first_unread}, or change a part with edit."
        )

    def follow(self, put: Put) -> None:
        """The agent has made this change itself, so what it knew of the file stays current."""
        path, before = put.target.path, put.before
        is_whole = before is None or self.shown.has_all(path, before)
        if is_whole or self.reads.holds(path, before or b""):
            self.reads.note(path, put.content, WHOLE if is_whole else None)
            self.reads.just_written.add(path)
        if before is not None:
            self.shown.follow(path, before, put.content)

    def span_check(self, target: Target, content: bytes) -> SpanCheck:
        if self.reads.holds(target.path, content):
            return lambda text, splices: None
        shown = self.shown.lines(target.path, content)
        if shown is None:
            raise self._unread(target, content)
        original: set[str] | None = None

        def check(text: str, splices: Sequence[Splice]) -> None:
            nonlocal original
            # A later edit of the same call may build on the lines that an earlier one made.
            original = original or set(lines_of(text))
            known = set(lines_of(text)) - original
            for start, end, _ in splices:
                if not _was_shown(shown, text, start, end, known):
                    line = text.count("\n" if "\n" in text else "\r", 0, start) + 1
                    raise self._unread(target, content, f"all of the text to replace at line {line}")

        return check

    def _unread(self, target: Target, content: bytes, what: str = "it") -> Failed:
        name, read = target.shown, self.reads.get(target.path)
        if read is None and what == "it" and self.shown.knows(target.path):
            return Failed(f"Not changed: {name} has changed since it was shown. Read it first.")
        if read is None:
            return Failed(f"Not changed: {name} exists, and you have not read {what}. Read it first.")
        message = f"Not changed: {name} has changed since you read it. Read it again first."
        if read.content is not None:
            diff = unified_diff(name, read.content, content, most=_LONGEST_STALE_DIFF)
            message += f"\nWhat changed:\n{diff}"
        return Failed(message)


def _was_shown(shown: ShownLines, text: str, start: int, end: int, known: set[str]) -> bool:
    """Whether the lines that a span touches were. `known` holds those that were looked up before."""
    span = text[start:end]
    if span.strip():
        start, end = start + len(span) - len(span.lstrip()), start + len(span.rstrip())
    before = text[max(start - _LONG_LINE, 0) : start]
    after = text[end : end + _LONG_LINE]
    around = _LINE_END.split(before[::-1])[0][::-1] + text[start:end] + _LINE_END.split(after)[0]
    parts = list(lines_of(span))
    for line, part in zip(lines_of(around), parts or [""], strict=False):
        if line not in known and not (shown.times(line) or (len(line) > _LONG_LINE and shown.has_part(part))):
            return False
        known.add(line)
    return True
