"""Ignore files, read as ripgrep reads them. They hold with or without a git repository."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from handrail.core.globs import IgnoreFile, glob_matcher, ignore_lines, parse_ignore_file
from handrail.core.os_names import from_os
from handrail.core.paths import Target, is_within, join
from handrail.core.view import WorkspaceView
from handrail.core.wording import encodable
from handrail.tools.search.globs import escaped

# The first kind that speaks of a path decides. Within a kind, the nearest file does.
_FOR_SEARCHES = (".rgignore", ".ignore")
FOR_GIT = (".gitignore", ".git/info/exclude")
KINDS = _FOR_SEARCHES + FOR_GIT
LARGEST_FILE = 1024 * 1024


class Inherited(NamedTuple):
    """The ignore files above a searched folder, as two whose paths start at `base`."""

    base: str
    """The workspace, or the searched folder if that is outside it."""
    for_git: str = ""
    for_searches: str = ""

    @classmethod
    def by(cls, view: WorkspaceView, searched: Target) -> "Inherited":
        base = view.root if is_within(searched.path, view.root) else searched.path
        prefixes = list(_prefixes(searched.path[len(base) :]))

        def within(kinds: tuple[str, ...]) -> str:
            return "".join(
                f"{_rebased(line, prefix)}\n"
                for name in reversed(kinds)
                for prefix in prefixes
                for line in ignore_lines(ignore_text(view, searched, join(base, prefix + name)))
            )

        return cls(base, _from_above(view, searched, base) + within(FOR_GIT), within(_FOR_SEARCHES))


class _Source(NamedTuple):
    rank: int
    is_gits: bool
    folder: str
    rules: IgnoreFile


@dataclass(frozen=True)
class Ignores:
    """The rules in force in one folder, strongest first."""

    sources: tuple[_Source, ...] = ()
    only_tracked: bool = False
    """The folder is ignored, and was entered for the files in it that git tracks."""

    @classmethod
    def above(cls, inherited: Inherited) -> "Ignores":
        texts = ((False, inherited.for_searches), (True, inherited.for_git))
        return cls(
            tuple(
                _Source(len(KINDS), is_gits, inherited.base, parse_ignore_file(text, "ripgrep"))
                for is_gits, text in texts
                if text
            )
        )

    def entering(
        self, view: WorkspaceView, searched: Target, folder: str, names: Collection[str]
    ) -> "Ignores":
        found = [
            _Source(rank, name in FOR_GIT, folder, parse_ignore_file(text, "ripgrep"))
            for rank, name in enumerate(KINDS)
            if name.partition("/")[0] in names and (text := ignore_text(view, searched, join(folder, name)))
        ]
        if not found:
            return self
        return replace(self, sources=tuple(sorted((*found, *self.sources), key=lambda source: source.rank)))

    def covers(self, path: str, is_folder: bool, is_tracked: bool = False) -> bool:
        """Git's rules do not hold for what it tracks. The others are there to hide just such files."""
        if self.only_tracked and not is_tracked:
            return True
        for _, is_gits, folder, rules in self.sources:
            if is_gits and is_tracked:
                continue
            if (ignored := rules.ignores(path[len(folder.rstrip("/")) :], is_folder)) is not None:
                return ignored
        return False


def ignore_text(view: WorkspaceView, searched: Target, path: str) -> str:
    head = view.peek(searched, path, LARGEST_FILE)
    # Half a line, such as the `*` of `*.log`, says something else.
    return (head if len(head) < LARGEST_FILE else head.rpartition(b"\n")[0]).decode(errors="replace")


def _prefixes(below: str) -> Iterator[str]:
    """For `/a/b`: the empty one, and `a/`."""
    steps = below.strip("/").split("/") if below else []
    return ("".join(f"{step}/" for step in steps[:depth]) for depth in range(len(steps)))


def _rebased(line: str, prefix: str) -> str:
    pattern = line.removeprefix("!")
    if not prefix or "/" not in pattern.rstrip("/"):
        return line
    return f"{'!' * (pattern != line)}/{escaped(encodable(from_os(prefix)))}{pattern.removeprefix('/')}"


def _from_above(view: WorkspaceView, searched: Target, base: str) -> str:
    """What git's ignore files between the repository's top and `base` say of the paths under `base`."""
    top = view.repository_top(searched)
    if top is None or is_within(top, base):
        return ""
    below = base[len(top) :]
    files = [(prefix, FOR_GIT[0]) for prefix in _prefixes(below)]
    lines = [
        _rebased(line, prefix)
        for prefix, name in [("", FOR_GIT[1]), *files]
        for line in ignore_lines(ignore_text(view, searched, join(top, prefix + name)))
    ]
    rules = parse_ignore_file("\n".join(lines), "ripgrep")
    if any(rules.ignores(f"/{prefix[:-1]}", True) for prefix in _prefixes(f"{below}/_") if prefix):
        return ""  # A folder that the repository ignores is no part of it, and `*` would hide all there.
    return "".join(f"{each}\n" for line in lines for each in _lowered(line, below[1:].split("/")))


def _lowered(line: str, steps: list[str]) -> list[str]:
    """The lines that say the same in the folder that these steps lead down to."""
    pattern = line.removeprefix("!")
    if "/" not in pattern.rstrip("/"):
        return [line]
    names = pattern.strip("/").split("/")
    reached = {0}
    for step in steps:
        for at, name in enumerate(names):
            if at in reached and name == "**":
                reached.add(at + 1)
        ahead = {at for at in reached if at < len(names)}
        reached = {at + (names[at] != "**") for at in ahead if _matches(names[at], step)}
    rests = ("/".join(names[at:]) for at in sorted(reached) if at < len(names))
    return [f"{'!' * (pattern != line)}/{rest}{'/' * pattern.endswith('/')}" for rest in rests]


def _matches(name: str, step: str) -> bool:
    try:
        return name == "**" or bool(glob_matcher(f"/{name}", "ripgrep")(f"/{step}"))
    except ValueError:
        return False
