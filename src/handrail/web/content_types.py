"""What a response says that it holds: text or not, HTML or not, and in which charset."""

import re

from handrail.core.encodings import codec_name, marked_encoding

_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_IN_MARKUP = re.compile(
    rb"""<(?:meta\b[^<>]*?charset|\?xml\b[^<>]*?encoding)\s*=\s*["']?([\w.:-]{1,40})""", re.I
)
_HTML_OPENING = re.compile(r"\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
_BINARY_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip")
_SNIFFED_BYTES = 4096

# Browsers read these labels as their supersets, and pages rely on it.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "gb2312": "gb18030",
    "shift_jis": "cp932",
    "utf-16": "utf-16-le",
    "utf-32": "utf-32-le",
}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_binary(content_type: str, opening: bytes) -> bool:
    kind = media_type(content_type)
    if kind.startswith(_BINARY_TYPES) and not kind.endswith("+xml"):
        return True
    if marked_encoding(opening).bom or "utf-16" in content_type.lower():
        return False
    return b"\0" in opening[:_SNIFFED_BYTES] or opening.startswith(b"%PDF-")


def is_html(content_type: str, text: str) -> bool:
    kind = media_type(content_type)
    return kind in ("text/html", "application/xhtml+xml") or (not kind and bool(_HTML_OPENING.match(text)))


def declared_charset(content_type: str, body: bytes) -> str | None:
    """The first codec that the header names, or else the markup."""
    labels = _IN_HEADER.findall(content_type)
    kind = media_type(content_type)
    if not kind or kind.endswith(("html", "xml")):
        # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        found = (label.decode() for label in _IN_MARKUP.findall(body[:_SNIFFED_BYTES]))
        labels += [label for label in found if not label.lower().startswith(("utf-16", "utf-32"))]
    return next((_SUPERSETS.get(name, name) for name in map(codec_name, labels) if name), None)
