"""An agent's settings as nested tables, and the places in them that a recipe names."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from fnmatch import fnmatchcase
from functools import reduce
from operator import getitem
from typing import Any

import tomli_w

from handrail.config.connecting import jsonc
from handrail.core.encodings import decode

Table = dict[str, Any]
Keys = tuple[str, ...]

LARGEST_FILE = 64 * 1024 * 1024

_NAME = re.compile(r"\{([a-z]+)\}")


def parse(name: str, content: bytes) -> Table:
    """TOML by its name, and otherwise JSON, which may have comments. Raises `ValueError`."""
    try:
        table = (tomllib.loads if name.endswith(".toml") else jsonc.parse)(decode(content))
    except RecursionError:
        raise ValueError("It is nested too deeply") from None
    if not isinstance(table, dict):
        raise ValueError("It is not a table of settings")
    return table


def render(name: str, table: Table) -> bytes:
    return (tomli_w.dumps(table) if name.endswith(".toml") else json.dumps(table, indent=2)).encode()


def find(value: object, pattern: str, above: Keys = (), name: str = "") -> Iterator[tuple[Keys, Any]]:
    """Each place that a pattern such as `providers.*.url` names, with what is there."""
    first, _, rest = pattern.partition(".")
    for key, inner in list(value.items()) if isinstance(value, Mapping) else ():
        if key == name if first == "{name}" else fnmatchcase(key, first):
            yield from find(inner, rest, (*above, key), name) if rest else [((*above, key), inner)]


def at(table: Table, keys: Keys) -> Any:
    return reduce(getitem, keys, table)


def put(table: Table, keys: Keys, value: object) -> None:
    for key in keys[:-1]:
        if not isinstance(table.get(key), dict):
            table[key] = {}
        table = table[key]
    table[keys[-1]] = value


def drop(table: Table, keys: Keys) -> None:
    del at(table, keys[:-1])[keys[-1]]


def merged(below: Any, above: Any) -> Any:
    """Tables merge and lists add up. Any other value replaces the one below."""
    if isinstance(above, Mapping):
        old = below if isinstance(below, dict) else {}
        return old | {key: merged(old.get(key), value) for key, value in above.items()}
    return below + above if isinstance(below, list) and isinstance(above, list) else above


def with_texts(value: Any, change: Callable[[Keys, str], str], above: Keys = ()) -> Any:
    """A copy in which each text is changed. Those in a list are given the keys of the list."""
    if isinstance(value, Mapping):
        return {key: with_texts(inner, change, (*above, key)) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(inner, change, above) for inner in value]
    return change(above, value) if isinstance(value, str) else value


def texts(value: object) -> list[tuple[Keys, str]]:
    found: list[tuple[Keys, str]] = []

    def note(keys: Keys, text: str) -> str:
        found.append((keys, text))
        return text

    with_texts(value, note)
    return found


def filled(value: Any, names: Mapping[str, str]) -> Any:
    """A copy with these in the place of each `{NAME}`. Other braces stay."""
    return with_texts(value, lambda keys, text: _NAME.sub(lambda found: names.get(found[1], found[0]), text))
