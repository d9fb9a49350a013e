"""Finds a last command whose only effect ends with its shell."""

import re

from handrail.policy.shell.lexer import parse
from handrail.policy.shell.syntax import Simple, Unclear

_FLEETING = ("cd", "pushd", "export", "source", ".")
_LONGEST_PARSED = 10_000
_FLEETING_WORD = re.compile(r"(?<![\w/.-])(cd|pushd|export|source|\.)(?![\w/.-])")


def fleeting_end(command: str) -> str | None:
    """The `cd`, `export` or `source` that a line ends in, if it does."""
    if len(command) > _LONGEST_PARSED or not _FLEETING_WORD.search(command):
        return None
    try:
        script = parse(command)
    except (Unclear, RecursionError):
        return None
    match script[-1].pipelines[-1].stages if script and not script[-1].background else ():
        case [Simple(words=[program, *_])] if program.bare in _FLEETING:
            return program.bare
    return None
