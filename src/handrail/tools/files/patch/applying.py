"""Splices a file's chunks into its bytes. Context lines stay as the file has them."""

from collections.abc import Iterator

from handrail.core.errors import Failed
from handrail.core.text import Document, Splice
from handrail.tools.files.blocks import NumberedLines
from handrail.tools.files.patch.locating import Locator, Place
from handrail.tools.files.patch.model import Chunk
from handrail.tools.files.patch.verbatim import apply_verbatim
from handrail.tools.files.spaces import with_spaces_kept


def apply_chunks(document: Document, chunks: list[Chunk]) -> tuple[bytes, list[str]]:
    """The new content, and the steps other than the exact one that it took to place the chunks."""
    if (content := apply_verbatim(document, chunks)) is not None:
        return content, []
    lines = NumberedLines(document.text)
    locator = Locator(lines, document.name)
    splices: list[Splice] = []
    steps = []
    for number, chunk in enumerate(chunks, 1):
        _drop_bom(chunk, document)
        place = locator.locate(chunk, number)
        steps.append(place.step)
        old = chunk.old
        for first, last, added in _runs(chunk, place, document.name):
            ends = [line[len(line.rstrip("\r\n")) :] for line in map(lines.whole, range(first, last))]
            local = document.line_end_at(lines.start(max(last - 1, 0))) or "\n"
            ends += [local] * (len(added) - len(ends))
            text = "".join(line + (end or local) for line, end in zip(added, ends, strict=False))
            start, stop = lines.start(first), lines.start(last)
            given = "\n".join(old[first - place.line : last - place.line])
            splices.append(Splice(start, stop, with_spaces_kept(text, given, document.text[start:stop])))
    splices = _with_ending(document, splices, chunks[-1].final_newline if chunks else None)
    return document.spliced(splices), [step for step in dict.fromkeys(steps) if step != "exactly"]


def _drop_bom(chunk: Chunk, document: Document) -> None:
    """git shows the BOM as part of the first line."""
    if document.encoding.bom and chunk.line_number == 0:
        chunk.lines = [(mark, text.removeprefix("\ufeff")) for mark, text in chunk.lines]


def _runs(chunk: Chunk, place: Place, name: str) -> Iterator[tuple[int, int, list[str]]]:
    """Each stretch between context lines: the range of lines to remove, and the lines to add."""
    first = last = place.line
    added: list[str] = []
    for mark, text in [*chunk.lines, (" ", "")]:
        if mark == "-":
            last += 1
        elif mark == "+":
            text = text.removesuffix("\r")
            moved = place.reindent.line(text) if any(place.reindent) else text
            if moved is None:
                raise Failed(
                    f"Not applied: a chunk is indented further than {name} is. Use the file's indentation."
                )
            added.append(moved)
        else:
            if added or last > first:
                yield first, last, added
            first = last = last + 1
            added = []


def _with_ending(document: Document, splices: list[Splice], final_newline: bool | None) -> list[Splice]:
    """A file that lacks its final newline goes on lacking it, unless the patch says otherwise."""
    end, is_unended = len(document.text), document.text[-1:] not in "\r\n"
    appended = next((at for at, splice in enumerate(splices) if splice.start == end), None)
    replaced = any(splice.start < end == splice.end for splice in splices)
    if appended is not None and not replaced and is_unended:
        splices.insert(appended, Splice(end, end, document.line_end_at(end) or "\n"))
    if (is_unended if final_newline is None else not final_newline) and splices and splices[-1].end == end:
        splices[-1] = splices[-1]._replace(text=splices[-1].text.removesuffix("\n").removesuffix("\r"))
    return splices
