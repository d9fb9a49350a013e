"""Edits to TOML, which leave the rest of the text as it is."""

import re
from collections.abc import Sequence
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

NAME = "TOML"


def parse(text: str) -> Any:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise ValueError(str(error)) from None


def put(text: str, keys: Sequence[str], value: object) -> str:
    """All keys but the last lead to tables that exist."""
    document = tomlkit.parse(text)
    parent = _find(document, keys[:-1])
    # A header would move a key away from its comment. Among dotted keys, it would take in those that follow.
    if isinstance(value, dict) and (keys[-1] in parent or _is_dotted(text, keys[:-1])):
        table = tomlkit.inline_table()
        table.update(value)
        value = table
    parent[keys[-1]] = value
    return document.as_string()


def append(text: str, keys: Sequence[str], item: object) -> str:
    document = tomlkit.parse(text)
    _find(document, keys).append(item)
    return document.as_string()


def remove(text: str, keys: Sequence[str]) -> str:
    document = tomlkit.parse(text)
    del _find(document, keys[:-1])[keys[-1]]
    return document.as_string()


def _is_dotted(text: str, keys: Sequence[str]) -> bool:
    """Whether a line such as `KEY.more = 1` may be what makes one of these tables."""
    return any(re.search(rf"""(?m)^\s*["']?{re.escape(key)}["']?\s*\.""", text) for key in keys)


def _find(document: Any, keys: Sequence[str]) -> Any:
    return reduce(getitem, keys, document)
