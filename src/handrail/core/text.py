"""A file's text, and how to put changes back into its bytes without touching any others."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from handrail.core.encodings import Encoding, detect_encoding
from handrail.core.errors import Failed

_OTHER_BREAKS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_WORD = re.compile(r"[\w\x80-\U0010ffff]+")


class Splice(NamedTuple):
    """Replace the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


class Document:
    """Stray bytes appear in `text` as lone surrogates. The BOM is not part of it."""

    def __init__(self, raw: bytes, name: str, encoding: Encoding | None = None) -> None:
        """`name` is for messages. Raises `Failed` for a binary file."""
        found = encoding or detect_encoding(raw)
        if found is None:
            raise Failed(f"{name} is a binary file, not text. Use a command to inspect or change it.")
        self.raw = raw
        self.name = name
        self.encoding = found
        try:
            self.text = self._decode(raw)
        except UnicodeDecodeError:
            raise Failed(f"{name} starts as {found} but does not go on so. Use a command on it.") from None

    @cached_property
    def _has_line_feed(self) -> bool:
        return "\n" in self.text

    def line_end_at(self, position: int) -> str | None:
        """How the line at this position ends, or else the one before. None if the text has no line end."""
        text = self.text
        if not self._has_line_feed:
            return "\r" if "\r" in text else None
        feed = text.find("\n", position)
        if feed < 0:
            feed = text.rfind("\n")
        return "\r\n" if text[feed - 1 : feed] == "\r" else "\n"

    def spliced(self, splices: Iterable[Splice]) -> bytes:
        """The bytes with these changes, which must not overlap. Raises `Failed` rather than garble any."""
        if self.encoding.guessed and not self.encoding.keeps(self.raw):
            raise self._unsure("its bytes do not come back when decoded and encoded in that")
        ordered = sorted(splices, key=lambda splice: splice[:2])
        old = memoryview(self.raw)
        pieces: list[bytes | memoryview] = [self.encoding.bom]
        position, offset = 0, len(self.encoding.bom)
        for start, end, new in ordered:
            if not position <= start <= end <= len(self.text):
                raise Failed(f"Not changed: the changes to {self.name} overlap, or lie outside it.")
            if self.encoding.doubtful and _adds_non_ascii(new, self.text[start:end]):
                raise self._unsure("the new text would be garbled if that is wrong")
            kept_end = offset + self._length(position, start)
            pieces += (old[offset:kept_end], self.encode(new))
            position, offset = end, kept_end + self._length(start, end)
        raw = b"".join((*pieces, old[offset:]))
        return self._verified(raw, ordered) if any(map(self._may_fuse, ordered)) else raw

    def _unsure(self, reason: str) -> Failed:
        return Failed(
            f"Not changed: {self.name} may be in {self.encoding.name}, but that is a guess, and {reason}. "
            "Find the `encoding` argument with which read shows the text rightly, and pass it with the edit."
        )

    def _may_fuse(self, splice: Splice) -> bool:
        """Valid UTF-8 shows where each character begins, so only a stray byte can join a neighbour."""
        return self.encoding.name != "utf-8" or "\udc80" <= self.text[splice.end : splice.end + 1] <= "\udcff"

    def _verified(self, raw: bytes, splices: list[Splice]) -> bytes:
        texts: list[str] = []
        position = 0
        for start, end, new in splices:
            texts += (self.text[position:start], new)
            position = end
        text = "".join((*texts, self.text[position:]))
        raw = self.encode(text) if self.encoding.shifts else raw
        if self._decode(raw) != text:
            raise Failed(
                f"Not changed: in {self.name}, the new text would fuse with a stray byte beside it into "
                "another character. Change that place with a command."
            )
        return raw

    def encode(self, new: str) -> bytes:
        """New text in this file's encoding. Raises `Failed` for what that cannot hold."""
        name = self.encoding.name
        try:
            encoded = new.encode(name)
        except UnicodeEncodeError as error:
            raise self._cannot_hold(new[error.start]) from None
        if name != "utf-8" and encoded.decode(name) != new:
            # Some codecs write a look-alike for a character that they lack.
            raise self._cannot_hold(next((c for c in new if c.encode(name).decode(name) != c), new[0]))
        return encoded

    def _cannot_hold(self, character: str) -> Failed:
        return Failed(
            f"Not changed: {self.name} is in {self.encoding}, which cannot hold {character!r} "
            f"(U+{ord(character):04X}). Use an escape or another character, or convert the file first."
            + " If the guess is wrong, pass the right `encoding`."
            * self.encoding.guessed
        )

    def _length(self, start: int, end: int) -> int:
        """In bytes."""
        if self.encoding.name == "utf-8" and self.text.isascii():
            return end - start
        return len(self.text[start:end].encode(self.encoding.name, self.encoding.errors))

    def _decode(self, raw: bytes) -> str:
        whole_units = len(raw) - len(raw) % self.encoding.unit
        return raw[len(self.encoding.bom) : whole_units].decode(self.encoding.name, self.encoding.errors)


def _adds_non_ascii(new: str, old: str) -> bool:
    """A word that is carried over gets the bytes that it had, whether or not the guess is right."""
    return not (new.isascii() or "".join(set(_WORD.findall(new)) - set(_WORD.findall(old))).isascii())


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only LF, CRLF and CR end one."""
    if not any(other in text for other in _OTHER_BREAKS):
        return text.splitlines(keepends=True)
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
