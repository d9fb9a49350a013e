"""Edits to JSON with comments and trailing commas, which leave the rest of the text as it is.

Blanked out, those two leave plain JSON with every value in its place. So the standard parser reads it, and
says where each value ends.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

NAME = "JSON"
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*(?s:.*?)\*/)")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Member(NamedTuple):
    """Of an object or a list, as offsets in the text."""

    key: str | None
    start: int
    value: int
    end: int


def parse(text: str) -> Any:
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else {}


def put(text: str, keys: Sequence[str], value: object) -> str:
    """All keys but the last lead to objects that exist."""
    if not _plain(text).strip():
        text += "{}\n" if text[-1:] in ("", "\n") else "\n{}\n"
    plain = _plain(text)
    parent = _find(plain, keys[:-1])
    if old := _named(plain, parent, keys[-1]):
        return text[: old.value] + _written(value, text, _indent_before(text, old.start)) + text[old.end :]
    return _insert(text, parent, f"{json.dumps(keys[-1])}: ", value)


def append(text: str, keys: Sequence[str], item: object) -> str:
    return _insert(text, _find(_plain(text), keys), "", item)


def remove(text: str, keys: Sequence[str]) -> str:
    plain = _plain(text)
    parent = _find(plain, keys[:-1])
    old = _named(plain, parent, keys[-1])
    if old is None:
        return text
    start, comma = old.start, _comma_after(text, old.end)
    if comma is None and (before := _members(plain, parent)[:-1]):
        comma = _comma_after(text, before[-1].end)
    if (indent := _indent_before(text, start)) is not None and re.match(r",?[ \t]*\n", text[old.end :]):
        start -= len(indent) + 1  # Nothing else is on its line, so the line goes too.
    cuts = [(start, old.end), *([] if comma is None else [(comma, comma + 1)])]
    for cut_start, cut_end in sorted(cuts, reverse=True):
        text = text[:cut_start] + text[cut_end:]
    return remove(text, keys)  # A key may be there twice.


def _insert(text: str, parent: int, label: str, value: object) -> str:
    """As the last member, laid out as the one before it."""
    plain = _plain(text)
    last = next(reversed(_members(plain, parent)), None)
    closing = _DECODER.raw_decode(plain, parent)[1] - 1
    # After any comments, which belong to what is there already.
    at = len(text[:closing].rstrip())
    if last is None:
        outer = _indent_of_line(text, parent)
        indent = outer + _step(text)
        rest = text[at:] if "\n" in text[at:closing] else f"\n{outer}{text[closing:]}"
        return f"{text[:at]}\n{indent}{label}{_written(value, text, indent)}{rest}"
    if "\n" not in text[parent : last.start]:
        return f"{text[: last.end]}, {label}{_written(value, text, None)}{text[last.end :]}"
    indent = _indent_of_line(text, last.start)
    added = f"\n{indent}{label}{_written(value, text, indent)}"
    if _comma_after(text, last.end) is None:
        return f"{text[: last.end]},{text[last.end : at]}{added}{text[at:]}"
    return f"{text[:at]}{added},{text[at:]}"


def _written(value: object, text: str, indent: str | None) -> str:
    """With no indent it takes one line."""
    if indent is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=_step(text)).replace("\n", f"\n{indent}")


def _step(text: str) -> str:
    """One level of the file's indentation."""
    plain = _plain(text)
    root = _find(plain, ())
    indents = (_indent_before(text, each.start) for each in _members(plain, root))
    return next(filter(None, indents), "").removeprefix(_indent_of_line(text, root)) or "  "


def _indent_of_line(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line.removesuffix(line.lstrip(" \t"))


def _indent_before(text: str, at: int) -> str | None:
    """None unless the line starts there."""
    indent = _indent_of_line(text, at)
    return indent if text.endswith(f"\n{indent}", 0, at) else None


def _comma_after(text: str, end: int) -> int | None:
    rest = _blank(_COMMENT, text[end:]).lstrip()
    return len(text) - len(rest) if rest.startswith(",") else None


def _find(plain: str, keys: Sequence[str]) -> int:
    at = _skip(plain, 0)
    for key in keys:
        member = _named(plain, at, key)
        assert member
        at = member.value
    return at


def _named(plain: str, parent: int, key: str) -> _Member | None:
    """Of two with one key, clients take the later."""
    return {each.key: each for each in _members(plain, parent)}.get(key)


def _members(plain: str, parent: int) -> list[_Member]:
    members = []
    start = _skip(plain, parent + 1)
    while plain[start] not in "]}":
        key, value = None, start
        if plain[parent] == "{":
            key, key_end = _DECODER.raw_decode(plain, start)
            value = _skip(plain, key_end)
        end = _DECODER.raw_decode(plain, value)[1]
        members.append(_Member(key, start, value, end))
        start = _skip(plain, end)
    return members


def _skip(plain: str, at: int) -> int:
    between = _BETWEEN.match(plain, at)
    return between.end() if between else at


@lru_cache(maxsize=1)  # An edit asks several times, and Claude Code's file can have megabytes.
def _plain(text: str) -> str:
    return _blank(_TRAILING_COMMA, _blank(_COMMENT, text))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of the pattern's group. The rest of the pattern is what to step over."""
    return pattern.sub(lambda found: re.sub(".", " ", found[1]) if found[1] else found[0], text)
