"""Puts other text in the place of values, however they are spelled, also in text that comes in pieces."""

import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from urllib.parse import quote, quote_plus, unquote

Watch = Callable[[str], None] | None
"""Is shown each piece before it is passed on, and may raise."""

# In JSON, by Go, Gson and .NET.
_ALSO_ESCAPED = {"<>&": r"\u%04x", "<>&='": r"\u%04x", "<>&'+`": r"\u%04X"}


def spellings(value: str) -> tuple[str, ...]:
    """As it is, and as JSON, URLs and HTML have it. Those of two values correspond."""
    in_json = json.dumps(value)[1:-1]
    in_url = [quote(value, safe, errors="replace") for safe in ("", "/")] + [
        quote_plus(value, errors="replace")
    ]
    return (
        value,
        in_json,
        in_json.replace("/", "\\/"),
        *(re.sub(f"[{chars}]", partial(_escaped, form), in_json) for chars, form in _ALSO_ESCAPED.items()),
        *in_url,
        *(re.sub("%..", lambda found: found[0].lower(), each) for each in in_url),
        *(each.replace("%", "%25") for each in in_url),
        html.escape(value),
        unquote(value),
    )


def _escaped(form: str, found: re.Match[str]) -> str:
    return form % ord(found[0])


class Replacer:
    def __init__(self, replacements: Mapping[str, str]) -> None:
        self.replacements = replacements

    def replace(self, text: str) -> str:
        """Values that overlap all go. Otherwise one that a command chose could break up another."""
        found = [(start, old) for old in self.replacements if old in text for start in _starts(text, old)]
        if not found:
            return text
        pieces: list[str] = []
        end = 0
        for start, old in sorted(found, key=lambda each: (each[0], -len(each[1]))):
            if start + len(old) > end:
                pieces += text[end:start], self.replacements[old]
                end = start + len(old)
        return "".join(pieces) + text[end:]

    def settled_length(self, text: str) -> int:
        """How much of the text can be passed on, whatever follows. The rest may be the start of a value."""
        length = min((_start_of_part(text, old) for old in self.replacements), default=len(text))
        return self.whole_length(text, length)

    def whole_length(self, text: str, length: int) -> int:
        """The longest start of the text, up to that length, that splits no value."""
        while length < len(text):
            starts = (
                text.find(old, max(length - len(old) + 1, 0), length + len(old)) for old in self.replacements
            )
            if (earlier := min((start for start in starts if start >= 0), default=length)) >= length:
                break
            length = earlier
        return length


class ReplacingStream:
    def __init__(self, replacer: Replacer, watch: Watch = None) -> None:
        self._replacer = replacer
        self._watch = watch
        self._held = ""
        self.has_replaced = False

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def feed(self, piece: bytes, final: bool = False) -> bytes:
        """The replacer has each byte as one character."""
        text = self._held + piece.decode("latin-1")
        length = len(text) if final else self._replacer.settled_length(text)
        self._held = text[length:]
        replaced = self._replacer.replace(settled := text[:length])
        self.has_replaced |= replaced != settled
        passed = replaced.encode("latin-1")
        if self._watch and passed:
            self._watch(passed.decode(errors="replace"))
        return passed


def _starts(text: str, value: str) -> Iterator[int]:
    at = 0
    while (at := text.find(value, at)) >= 0:
        yield at
        at += len(value)


def _start_of_part(text: str, value: str) -> int:
    at = max(len(text) - len(value) + 1, 0)
    while (at := text.find(value[0], at)) >= 0:
        if value.startswith(text[at:]):
            return at
        at += 1
    return len(text)
