"""Reads unified diffs, with or without git's headers."""

import os
import re

from handrail.core.errors import Invalid
from handrail.tools.files.patch.model import Chunk, Operation, anchor_in, bad_line

_NO_FILE = "/dev/null"
_RANGES = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+\d+(?:,(\d{1,12}))? @@")
_GIT_FIELD = re.compile(r"(rename from|rename to|new file mode|deleted file mode|new mode|old mode) (.*)")
_UNSUPPORTED = ("Binary files ", "GIT binary patch", "copy from ")
_MODES = {"100644": 0o644, "100755": 0o755}


def parse_unified(lines: list[str], verbatim: list[str]) -> list[Operation]:
    """`verbatim` has the same lines, each with the CR that it may end in."""
    reader = _Reader(lines, verbatim)
    operations = []
    while reader.find_file():
        operations.append(reader.operation())
    return operations


class _Reader:
    def __init__(self, lines: list[str], verbatim: list[str]) -> None:
        self._lines = lines
        self._verbatim = verbatim
        self._index = 0

    def _line(self, ahead: int = 0) -> str:
        index = self._index + ahead
        return self._lines[index] if index < len(self._lines) else "\0"

    def _at_names(self) -> bool:
        return self._line().startswith("--- ") and self._line(1).startswith("+++ ")

    def find_file(self) -> bool:
        """Skip commit messages and the like, but nothing that was meant as a change."""
        while self._index < len(self._lines):
            line = self._line()
            if line.startswith("diff --git ") or self._at_names():
                return True
            if line.startswith(("@@", *_UNSUPPORTED)):
                raise bad_line(self._index, line, "`--- OLD` and `+++ NEW` lines, then changes to text")
            self._index += 1
        return False

    def operation(self) -> Operation:
        fields = self._git_header() if self._line().startswith("diff --git ") else {}
        if self._at_names():
            old, new = _without_prefixes(_name(self._line()[4:]), _name(self._line(1)[4:]))
            self._index += 2
        else:
            old = _NO_FILE if "new file mode" in fields else fields["path"]
            new = _NO_FILE if "deleted file mode" in fields else fields["path"]
        chunks = []
        while self._line().startswith("@@"):
            chunks.append(self._chunk(is_new_file=old == _NO_FILE))
        mode = _mode(fields.get("new mode") or fields.get("new file mode"))
        if old == _NO_FILE:
            return Operation("add", new, chunks=chunks, mode=mode if mode == 0o755 else None)
        if new == _NO_FILE:
            return Operation("delete", old, chunks=chunks)
        if "rename from" in fields and "rename to" in fields:
            return Operation("update", _name(fields["rename from"]), _name(fields["rename to"]), chunks, mode)
        if not chunks and mode is None:
            raise Invalid(f"Not applied: the diff of {new} has no changes. Start each with an `@@` line.")
        return Operation("update", new, None, chunks, mode)

    def _git_header(self) -> dict[str, str]:
        both = self._line().removeprefix("diff --git ")
        half = len(both) // 2
        fields = {"path": _without_prefixes(_name(both[:half]), _name(both[half + 1 :]))[1]}
        self._index += 1
        while True:
            line = self._line()
            if field := _GIT_FIELD.fullmatch(line):
                fields[field[1]] = field[2]
            elif line.startswith(_UNSUPPORTED):
                raise bad_line(self._index, line, "changes to text. Apply binary patches and copies with git")
            elif not line.startswith(("index ", "similarity ", "dissimilarity ")):
                return fields
            self._index += 1

    def _chunk(self, is_new_file: bool) -> Chunk:
        """Models miscount, so the counts in the header only settle what the lines leave open."""
        header = self._index
        ranges = _RANGES.match(self._line())
        owed_old, owed_new = (int(ranges[2] or 1), int(ranges[3] or 1)) if ranges else (0, 0)
        chunk = Chunk(line_number=max(int(ranges[1]) - bool(owed_old), 0) if ranges else None)
        chunk.anchors += filter(None, [anchor_in(self._line())])
        promises_old = owed_old > 0
        self._index += 1
        while self._in_chunk(owed_old > 0, owed_new > 0):
            mark, text = self._line()[:1] or " ", self._line()[1:]
            if mark != "\\":
                chunk.lines.append((mark, text))
                chunk.verbatim.append((mark, self._verbatim[self._index].removeprefix(mark) + "\n"))
                owed_old, owed_new = owed_old - (mark != "+"), owed_new - (mark != "-")
            else:
                chunk.note_no_newline()
            self._index += 1
        self._refuse_stray_line()
        if not chunk.lines:
            raise bad_line(header, self._lines[header], "lines after it that start with a space, `-` or `+`")
        if is_new_file and chunk.new != [text for _, text in chunk.lines]:
            raise bad_line(header, self._lines[header], "no `-` lines after it, for the file is new")
        if promises_old and not chunk.old and not is_new_file:
            raise bad_line(
                header, self._lines[header], "context lines after it, to show where the new ones go"
            )
        return chunk

    def _in_chunk(self, owes_old: bool, owes_new: bool) -> bool:
        line = self._line()
        if self._at_names():
            return owes_old and owes_new and not self._line(2).startswith("@@")
        if line == "-- " and not owes_old and self._line(1)[:1].isalnum():
            return False  # the signature of a mailed patch
        if line:
            return line[0] in " +-\\"
        return (owes_old and owes_new) or self._change_follows()

    def _change_follows(self) -> bool:
        """Whether more `-` or `+` lines come before the next header."""
        for ahead in range(1, min(len(self._lines) - self._index, 200)):
            line = self._line(ahead)
            if line.startswith(("@@", "diff ", "--- ", "From ")):
                return False
            if line.startswith(("+", "-")):
                return True
        return False

    def _refuse_stray_line(self) -> None:
        # Context that lost its leading space would end the chunk early, and the rest would be dropped.
        line = self._line()
        if not line.startswith(("@@", "diff ", "--- ", "-- ", "Index: ")) and self._change_follows():
            raise bad_line(self._index, line, "a line that starts with a space, `-` or `+`")


def _name(field: str) -> str:
    name = field.partition("\t")[0].strip()
    if not (len(name) > 1 and name[0] == name[-1] == '"'):
        return name
    try:
        return os.fsdecode(name[1:-1].encode().decode("unicode_escape").encode("latin-1"))
    except UnicodeError:
        raise Invalid(
            f"Not applied: the file name {name[:200]!r} has a bad escape. Write it plainly."
        ) from None


def _without_prefixes(old: str, new: str) -> tuple[str, str]:
    if (old.startswith("a/") or old == _NO_FILE) and (new.startswith("b/") or new == _NO_FILE):
        return old.removeprefix("a/"), new.removeprefix("b/")
    return old, new


def _mode(text: str | None) -> int | None:
    if text is not None and text not in _MODES:
        raise Invalid(f"Not applied: mode {text[:20]} is not that of a plain file. Apply this diff with git.")
    return _MODES.get(text or "")
