"""What is known about the machine, as a value, and how a judgement finds out what it still lacks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from posixpath import normpath
from typing import Literal, TypeVar, cast

from handrail.core.paths import Target, join, shown_from
from handrail.core.ports.sandbox import Backend

T = TypeVar("T")


class Fact(StrEnum):
    """The kinds of fact. `Lookups` says what each means."""

    TARGET = "target"
    REAL_PATH = "real path"
    OUTER_PATH = "outer path"
    ENTRY = "entry"
    MATCHES = "matches"
    COMMITTED = "committed"
    SECRET = "secret"
    STAND_IN = "stand-in"
    STORED = "stored"
    FEEDS_GIT = "feeds git"
    HIDDEN = "hidden files"
    LINKS = "links"
    BACKEND = "backend"
    UNMASKED = "unmasked files"
    UNSAVED = "unsaved files"


Need = tuple[Fact, str]
"""A kind of fact, and the path or pattern that it is about."""
EntryKind = Literal["folder", "other"] | None

_UNKNOWN = object()
# With this one, a judgement asks for no search of the disk.
_ASSUMED_BACKEND = Backend("assumed", True, True, True, True, True, listens=True)


@dataclass(frozen=True)
class Facts:
    answers: Mapping[Need, object] = field(default_factory=dict)
    """An exception stands for a fact that could not be found, and is raised where it is looked up."""


class Lookups:
    """One judgement's reading of the facts.

    For a fact that is missing it assumes the usual answer, so that one pass finds the needs of all paths.
    So a result counts only if nothing was `missed`, or if every assumption turns out to be true.
    """

    def __init__(self, facts: Facts, workspace: str) -> None:
        self._answers = facts.answers
        self._workspace = workspace
        self.missed: dict[Need, object] = {}
        """Each with the answer that was assumed."""

    def resolve(self, path: str) -> Target:
        """Where an absolute path leads, as a sandboxed command finds it."""
        if isinstance(known := self._answers.get(need := (Fact.TARGET, path)), Target):
            return known
        plain = normpath(path)
        return self._get(need, Target(plain, plain, plain, shown_from(self._workspace, plain)))

    def real_path(self, path: str) -> str:
        """Where it leads on the host."""
        return self._get((Fact.REAL_PATH, path), path)

    def outer_path(self, path: str) -> str:
        """Where it leads by links outside the workspace. The agent could aim those inside."""
        return self._get((Fact.OUTER_PATH, path), path)

    def exists(self, target: Target) -> bool:
        return self._get((Fact.ENTRY, target.real), None) is not None

    def is_folder(self, target: Target) -> bool:
        return self._get((Fact.ENTRY, target.real), None) == "folder"

    def expand(self, pattern: str) -> tuple[str, ...]:
        """What an absolute shell pattern matches. A very long list may be cut short."""
        return self._get((Fact.MATCHES, pattern), ())

    def matches_commit(self, path: str) -> bool:
        """Whether the file's bytes equal its committed version."""
        return self._get((Fact.COMMITTED, path), False)

    def holds_secret(self, path: str) -> bool:
        """Whether a file whose name allows it does, and is the user's own. A `.env` need not exist."""
        return self._get((Fact.SECRET, path), False)

    def has_stand_in(self, path: str) -> bool:
        """Whether commands find a stand-in in the place of this hidden file."""
        return self._get((Fact.STAND_IN, path), False)

    def stored_as(self, folder: str, name: str) -> tuple[str, ...]:
        """The paths of what git, started in the folder, has under a name like `HEAD:a` or `3f9c2e1`."""
        return self._get((Fact.STORED, f"{folder}\0{name}"), ())

    def feeds_git(self, path: str) -> bool:
        """Whether a repository that holds the path takes hooks or settings from it."""
        return self._get((Fact.FEEDS_GIT, path), False)

    def hidden_under(self, folder: str) -> tuple[str, ...]:
        """The existing files under a folder that ought to be hidden."""
        return self._get((Fact.HIDDEN, folder), ())

    def links_under(self, folder: Target) -> list[str] | None:
        """The symbolic links at any depth under a folder, or None if it is too large to search."""
        links: tuple[str, ...] | None = self._get((Fact.LINKS, folder.real), ())
        return None if links is None else [join(folder.path, link) for link in links]

    def backend(self) -> Backend:
        return self._get((Fact.BACKEND, ""), _ASSUMED_BACKEND)

    def unmasked(self) -> tuple[str, ...]:
        """The existing files that the backend fails to mask."""
        return () if self.backend().hides_files else self._get((Fact.UNMASKED, ""), ())

    def unsaved(self) -> tuple[str, ...]:
        """The existing files that a command could destroy with no copy for undo."""
        return () if self.backend().listens else self._get((Fact.UNSAVED, ""), ())

    def _get(self, need: Need, assumed: T) -> T:
        answer = self._answers.get(need, _UNKNOWN)
        if answer is _UNKNOWN:
            answer = self.missed[need] = assumed
        elif isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return cast(T, answer)
