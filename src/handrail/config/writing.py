"""Writes settings as TOML, which the standard library only reads."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_WIDTH = 100


def to_toml(table: Mapping[str, Any]) -> str:
    return "\n\n".join(filter(None, _sections(table, ()))) + "\n"


def toml_value(value: object) -> str:
    """A value on one line, with nothing in it that a terminal would obey."""
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {toml_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in text)


def _sections(table: Mapping[str, Any], path: tuple[str, ...], brackets: int = 1) -> Iterator[str]:
    nested = {key: value for key, value in table.items() if isinstance(value, Mapping) or _is_tables(value)}
    lines = [_assignment(key, value) for key, value in table.items() if key not in nested]
    if lines:
        header = [f"{'[' * brackets}{'.'.join(map(_key, path))}{']' * brackets}"] if path else []
        yield "\n".join(header + lines)
    for key, value in nested.items():
        if isinstance(value, Mapping):
            yield from _sections(value, (*path, key))
        else:
            for entry in value:
                yield from _sections(entry, (*path, key), brackets=2)


def _assignment(key: str, value: object) -> str:
    line = f"{_key(key)} = {toml_value(value)}"
    if isinstance(value, list) and len(line) > _WIDTH:
        return f"{_key(key)} = [\n" + "".join(f"    {toml_value(item)},\n" for item in value) + "]"
    return line


def _is_tables(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key)
