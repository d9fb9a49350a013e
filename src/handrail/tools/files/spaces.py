"""Keeps the no-break spaces that a model has copied as plain ones."""

import re

from handrail.core.diff import differences
from handrail.core.typography import ODD_SPACES, has_odd_spaces, plain

_TOKEN = re.compile(r"\w+|\r\n|.", re.DOTALL)


def with_spaces_kept(new: str, given: str, actual: str) -> str:
    """`new`, with each space that it carries over from `given` as the file has that in `actual`."""
    if has_odd_spaces(given) or not has_odd_spaces(actual):
        return new
    old, tokens = _TOKEN.findall(actual), _TOKEN.findall(new)
    changed = differences(list(map(plain, old)), list(map(plain, tokens)))
    position = 0
    for old_start, old_end, new_start, _ in [*changed, (len(old), len(old), len(tokens), len(tokens))]:
        for at in range(position, old_start):
            if old[at] in ODD_SPACES and tokens[new_start - old_start + at] == " ":
                tokens[new_start - old_start + at] = old[at]
        position = old_end
    return "".join(tokens)
