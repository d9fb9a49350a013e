"""Cuts a page of lines out of a text file of any size, in flat memory."""

import codecs
from collections.abc import Callable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple

from handrail.core.cutting import LONGEST_SECRET, start_of
from handrail.core.encodings import UTF8, Encoding, detect_encoding
from handrail.core.settings import Limits

CHUNK_BYTES = 1024 * 1024


class TextPage(NamedTuple):
    lines: list[str]
    """Numbered, and ready to show."""
    clipped: int
    total: int | None
    """The lines in the file, if its end came into view."""


class TextStream:
    """A file's text in chunks, with `\\n` for every line end."""

    def __init__(self, file: BinaryIO, head: bytes, encoding: Encoding, stopped: Callable[[], bool]) -> None:
        self.encoding = encoding
        self._file = file
        self._head = head
        self._stopped = stopped

    def __iter__(self) -> Iterator[str]:
        chunks = self._decoded()
        first = next(chunks)
        # A lone CR ends a line only where no LF does, so that line numbers agree with other tools'.
        line_end = "\r" if "\r" in first and "\n" not in first else "\r\n"
        held = ""
        for text in chain([first], chunks):
            text, held = held + text, ""
            if "\r" in text:
                if line_end == "\r\n" and text.endswith("\r"):
                    text, held = text[:-1], "\r"
                text = text.replace(line_end, "\n")
            yield text
        yield held

    def _decoded(self) -> Iterator[str]:
        chunk = self._head[len(self.encoding.bom) :]
        undecided = self.encoding == UTF8 and chunk.isascii()
        decoder = _decoder(self.encoding)
        while chunk and not self._stopped():
            if undecided and not chunk.isascii():
                chunk += self._file.readline(CHUNK_BYTES)
                found = detect_encoding(chunk)
                self.encoding = found if found and found.unit == 1 and not found.bom else UTF8
                decoder, undecided = _decoder(self.encoding), False
            yield decoder.decode(chunk)
            chunk = self._file.read(CHUNK_BYTES)
        yield decoder.decode(b"", final=True)


def _decoder(encoding: Encoding) -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder(encoding.name)("replace")


def page(stream: TextStream, offset: int, limit: int, limits: Limits, room: int) -> TextPage:
    """Up to `limit` lines from line `offset`, in `room` characters."""
    width = min(limits.line_characters, room)
    reader = _LineReader(iter(stream), width + LONGEST_SECRET)
    reader.skip(offset - 1)
    shown: list[str] = []
    clipped = 0
    while len(shown) < limit and (found := reader.next_line()):
        line, length = found
        if length > width:
            line = start_of(line, width)
            line += f"… [{length - len(line):,} more characters]"
        line = f"{reader.passed}\t{line}"
        if (room := room - len(line) - 1) < 0 and shown:
            break
        shown.append(line)
        clipped += length > width
    return TextPage(shown, clipped, reader.total_if_near())


class _LineReader:
    def __init__(self, chunks: Iterator[str], width: int) -> None:
        self.passed = 0
        self._chunks = chunks
        self._width = width
        self._text = ""
        self._position = 0

    def skip(self, lines: int) -> None:
        unended = False
        while (here := self._text.count("\n")) < lines - self.passed:
            self.passed += here
            unended = not self._text.endswith("\n") if self._text else unended
            if not self._advance():
                self.passed += unended
                return
        while self.passed < lines:
            self._position = self._text.index("\n", self._position) + 1
            self.passed += 1

    def next_line(self) -> tuple[str, int] | None:
        """The beginning of the next line, and its whole length."""
        kept, length = "", 0
        while True:
            start = self._position
            feed = self._text.find("\n", start)
            end = len(self._text) if feed < 0 else feed
            kept += self._text[start : min(end, start + self._width - len(kept))]
            length += end - start
            self._position = end + 1
            if feed < 0 and self._advance():
                continue
            if feed < 0 and not length:
                return None
            self.passed += 1
            return kept, length

    def total_if_near(self) -> int | None:
        rest = self._text[self._position :]
        while self._advance():
            if len(rest := rest + self._text) > 2 * CHUNK_BYTES:
                return None
        return self.passed + rest.count("\n") + (rest[-1:] not in "\n")

    def _advance(self) -> bool:
        text = next(self._chunks, None)
        self._text, self._position = text or "", 0
        return text is not None
