"""Globs and ignore files, as git reads them or as ripgrep does, which adds `{a,b}`.

A path here starts at the folder that the pattern is for, with a slash: `/src/app.py`.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from handrail.core.os_names import for_os
from handrail.core.wildcards import path_expression

Dialect = Literal["git", "ripgrep"]
Matches = Callable[[str], object]

_MOST_ALTERNATIVES = 256
_BRACES = re.compile(r"\\.|\[[!^]?\]?[^\]]*\]|\{((?:\\.|[^{}\\])*)\}")


class IgnoreRule(NamedTuple):
    matches: Matches
    ignores: bool
    folders_only: bool


@dataclass(frozen=True)
class IgnoreFile:
    rules: tuple[IgnoreRule, ...]
    """The last line comes first, since it wins."""

    def ignores(self, path: str, is_folder: bool) -> bool | None:
        """None if no line speaks of the path."""
        for matches, ignores, folders_only in self.rules:
            if (is_folder or not folders_only) and matches(path):
                return ignores
        return None


@lru_cache(maxsize=256)
def parse_ignore_file(text: str, dialect: Dialect) -> IgnoreFile:
    rules = []
    for line in ignore_lines(text):
        # Both programs pass over a line that they cannot read.
        with suppress(ValueError):
            matches = glob_matcher(line.removeprefix("!").removesuffix("/"), dialect)
            rules.append(IgnoreRule(matches, not line.startswith("!"), line.endswith("/")))
    return IgnoreFile(tuple(reversed(rules)))


def ignore_lines(text: str) -> Iterator[str]:
    for line in text.removeprefix("\ufeff").split("\n"):
        line = line.removesuffix("\r")
        line = line if line.endswith("\\ ") else line.rstrip(" ")
        if line.strip("!/") and not line.startswith("#"):
            yield line


def glob_matcher(pattern: str, dialect: Dialect) -> Matches:
    """A pattern without a slash matches a name at any depth. Raises `ValueError` for a broken one."""
    pattern = for_os(pattern)
    is_anchored = "/" in pattern
    if not any(special in pattern for special in "\\*?[{"):
        tail = "/" + pattern.removeprefix("/")
        return tail.__eq__ if is_anchored else lambda path: path.endswith(tail)
    expressions = []
    for choice in _alternatives(pattern) if dialect == "ripgrep" else [pattern]:
        names = ["**"] * (not is_anchored) + choice.removeprefix("/").split("/")
        expressions.append(path_expression(names + ["*"] * (names[-1] == "**")))
    return re.compile("|".join(expressions)).fullmatch


def _alternatives(pattern: str) -> list[str]:
    # ripgrep knows no classes such as [:alpha:], and takes their characters one by one.
    done, pending = [], [re.sub(r"(?<=.)\[(?=:\w+:\])", r"\\[", pattern)]
    while pending:
        each = pending.pop()
        braces = next((found for found in _BRACES.finditer(each) if found[1] is not None), None)
        if braces is None:
            done.append(each)
            continue
        pending += [each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(",")]
        if len(done) + len(pending) > _MOST_ALTERNATIVES:
            raise ValueError("It has too many alternatives.")
    return done
