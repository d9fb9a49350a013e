"""Edits to TOML, which leave the rest of the text as it is."""

import re
from collections.abc import Callable, Sequence
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

NAME = "TOML"
_HEADER_WITH_COMMENTS = re.compile(r"(?m)((?:^[ \t]*#.*\n)+)(^[ \t]*\[.*)")
_MARKED_HEADER = re.compile(r"(?m)^(.*) #\ue000(\d+)$")


def parse(text: str) -> Any:
    try:
        return tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        raise ValueError(str(error)) from None


def put(text: str, keys: Sequence[str], value: object) -> str:
    """All keys but the last lead to tables that exist."""

    def change(parent: Any) -> None:
        # A header would part a key from its comment. Among dotted keys, it would take in those that follow.
        is_inline = isinstance(value, dict) and (keys[-1] in parent or _is_dotted(text, keys[:-1]))
        parent[keys[-1]] = _inline(value) if is_inline else value

    return _edited(text, keys[:-1], change)


def append(text: str, keys: Sequence[str], item: object) -> str:
    return _edited(text, keys, lambda items: items.append(item))


def remove(text: str, keys: Sequence[str]) -> str:
    return _edited(text, keys[:-1], lambda parent: parent.pop(keys[-1]))


def _edited(text: str, keys: Sequence[str], change: Callable[[Any], object]) -> str:
    """tomlkit takes the comments above a header for the end of the table before, so they are set aside."""
    comments: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        comments.append(found[1])
        return f"{found[2]} #\ue000{len(comments) - 1}"

    document: Any = tomlkit.parse(_HEADER_WITH_COMMENTS.sub(set_aside, text))
    change(reduce(getitem, keys, document))
    return _MARKED_HEADER.sub(lambda found: comments[int(found[2])] + found[1], document.as_string())


def _inline(values: Any) -> object:
    table = tomlkit.inline_table()
    table.update(values)
    return table


def _is_dotted(text: str, keys: Sequence[str]) -> bool:
    """Whether a line such as `KEY.more = 1` may be what makes one of these tables."""
    return any(re.search(rf"""(?m)^\s*["']?{re.escape(key)}["']?\s*\.""", text) for key in keys)
