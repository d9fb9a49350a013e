"""Ignore files, read as ripgrep reads them. They hold with or without a git repository."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from handrail.core.globs import IgnoreFile, ignore_lines, parse_ignore_file
from handrail.core.paths import Target, is_within, join
from handrail.core.view import WorkspaceView
from handrail.tools.search.globs import escaped

# The first kind that speaks of a path decides. Within a kind, the nearest file does.
_KINDS = (".rgignore", ".ignore", ".gitignore", ".git/info/exclude")
_LARGEST_FILE = 1024 * 1024


class _Source(NamedTuple):
    kind: int
    folder: str
    rules: IgnoreFile


@dataclass(frozen=True)
class Ignores:
    """The rules in force in one folder, strongest first."""

    sources: tuple[_Source, ...] = ()

    @classmethod
    def above(cls, view: WorkspaceView, searched: Target) -> "Ignores":
        """What the workspace's folders above this one have to say."""
        rules = parse_ignore_file(inherited_rules(view, searched), "ripgrep")
        return cls((_Source(len(_KINDS), view.root, rules),))

    def entering(
        self, view: WorkspaceView, searched: Target, folder: str, names: Collection[str]
    ) -> "Ignores":
        found = [
            _Source(kind, folder, parse_ignore_file(_text(view, searched, join(folder, name)), "ripgrep"))
            for kind, name in enumerate(_KINDS)
            if name.partition("/")[0] in names
        ]
        return (
            Ignores(tuple(sorted((*found, *self.sources), key=lambda source: source.kind))) if found else self
        )

    def covers(self, path: str, is_folder: bool) -> bool:
        for _, folder, rules in self.sources:
            if (ignored := rules.ignores(path[len(folder.rstrip("/")) :], is_folder)) is not None:
                return ignored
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
        for line in ignore_lines(_text(view, searched, join(view.root, prefix + name)))
    )


def _rebased(line: str, prefix: str) -> str:
    pattern = line.removeprefix("!")
    if not prefix or "/" not in pattern.rstrip("/"):
        return line
    return f"{'!' * (pattern != line)}/{escaped(prefix)}{pattern.removeprefix('/')}"


def _text(view: WorkspaceView, searched: Target, path: str) -> str:
    return view.peek(searched, path, _LARGEST_FILE).decode(errors="replace")
