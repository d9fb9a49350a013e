"""A file's text, and how to put changes back into its bytes without touching any others."""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from handrail.core.errors import Failed

SAMPLE_BYTES = 64 * 1024

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONTROLS = bytes([*range(7), *range(14, 26), *range(28, 32)])
_OTHER_BREAKS = "\v\f\x1c\x1d\x1e\x85\u2028\u2029"
_SHIFTING = "iso2022_jp"


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    bom: bytes = b""
    guessed: bool = False

    @property
    def unit(self) -> int:
        """The bytes in its smallest character."""
        return {"utf-16": 2, "utf-32": 4}.get(self.name[:6], 1)

    @property
    def errors(self) -> str:
        """The handler under which invalid bytes survive a round trip."""
        return "surrogateescape" if self.unit == 1 else "surrogatepass"

    def __str__(self) -> str:
        return self.name + " with a BOM" * bool(self.bom) + " (a guess)" * self.guessed


UTF8 = Encoding()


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
        ordered = sorted(splices, key=lambda splice: splice[:2])
        old = memoryview(self.raw)
        pieces: list[bytes | memoryview] = [self.encoding.bom]
        position, offset = 0, len(self.encoding.bom)
        for start, end, new in ordered:
            if not position <= start <= end <= len(self.text):
                raise Failed(f"Not changed: the changes to {self.name} overlap, or lie outside it.")
            kept_end = offset + self._length(position, start)
            pieces += (old[offset:kept_end], self.encode(new))
            position, offset = end, kept_end + self._length(start, end)
        raw = b"".join((*pieces, old[offset:]))
        return self._verified(raw, ordered) if any(map(self._may_fuse, ordered)) else raw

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
        # Where escapes switch the character set, a piece has no meaning apart from those before it.
        raw = self.encode(text) if self.encoding.name == _SHIFTING else raw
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
        )

    def _length(self, start: int, end: int) -> int:
        """In bytes."""
        if self.encoding.name == "utf-8" and self.text.isascii():
            return end - start
        return len(self.text[start:end].encode(self.encoding.name, self.encoding.errors))

    def _decode(self, raw: bytes) -> str:
        whole_units = len(raw) - len(raw) % self.encoding.unit
        return raw[len(self.encoding.bom) : whole_units].decode(self.encoding.name, self.encoding.errors)


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, only LF, CRLF and CR end one."""
    if not any(other in text for other in _OTHER_BREAKS):
        return text.splitlines(keepends=True)
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def detect_encoding(raw: bytes) -> Encoding | None:
    """The encoding of a file, or of its beginning. None if it is binary."""
    for mark, name in _MARKS:
        if raw.startswith(mark):
            return Encoding(name, mark)
    head = raw[:SAMPLE_BYTES]
    if b"\0" in head:
        if wide := _wide_without_mark(head):
            return Encoding(wide, guessed=True)
        if _control_share(head) > 0.03:
            return None
    if raw.isascii():
        return Encoding(_SHIFTING, guessed=True) if b"\x1b$B" in head and _shifts_cleanly(raw) else UTF8
    try:
        raw.decode()
    except UnicodeDecodeError:
        if b"\0" in head or _control_share(head) > 0.05:
            return None
        from handrail.core.legacy import guess_encoding

        name = guess_encoding(raw)
        return Encoding(name, guessed=name != "utf-8")
    return UTF8


def _control_share(sample: bytes) -> float:
    return 1 - len(sample.translate(None, _CONTROLS)) / len(sample)


def _wide_without_mark(head: bytes) -> str | None:
    """Read with the wrong width or byte order, text has no line ends and next to no ASCII."""
    for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
        try:
            text = codecs.getincrementaldecoder(name)().decode(head, final=len(head) < SAMPLE_BYTES)
        except UnicodeDecodeError:
            continue
        plain = len(text.encode("ascii", "ignore"))
        if (plain * 2 > len(text) > 1 or "\n" in text) and re.sub(
            r"[\s\u200b-\u200f]", "", text
        ).isprintable():
            return name
    return None


def _shifts_cleanly(raw: bytes) -> bool:
    try:
        return raw.decode(_SHIFTING).encode(_SHIFTING) == raw
    except UnicodeError:
        return False
