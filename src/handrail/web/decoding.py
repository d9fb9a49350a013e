"""Tells text from binary content, and finds its charset."""

import codecs
import re

_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_IN_MARKUP = re.compile(
    rb"""<(?:meta\b[^<>]*?charset|\?xml\b[^<>]*?encoding)\s*=\s*["']?([\w.:-]{1,40})""", re.I
)
_HTML_OPENING = re.compile(r"\s*<(!doctype html|html|head|body)\b", re.IGNORECASE)
_BINARY_TYPES = ("image/", "audio/", "video/", "font/", "application/pdf", "application/zip")
_SNIFFED_BYTES = 4096

# Browsers read these labels as their supersets, and pages rely on it.
_SUPERSETS = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}
_NOT_CHARSETS = {"idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7", "undefined"}


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_binary(content_type: str, opening: bytes) -> bool:
    kind = media_type(content_type)
    if kind.startswith(_BINARY_TYPES) and not kind.endswith("+xml"):
        return True
    if opening.startswith(tuple(_MARKS)) or "utf-16" in content_type.lower():
        return False
    return b"\0" in opening[:_SNIFFED_BYTES] or opening.startswith(b"%PDF-")


def is_html(content_type: str, text: str) -> bool:
    kind = media_type(content_type)
    return kind in ("text/html", "application/xhtml+xml") or (not kind and bool(_HTML_OPENING.match(text)))


def decode(content_type: str, body: bytes) -> str:
    """By its byte order mark, else the header, else the markup, else as UTF-8, else as Windows-1252."""
    for label in _declared(content_type, body):
        try:
            name = codecs.lookup(label).name
            if name not in _NOT_CHARSETS:
                return body.decode(_SUPERSETS.get(name, name), "replace")
        except (LookupError, ValueError):
            continue
    try:
        # Incrementally, since the body may have been cut inside a character.
        return codecs.getincrementaldecoder("utf-8")().decode(body)
    except UnicodeDecodeError:
        return body.decode("cp1252", "replace")


def _declared(content_type: str, body: bytes) -> list[str]:
    labels = [label for mark, label in _MARKS.items() if body.startswith(mark)]
    labels += _IN_HEADER.findall(content_type)
    kind = media_type(content_type)
    if not kind or kind.endswith(("html", "xml")):
        # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        found = (label.decode() for label in _IN_MARKUP.findall(body[:_SNIFFED_BYTES]))
        labels += [label for label in found if not label.lower().startswith(("utf-16", "utf-32"))]
    return labels
