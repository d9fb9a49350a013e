"""Which paths git ignores, by rules that may come from the history instead of the disk."""

import os
from collections.abc import Callable

from handrail.core.globs import IgnoreFile, ignore_lines, parse_ignore_file
from handrail.core.paths import join
from handrail.files.nofollow import Parent, open_regular
from handrail.history import git

MOST_RULE_BYTES = 1024 * 1024
_CACHE_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")
_RULE_FILES = (".git/info/exclude", ".gitignore")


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


def _ignores_itself(folder: str) -> bool:
    """As the caches of pytest, ruff and mypy do, and virtual environments."""
    if not any(os.path.lexists(f"{folder}/{marker}") for marker in _CACHE_MARKERS):
        return False
    return list(ignore_lines(os.fsdecode(read_rules(f"{folder}/.gitignore")))) == ["*"]


class IgnoreRules:
    """`read` gives the text of a rule file by its absolute path. Each is read once."""

    def __init__(self, workspace: str, read: Callable[[str], bytes] = read_rules) -> None:
        self._workspace = workspace
        self._read = read
        self._chains: dict[str, list[tuple[str, IgnoreFile]]] = {}

    def ignores(self, key: str, is_folder: bool) -> bool:
        """For a path whose folder is not ignored."""
        if git.repository_of(key):
            return False
        path = join(self._workspace, key)
        if is_folder and _ignores_itself(path):
            return True
        for folder, rules in self._chain(os.path.dirname(path)):
            if (ignored := rules.ignores(path[len(folder) :], is_folder)) is not None:
                return ignored
        return False

    def _chain(self, folder: str) -> list[tuple[str, IgnoreFile]]:
        """The rules that hold in a folder, the nearest first."""
        unknown = []
        while folder not in self._chains:
            unknown.append(folder)
            if self._is_top(folder):
                break
            folder = os.path.dirname(folder)
        chain = self._chains.get(folder, [])
        for folder in reversed(unknown):
            for name in _RULE_FILES:
                if text := self._read(join(folder, name)):
                    chain = [(folder.rstrip("/"), parse_ignore_file(os.fsdecode(text), "git")), *chain]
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
