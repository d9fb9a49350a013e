"""Reads a tool call's arguments while they are still arriving."""

from typing import Any

from pydantic_core import from_json


def parse_partial(text: str) -> dict[str, Any]:
    """What the beginning of a JSON object holds so far, an unfinished string included. Never raises."""
    try:
        parsed = from_json(text.encode(errors="replace"), allow_partial="trailing-strings")
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
