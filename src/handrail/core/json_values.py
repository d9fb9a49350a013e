"""Parsed JSON takes up to 25 times the memory of its text, so its values are counted first."""

import re

_STRING = re.compile(r'(?s)"(?:[^"\\]++|\\.)*+"?')


def has_more_values(text: str, most: int) -> bool:
    """Whether arrays and objects hold more than `most` values in all. An empty one counts as holding one."""
    if _separators(text) <= most:
        return False
    # Each value has at most two strings, its key and itself.
    outside_strings, strings = _STRING.subn("", text, count=2 * most + 2)
    return strings > 2 * most + 1 or _separators(outside_strings) > most


def _separators(text: str) -> int:
    return sum(map(text.count, ",[{"))
