"""Which paths git ignores, by rules that may come from the history instead of the disk."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from handrail.core.paths import join
from handrail.host.committer.beneath import Parent, open_regular
from handrail.host.history import git
from handrail.policy.patterns.paths import path_expression

MOST_RULE_BYTES = 1024 * 1024
_RULE_FILES = (".git/info/exclude", ".gitignore")


class _Pattern(NamedTuple):
    matches: Callable[[str], object]
    ignores: bool
    folders_only: bool


def folder_ruled_by(key: str) -> str | None:
    """If `key` holds ignore rules, the folder that they are for."""
    for name in _RULE_FILES:
        if key.endswith(name) and f"/{key}".endswith(f"/{name}"):
            return key.removesuffix(name).rstrip("/")
    return None


def read_rules(path: str) -> bytes:
    try:
        with Parent(path) as (folder, name):
            file, _ = open_regular(folder, name)
    except OSError:
        return b""
    try:
        return os.read(file, MOST_RULE_BYTES)
    finally:
        os.close(file)


class IgnoreRules:
    """`read` gives the text of a rule file by its absolute path. Each is read once."""

    def __init__(self, workspace: str, read: Callable[[str], bytes] = read_rules) -> None:
        self._workspace = workspace
        self._read = read
        self._chains: dict[str, list[tuple[str, tuple[_Pattern, ...]]]] = {}

    def ignores(self, key: str, is_folder: bool) -> bool:
        """For a path whose folder is not ignored."""
        if git.repository_of(key):
            return False
        path = join(self._workspace, key)
        for folder, patterns in self._chain(os.path.dirname(path)):
            for pattern in reversed(patterns):
                if (is_folder or not pattern.folders_only) and pattern.matches(path[len(folder) :]):
                    return pattern.ignores
        return False

    def _chain(self, folder: str) -> list[tuple[str, tuple[_Pattern, ...]]]:
        """The rules that hold in a folder, the nearest first."""
        unknown = []
        while folder not in self._chains:
            unknown.append(folder)
            if self._is_top(folder):
                break
            folder = os.path.dirname(folder)
        chain = self._chains.get(folder, [])
        for folder in reversed(unknown):
            if text := b"\n".join(self._read(join(folder, name)) for name in _RULE_FILES).strip(b"\n"):
                chain = [(folder.rstrip("/"), _compile(text)), *chain]
            self._chains[folder] = chain
        return chain

    def _is_top(self, folder: str) -> bool:
        if folder == "/" or os.path.lexists(join(folder, ".git")):
            return True
        return folder == self._workspace and not self._is_part_of_a_repository()

    def _is_part_of_a_repository(self) -> bool:
        """A workspace that the repository around it ignores, such as one for dotfiles, is no part of it."""
        top = self._workspace
        while top != "/":
            top = os.path.dirname(top)
            if os.path.lexists(join(top, ".git")):
                outer, key = IgnoreRules(top), ""
                names = self._workspace[len(top) :].strip("/").split("/")
                return not any(outer.ignores(key := f"{key}/{name}".lstrip("/"), True) for name in names)
        return False


@lru_cache(maxsize=256)
def _compile(text: bytes) -> tuple[_Pattern, ...]:
    patterns = []
    for line in os.fsdecode(text).split("\n"):
        line = line.removeprefix("\ufeff").removesuffix("\r")
        line = line if line.endswith("\\ ") else line.rstrip(" ")
        if line.strip("!/") and not line.startswith("#"):
            # Git passes over a line that it cannot read.
            with suppress(ValueError, re.error):
                matches = _matcher(line.removeprefix("!").removesuffix("/"))
                patterns.append(_Pattern(matches, not line.startswith("!"), line.endswith("/")))
    return tuple(patterns)


def _matcher(pattern: str) -> Callable[[str], object]:
    """For a path that starts at the rules' folder, with its slash. Plain names need no compiling."""
    is_anchored = "/" in pattern
    pattern = pattern.removeprefix("/")
    if not any(special in pattern for special in "\\*?["):
        tail = f"/{pattern}"
        return tail.__eq__ if is_anchored else lambda path: path.endswith(tail)
    names = ["**"] * (not is_anchored) + pattern.split("/")
    return re.compile(path_expression(names + ["*"] * (names[-1] == "**"))).fullmatch
