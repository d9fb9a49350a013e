"""What a shell that keeps its state carries from one command to the next."""

import re
from dataclasses import dataclass
from typing import NamedTuple

Exports = tuple[tuple[str, str | None], ...]
"""The variables that differ from a new shell's, by name. None is the value of one that was unset."""

_RESERVED = re.compile(
    r"HANDRAIL_.*|BASH(?!_ENV$).*|SHELLOPTS|POSIXLY_CORRECT|IFS|PS4|(GLOB|EXEC)IGNORE"
    r"|S?RANDOM|SECONDS|LINENO|OPTIND|HISTCMD|MAILCHECK|EPOCH(SECONDS|REALTIME)|E?UID|PPID|GROUPS"
    r"|FUNC(NAME|NEST)|DIRSTACK|PIPESTATUS"
)


def is_plain_name(name: str) -> bool:
    """Bash takes a function from a variable with an odder one."""
    return name.isascii() and name.isidentifier()


def is_reserved(name: str) -> bool:
    """Ours, and those of bash that change how it reads a line or are evaluated when set."""
    return bool(_RESERVED.fullmatch(name))


class Kept(NamedTuple):
    """Commands choose all of this, so it is judged as their text is."""

    folder: str = ""
    """Absolute, or empty for the workspace."""
    variables: Exports = ()
    previous_folder: str = ""
    """Where `cd -` leads."""
    unapproved: frozenset[str] = frozenset()
    """The variables set in the read-only sandbox, where a line may run that no one has allowed."""


@dataclass
class KeptShell:
    """Each agent has one. No process stays: each command is a new shell that starts from `state`."""

    state: Kept = Kept()
