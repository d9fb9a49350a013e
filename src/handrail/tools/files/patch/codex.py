"""Reads the format that lies between `*** Begin Patch` and `*** End Patch`."""

import re

from handrail.core.errors import Invalid
from handrail.tools.files.patch.model import Chunk, Operation, anchor_in, bad_line

BEGIN, END = "*** Begin Patch", "*** End Patch"
HEADER = re.compile(r"\*\*\* (Add|Delete|Update) File:(.*)")
_MOVE, _END_OF_FILE = "*** Move to:", "*** End of File"
_HEADERS = "`*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH`"


def parse_codex(lines: list[str], begin: int) -> list[Operation]:
    end = next((index for index in reversed(range(len(lines))) if lines[index].strip() == END), None)
    if end is None or end < begin:
        raise Invalid(f"Not applied: the patch has no `{END}` line, so it may be cut short. Send all of it.")
    operations: list[Operation] = []
    index = begin + 1
    while index < end:
        line = lines[index].strip()
        if line in ("", BEGIN, END):
            index += 1
            continue
        header = HEADER.fullmatch(line)
        if not header or not header[2].strip():
            raise bad_line(index, line, _HEADERS)
        stop = next((at for at in range(index + 1, end) if _ends_section(lines[at], header[1])), end)
        operations.append(_section(header[1], header[2].strip(), lines, index + 1, stop))
        index = stop
    return operations


def _ends_section(line: str, action: str) -> bool:
    # In an update, a line with a leading space is context, even if it looks like a header.
    line = line.rstrip() if action == "Update" else line.strip()
    return line == END or bool(HEADER.match(line))


def _section(action: str, path: str, lines: list[str], start: int, stop: int) -> Operation:
    while stop > start and not lines[stop - 1]:
        stop -= 1
    if action == "Update":
        return _update(path, lines, start, stop)
    if start < stop and lines[start].startswith("@@"):
        start += 1
    if start < stop and lines[stop - 1].rstrip() == _END_OF_FILE:
        stop -= 1
    for index in range(start, stop):
        if action == "Delete" and lines[index].strip():
            raise bad_line(index, lines[index], _HEADERS)
        if action == "Add" and lines[index][:1] not in "+":
            raise bad_line(index, lines[index], "`+` before every line of a new file")
    if action == "Delete":
        return Operation("delete", path)
    return Operation("add", path, chunks=[Chunk(lines=[("+", line[1:]) for line in lines[start:stop]])])


def _is_blank_context(lines: list[str], index: int, stop: int) -> bool:
    """An empty line is context that lost its space, unless it only parts two chunks."""
    following = next((line for line in lines[index : min(index + 100, stop)] if line), " ")
    return not following.startswith("@@") and not lines[index - 1].startswith("***")


def _update(path: str, lines: list[str], start: int, stop: int) -> Operation:
    operation = Operation("update", path)
    if start < stop and lines[start].strip().startswith(_MOVE):
        operation.move_to = lines[start].strip().removeprefix(_MOVE).strip()
        start += 1
    # Models slip into the ways of a unified diff.
    if [line[:3] for line in lines[start : start + 3]] == ["---", "+++", "@@ "]:
        start += 2
    chunks = [Chunk()]
    for index in range(start, stop):
        line = lines[index]
        if line.startswith("@@"):
            if chunks[-1].lines:
                chunks.append(Chunk())
            if anchor := anchor_in(line):
                chunks[-1].anchors.append(anchor)
        elif line.rstrip() == _END_OF_FILE:
            chunks[-1].at_end = True
        elif line.startswith("\\ No newline"):
            chunks[-1].note_no_newline()
        elif line[:1] not in " +-":
            raise bad_line(index, line, "`@@`, or a line that starts with a space, `-` or `+`")
        elif line or _is_blank_context(lines, index, stop):
            chunks[-1].lines.append((line[:1] or " ", line[1:]))
    operation.chunks = [chunk for chunk in chunks if chunk.lines]
    if not operation.chunks and operation.move_to is None:
        raise Invalid(
            f"Not applied: the update of {path} has no changes. Add lines that start with `-` or `+`."
        )
    return operation
