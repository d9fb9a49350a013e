"""Ignore files, read as ripgrep reads them. They hold with or without a git repository."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import NamedTuple

from handrail.core.errors import Invalid
from handrail.core.paths import Target, is_within, join
from handrail.core.ports.files import WorkspaceView
from handrail.tools.search.globs import compile_glob, escaped

# The first kind that speaks of a path decides. Within a kind, the nearest file does.
_KINDS = (".rgignore", ".ignore", ".gitignore", ".git/info/exclude")
_LARGEST_FILE = 1024 * 1024


class _Rule(NamedTuple):
    pattern: re.Pattern[str]
    ignores: bool
    folders_only: bool


class _Source(NamedTuple):
    kind: int
    folder: str
    rules: tuple[_Rule, ...]


class Ignores(NamedTuple):
    """The rules in force in one folder, strongest first."""

    sources: tuple[_Source, ...] = ()

    @classmethod
    def above(cls, view: WorkspaceView, searched: Target) -> "Ignores":
        """What the workspace's folders above this one have to say."""
        return cls((_Source(len(_KINDS), view.root, _rules(inherited_rules(view, searched))),))

    def entering(
        self, view: WorkspaceView, searched: Target, folder: str, names: Collection[str]
    ) -> "Ignores":
        found = [
            _Source(kind, folder, _rules(_text(view, searched, join(folder, name))))
            for kind, name in enumerate(_KINDS)
            if name.partition("/")[0] in names
        ]
        return (
            Ignores(tuple(sorted((*found, *self.sources), key=lambda source: source.kind))) if found else self
        )

    def covers(self, path: str, is_folder: bool) -> bool:
        for source in self.sources:
            start = len(source.folder.rstrip("/")) + 1
            for pattern, ignores, folders_only in source.rules:
                if (is_folder or not folders_only) and pattern.fullmatch(path, start):
                    return ignores
        return False


def inherited_rules(view: WorkspaceView, searched: Target) -> str:
    """The ignore files above a folder of the workspace, as one file whose paths start at the workspace."""
    if searched.path == view.root or not is_within(searched.path, view.root):
        return ""
    steps = searched.shown.split("/")
    prefixes = ["".join(f"{step}/" for step in steps[:depth]) for depth in range(len(steps))]
    return "".join(
        f"{_rebased(line, prefix)}\n"
        for name in reversed(_KINDS)
        for prefix in prefixes
        for line in _lines(_text(view, searched, join(view.root, prefix + name)))
    )


def _rebased(line: str, prefix: str) -> str:
    pattern = line.removeprefix("!")
    if not prefix or "/" not in pattern.rstrip("/"):
        return line
    return f"{'!' * (pattern != line)}/{escaped(prefix)}{pattern.removeprefix('/')}"


def _text(view: WorkspaceView, searched: Target, path: str) -> str:
    return view.peek(searched, path, _LARGEST_FILE).decode(errors="replace")


def _lines(text: str) -> Iterator[str]:
    for line in text.split("\n"):
        line = line.removesuffix("\r")
        if line.strip() and not line.startswith("#"):
            yield line if line.endswith("\\ ") else line.rstrip()


@lru_cache(maxsize=256)
def _rules(text: str) -> tuple[_Rule, ...]:
    """The last line comes first, since it wins."""
    rules = []
    for line in _lines(text):
        try:
            pattern = compile_glob(line.removeprefix("!").removesuffix("/"))
        except Invalid:
            continue
        rules.append(_Rule(pattern, not line.startswith("!"), line.endswith("/")))
    return tuple(reversed(rules))
