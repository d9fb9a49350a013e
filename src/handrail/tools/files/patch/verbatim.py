"""Applies a diff as git does, where a CR and a BOM are part of a line, and only LF ends one."""

from bisect import bisect_left
from dataclasses import replace
from itertools import accumulate, islice

from handrail.core.errors import Failed
from handrail.core.text import Document, Splice
from handrail.tools.files.blocks import occurrences
from handrail.tools.files.patch.model import Chunk

BOM = "\ufeff"


def apply_verbatim(document: Document, chunks: list[Chunk]) -> bytes | None:
    """None unless the diff spells out a CR or a BOM, and has them just as the file does.

    A model sees neither, so what it writes is left to the steps that keep the file's own.
    """
    if not any("\r" in text or text.startswith(BOM) for chunk in chunks for _, text in chunk.verbatim):
        return None
    if document.encoding.bom == BOM.encode() and any(map(_shows_bom, chunks)):
        document = Document(document.raw, document.name, replace(document.encoding, bom=b""))
    text = document.text
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n")[:-1])]
    splices: list[Splice] = []
    for chunk in chunks:
        position = _place(text, starts, chunk, splices[-1].end if splices else 0)
        if position is None:
            _refuse_conversion(document, chunks)
            return None
        splices += _splices(chunk, position)
    return document.spliced(splices)


def _side(chunk: Chunk, marks: str) -> list[str]:
    return [text for mark, text in chunk.verbatim if mark in marks]


def _shows_bom(chunk: Chunk) -> bool:
    return any(text.startswith(BOM) for _, text in chunk.verbatim)


def _place(text: str, starts: list[int], chunk: Chunk, cursor: int) -> int | None:
    """At its line number, or else at the one place that fits."""
    old = "".join(_side(chunk, " -"))

    def fits(position: int) -> bool:
        line = bisect_left(starts, position)
        return (
            position >= cursor
            and starts[line : line + 1] == [position]
            and text.startswith(old, position)
            and (not chunk.at_end or position + len(old) == len(text))
        )

    if chunk.line_number is not None and chunk.line_number < len(starts) and fits(starts[chunk.line_number]):
        return starts[chunk.line_number]
    found = list(islice(filter(fits, occurrences(text, old)), 2)) if old else []
    return found[0] if len(found) == 1 else None


def _splices(chunk: Chunk, position: int) -> list[Splice]:
    """One for each stretch between context lines."""
    splices, start = [], position
    added: list[str] = []
    for mark, text in [*chunk.verbatim, (" ", "")]:
        if mark == "+":
            added.append(text)
            continue
        if mark == " ":
            if added or start < position:
                splices.append(Splice(start, position, "".join(added)))
            start, added = position + len(text), []
        position += len(text)
    return splices


def _refuse_conversion(document: Document, chunks: list[Chunk]) -> None:
    """The forgiving steps would report success, and keep the old line ends or BOM."""
    local = {document.line_end_at(0) == "\r\n"}
    for number, chunk in enumerate(chunks, 1):
        old, new = ({text.endswith("\r\n") for text in _side(chunk, mark) if "\n" in text} for mark in "-+")
        had_bom, has_bom = ("".join(_side(chunk, marks)).startswith(BOM) for marks in (" -", " +"))
        if (old and new and old != new != local) or had_bom != has_bom:
            raise Failed(
                f"Not applied: chunk {number} changes the line ends or the BOM of {document.name}, so the "
                "diff must match that file byte for byte, and it does not. Make the diff again."
            )
