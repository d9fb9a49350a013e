"""`read(...)` and `write(...)` patterns, in gitignore's syntax.

A pattern is split into a literal base and the wildcards below it. The sandbox needs the base, and the
wildcards are compiled only when a path comes close to matching.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from posixpath import join, normpath
from typing import Generic, Literal, TypeVar

from handrail.core.os_names import for_os
from handrail.core.wildcards import literal_runs, path_expression

T = TypeVar("T")


@dataclass(frozen=True)
class PathPattern:
    start: Literal["workspace", "home", "root"]
    base: str
    """The literal part, relative to `start`."""
    below: str
    """A regular expression for what follows the base, from its slash on. Empty if nothing does."""
    clue: str
    """Text that every match of `below` holds. Looking for it first spares most paths the expression."""
    folders_only: bool
    floats: bool
    """It matches at any depth, and so is not tied to a place."""
    by_one_name: bool
    """It floats, and asks nothing of the folders between its base and the name that it matches."""
    wildcards: str
    """What follows the base, as git would write it."""

    def absolute_base(self, workspace: str, home: str) -> str:
        return normpath(join({"workspace": workspace, "home": home, "root": "/"}[self.start], self.base))


def parse_path_pattern(pattern: str) -> PathPattern:
    start, names = _split(for_os(pattern))
    folders_only = pattern.endswith("/")
    # All that is in a folder stands for the folder too, so that it can be opened or masked whole.
    if names[-1:] in (["**"], ["*"]) and not folders_only:
        while names.pop() and names[-1:] == ["**"]:
            pass
        folders_only = True
    elif start == "workspace" and "/" not in pattern.rstrip("/") and names not in ([], [".."]):
        names.insert(0, "**")
    literals = []
    while names and (literal := _literal(names[0])) is not None:
        literals.append(literal)
        del names[0]
    if ".." in names:
        raise ValueError("`..` cannot follow a wildcard.")
    if names[-1:] == ["**"]:
        names[-1] = "*"
    clue = max((run for name in names for run in literal_runs(name)), key=len, default="")
    floats = names[:1] == ["**"]
    below = path_expression(names)
    return PathPattern(
        start,
        "/".join(literals),
        below,
        clue,
        folders_only,
        floats,
        floats and len(names) == 2,
        "/".join(names),
    )


def exact_path_pattern(path: str) -> str:
    """The pattern for this path and what is under it."""
    escaped = path.replace("\\", "\\\\").replace("*", "\\*").replace("?", "\\?").replace("[", "\\[")
    return f"{escaped[:-1]}\\{escaped[-1]}" if escaped[-1].isspace() else escaped


class PathIndex(Generic[T]):
    """Patterns by their absolute base. A look-up costs the same for ten literal rules as for thousands."""

    def __init__(self, entries: Iterable[tuple[str, PathPattern, T]]) -> None:
        self._groups: dict[str, _Group[T]] = {}
        for base, pattern, value in entries:
            self._groups.setdefault(base.rstrip("/"), _Group()).add(pattern, value)
        self._lengths = sorted({len(base) for base in self._groups})

    def find(self, path: str, is_folder: bool) -> T | None:
        """The value of a pattern that matches the path, or a folder above it."""
        if not self._lengths:
            return None
        subject = f"{path}/" if is_folder and path != "/" else path
        size = len(subject)
        for length in self._lengths:
            if length > size:
                break
            if length == size or subject[length] == "/":
                group = self._groups.get(subject[:length])
                if group and (found := group.find(subject[length:])) is not None:
                    return found
        return None


class _Group(Generic[T]):
    """The patterns that share a base."""

    def __init__(self) -> None:
        self._whole: T | None = None
        self._as_folder: T | None = None
        self._wild: list[tuple[str, str, T]] = []

    def add(self, pattern: PathPattern, value: T) -> None:
        if pattern.below:
            ending = "/" if pattern.folders_only else r"(?:/|\Z)"
            self._wild.append((pattern.clue, pattern.below + ending, value))
        elif pattern.folders_only:
            self._as_folder = self._as_folder or value
        else:
            self._whole = self._whole or value

    def find(self, rest: str) -> T | None:
        """`rest` is what follows the base, with a final slash for a folder."""
        if self._whole is not None:
            return self._whole
        if self._as_folder is not None and rest:
            return self._as_folder
        for clue, expression, value in self._wild:
            if clue in rest and _compiled(expression).match(rest):
                return value
        return None


_compiled = lru_cache(maxsize=16_384)(re.compile)


def _split(pattern: str) -> tuple[Literal["workspace", "home", "root"], list[str]]:
    if pattern.startswith("!"):
        raise ValueError("Rules have no `!`, since their order never matters. Narrow the pattern instead.")
    if pattern.startswith(("$HOME/", "${")):
        raise ValueError("Variables are not expanded in rules. Write ~/ for the home folder.")
    names: list[str] = []
    for name in pattern.split("/"):
        if name not in ("", ".") and not (name == "**" and names[-1:] == [name]):
            names.append(name)
    if pattern == "~" or pattern.startswith("~/"):
        return "home", names[1:]
    return "root" if pattern.startswith("/") else "workspace", names


def _literal(name: str) -> str | None:
    first, *others = literal_runs(name)
    return None if others else first
