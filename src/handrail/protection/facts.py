"""What the policy may ask about this machine."""

from __future__ import annotations

import os
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING

from handrail.core.paths import Target, holder_in, is_within, join, lineage, parent_of, shown_from
from handrail.core.places import Places
from handrail.core.ports.sandbox import Backend
from handrail.files.disk import entries, look, signature
from handrail.protection.repository import code_sources, pointer_target

if TYPE_CHECKING:
    from handrail.commands.runner import Runner

MOST_MATCHES = 2000
MOST_SEARCHED = 100_000


class MachineFacts:
    def __init__(self, runner: Runner, places: Places, resolve: Callable[[str], Target]) -> None:
        self._runner = runner
        self._places = places
        self._resolve = resolve
        self._sources: dict[str, tuple[object, set[str]]] = {}

    def resolve(self, path: str) -> Target:
        return self._resolve(path)

    def exists(self, target: Target) -> bool:
        return os.path.lexists(target.real)

    def is_folder(self, target: Target) -> bool:
        return os.path.isdir(target.real)

    def expand(self, pattern: str) -> list[str]:
        import glob

        # Under /tmp, the host has these entries in another folder.
        fixed = pattern[
            : min((at for mark in "*?[" if (at := pattern.find(mark)) >= 0), default=len(pattern))
        ]
        folder = fixed.rpartition("/")[0]
        rest = pattern[len(folder) + 1 :].replace("[^", "[!")
        matches = glob.iglob(rest, root_dir=self._resolve(folder or "/").real)
        return sorted(f"{folder}/{match}" for match in islice(matches, MOST_MATCHES))

    def matches_commit(self, path: str) -> bool:
        return self._runner.matches_commit(path)

    def feeds_git(self, path: str) -> bool:
        tops = (top for top in lineage(parent_of(path)) if is_within(top, self._places.workspace))
        return any(holder_in(self._code_sources(top), path) for top in tops if look(f"{top}/.git"))

    def _code_sources(self, top: str) -> set[str]:
        folder = os.path.realpath(named) if (named := pointer_target(f"{top}/.git")) else f"{top}/.git"
        state = (signature(f"{folder}/config"), signature(f"{folder}/hooks"))
        if top not in self._sources or self._sources[top][0] != state:
            self._sources[top] = (state, code_sources(folder, top, self._places.git_configs))
        return self._sources[top][1]

    def hidden_under(self, folder: str) -> list[str]:
        return sorted(path for path in self._runner.masks().hidden if is_within(path, folder))

    def links_under(self, folder: Target) -> list[str] | None:
        """The symbolic links at any depth, none followed. None if there is too much to search."""
        links, waiting, seen = [], [folder.real], 0
        while waiting:
            listing = entries(waiting.pop())
            if (seen := seen + len(listing)) > MOST_SEARCHED:
                return None
            waiting += [entry.path for entry in listing if entry.is_dir(follow_symlinks=False)]
            links += [entry.path for entry in listing if entry.is_symlink()]
        return sorted(join(folder.path, shown_from(folder.real, link)) for link in links)

    def backend(self) -> Backend:
        return self._runner.backend

    def unmasked(self) -> list[str]:
        return self._runner.unmasked()
