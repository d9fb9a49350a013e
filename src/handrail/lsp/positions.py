"""The protocol's names for files, and for places in them: lines from 0, and UTF-16 units within a line."""

import os
import re
from functools import cached_property
from itertools import accumulate
from urllib.parse import quote, unquote_to_bytes, urlsplit

from handrail.core.text import Document, split_lines
from handrail.lsp.framing import Json

_STRAY = re.compile("[\ud800-\udfff]")


def uri_of(path: str) -> str:
    return "file://" + quote(os.fsencode(path))


def path_of(uri: str) -> str | None:
    """None for what is not a local file."""
    parts = urlsplit(uri)
    path = os.fsdecode(unquote_to_bytes(parts.path))
    is_local = parts.scheme == "file" and parts.netloc in ("", "localhost")
    return os.path.normpath(path) if is_local and path.startswith("/") and "\0" not in path else None


def units(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


class Source:
    """A file as a server is given it. A stray byte becomes U+FFFD, so offsets match the document's."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.text = document.text if document.text.isascii() else _STRAY.sub("\ufffd", document.text)

    @property
    def is_plain(self) -> bool:
        """Whether a server that reads the file by itself is sure to see the same text."""
        return self.text.encode() == self.document.raw

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate(map(len, self.lines), initial=0))

    def line(self, index: int) -> str:
        """Without its end. Empty if there is no such line."""
        return self.lines[index].rstrip("\r\n") if 0 <= index < len(self.lines) else ""

    def position(self, index: int, column: int) -> Json:
        return {"line": index, "character": units(self.line(index)[:column])}

    def column(self, index: int, character: int) -> int:
        """In characters. As the protocol has it, a place past the line's end means its end."""
        encoded = self.line(index).encode("utf-16-le")[: 2 * max(character, 0)]
        return len(encoded.decode("utf-16-le", "ignore"))

    def offset(self, position: Json) -> int:
        index = min(max(position["line"], 0), len(self.lines))
        return int(self._starts[index]) + self.column(index, position["character"])
