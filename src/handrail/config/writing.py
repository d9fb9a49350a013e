"""Settings as TOML with nothing in it that a terminal would obey."""

from collections.abc import Mapping
from typing import Any

import tomli_w


def to_toml(table: Mapping[str, Any]) -> str:
    # Such characters can only be in a quoted string, where an escape means the same.
    return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08X}" for c in tomli_w.dumps(table))


def toml_value(value: object) -> str:
    """On one line, which tomli-w does not offer for lists and tables."""
    if isinstance(value, Mapping):
        pairs = (to_toml({key: 0}).removesuffix("0\n") + toml_value(item) for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml_value, value))}]"
    return to_toml({"key": value}).removeprefix("key = ").rstrip()
