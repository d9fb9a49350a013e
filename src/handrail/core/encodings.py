"""Which encoding some bytes are in: by their mark, as UTF-8, by chardet, or as a caller names it."""

import codecs
from dataclasses import dataclass

from handrail.core.errors import Failed

SAMPLE_BYTES = 64 * 1024

_CONTROLS = bytes([*range(7), *range(14, 26), *range(28, 32)])
# Python lists these as text encodings, but no file is saved in them.
_NOT_CHARSETS = {"charmap", "idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape", "utf-7"}
# chardet gives a word or two less than this, and often mistakes their encoding.
_CONFIDENT = 0.4


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    bom: bytes = b""
    guessed: bool = False
    doubtful: bool = False
    """The guess is good enough to show the text, but not to encode more."""
    named: bool = False

    @property
    def unit(self) -> int:
        """The bytes in its smallest character."""
        return {"utf-16": 2, "utf-32": 4}.get(self.name[:6], 1)

    @property
    def errors(self) -> str:
        """The handler under which invalid bytes survive a round trip."""
        return "surrogateescape" if self.unit == 1 else "surrogatepass"

    @property
    def shifts(self) -> bool:
        """Whether escapes switch the character set, so that a piece means nothing without those before it."""
        return self.name.startswith(("iso2022", "hz"))

    def keeps(self, raw: bytes) -> bool:
        """Whether each character keeps its place in a round trip. cp932 spells a few in two ways."""
        body = raw[len(self.bom) : len(raw) - len(raw) % self.unit]
        try:
            again = body.decode(self.name, self.errors).encode(self.name, self.errors)
        except UnicodeError:
            return False
        return again == body if self.shifts else len(again) == len(body)

    def __str__(self) -> str:
        guess = " (a doubtful guess)" if self.doubtful else " (a guess)" * self.guessed
        return self.name + " with a BOM" * bool(self.bom) + guess


UTF8 = Encoding()

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKED = [
    Encoding(name, "\ufeff".encode(name))
    for name in ("utf-8", "utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
]


def decode(raw: bytes, declared: str | None = None) -> str:
    """Text to show, with U+FFFD for damage. Only a byte order mark outranks the `declared` codec."""
    encoding = marked_encoding(raw)
    if not encoding.bom:
        encoding = Encoding(declared) if declared else detect_encoding(raw) or UTF8
    # Incrementally, since the bytes may have been cut inside a character.
    return codecs.getincrementaldecoder(encoding.name)("replace").decode(raw[len(encoding.bom) :])


def marked_encoding(raw: bytes) -> Encoding:
    """What the byte order mark says, or plain UTF-8 if there is none."""
    return next((encoding for encoding in _MARKED if raw.startswith(encoding.bom)), UTF8)


def detect_encoding(raw: bytes) -> Encoding | None:
    """The encoding of a file, or of its beginning. None if it is binary."""
    if (marked := marked_encoding(raw)).bom:
        return marked
    head = raw[:SAMPLE_BYTES]
    # UTF-16, UTF-32 and ISO 2022 can pass for UTF-8.
    if b"\0" in head or b"\x1b$" in head:
        guess = _guess(head)
        if guess.unit > 1 or (guess.shifts and guess.keeps(raw)):
            return guess
        if b"\0" in head and _control_share(head) > 0.03:
            return None
    if raw.isascii() or (soundness := _soundness(raw, "utf-8")) == float("inf"):
        return UTF8
    if b"\0" in head or _control_share(head) > 0.05:
        return None
    # chardet never answers UTF-8 for damaged text. Other encodings spell a UTF-8 character only by accident.
    if soundness >= 1:
        return UTF8 if soundness >= 3 else Encoding(guessed=True, doubtful=True)
    return _guess(_telling_lines(raw))


def codec_name(label: str) -> str | None:
    """Python's name for an encoding of text files, or None if the label names none."""
    try:
        name = codecs.lookup(label).name
        "a".encode(name)
    except (LookupError, ValueError):
        return None
    return None if name in _NOT_CHARSETS else name


def named_encoding(name: str, raw: bytes, file: str) -> Encoding:
    """The encoding that a caller gives, by its `codec_name`. Raises `Failed` unless the bytes are in it."""
    # An empty file has no mark yet. It takes the byte order that Python writes.
    marked = marked_encoding(raw or "".encode(name))
    name = name.removesuffix("-sig")
    if marked.bom:
        if name not in (marked.name, marked.name[:6]):
            raise Failed(f"{file} is in {marked}, not in {name}. Leave out `encoding`.")
        return Encoding(marked.name, marked.bom, named=True)
    if name in ("utf-16", "utf-32"):
        raise Failed(f"{file} has no BOM to tell its byte order. Set `encoding` to {name}-le or {name}-be.")
    encoding = Encoding(name, named=True)
    # A wrong legacy encoding still makes characters of most bytes, so it is allowed far less damage.
    least = 1 if name == "utf-8" else 20
    if not encoding.keeps(raw) or (encoding.unit == 1 and _soundness(raw, name) < least):
        raise Failed(
            f"{file} is not in {name}: its bytes do not come back when decoded and encoded in it. "
            "Give another `encoding`, or leave it out to see a guess."
        )
    return encoding


def _guess(sample: bytes) -> Encoding:
    import chardet  # slow to load, and most sessions meet only UTF-8

    era = chardet.EncodingEra
    found = chardet.detect(
        sample,
        prefer_superset=True,
        compat_names=False,
        # The rarest code pages win by chance, and Python's shift_jis_2004 reads a backslash as a yen sign.
        encoding_era=era.ALL & ~(era.MAINFRAME | era.LEGACY_REGIONAL),
        exclude_encodings=["shift_jis_2004"],
    )
    name = codec_name(found["encoding"] or "")
    return Encoding(name or "utf-8", guessed=True, doubtful=not name or found["confidence"] < _CONFIDENT)


def _telling_lines(raw: bytes) -> bytes:
    """Those that are not ASCII or may declare a charset. Among much code, chardet overlooks a comment."""
    return b"".join(
        line
        for number, line in enumerate(raw.splitlines(keepends=True))
        if not line.isascii() or number < 2 or (number < 30 and b"charset" in line.lower())
    )


def _soundness(raw: bytes, name: str) -> float:
    """How many valid characters beyond ASCII there are for each invalid byte."""
    try:
        raw.decode(name)
    except UnicodeDecodeError:
        text = raw.decode(name, "ignore")
        invalid = len(raw) - len(text.encode(name, "ignore"))
        return (len(text) - len(text.encode("ascii", "ignore"))) / max(invalid, 1)
    return float("inf")


def _control_share(sample: bytes) -> float:
    return 1 - len(sample.translate(None, _CONTROLS)) / len(sample)
