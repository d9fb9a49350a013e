"""Finds the programs of known servers, and asks those whose name alone does not tell what they are."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from handrail.lsp.known import Known
from handrail.lsp.launching import LanguageServerLauncher


class ProgramFinder:
    def __init__(self, launcher: LanguageServerLauncher, seconds: float) -> None:
        self._launcher = launcher
        self._seconds = seconds
        self._verdicts: dict[tuple[str, int], str | None] = {}
        """By the first program of a name, the one that has turned out to be a server."""

    def find(self, known: Known) -> str | None:
        """It runs nothing, so a program that has not been asked yet has the benefit of the doubt."""
        first = self._first(known)
        return first and self._verdicts.get(_identity(first), first)

    def is_in_doubt(self, known: Known) -> bool:
        first = known.version is not None and self._first(known)
        return bool(first and _identity(first) not in self._verdicts)

    async def ask(self, known: Known) -> None:
        if first := self._first(known):
            identity = _identity(first)
            self._verdicts[identity] = await self._first_server(known, first)

    def forget(self, servers: Iterable[Known]) -> None:
        for first in filter(None, map(self._first, servers)):
            self._verdicts.pop(_identity(first), None)

    def _first(self, known: Known) -> str | None:
        return self._in_project(known) or self._launcher.programs.find(known.program)

    def _in_project(self, known: Known) -> str | None:
        path = os.path.join(self._launcher.view.root, known.in_project)
        return self._launcher.programs.find(path) if known.in_project else None

    async def _first_server(self, known: Known, first: str) -> str | None:
        folders = [] if self._in_project(known) else self._launcher.environment()["PATH"].split(os.pathsep)
        others = (self._launcher.programs.find(os.path.join(folder, known.program)) for folder in folders)
        for path in dict.fromkeys([first, *filter(None, others)]):
            said = await self._launcher.version_of(path, self._seconds)
            if said is not None and re.search(known.version or "", said):
                return path
        return None


def _identity(path: str) -> tuple[str, int]:
    """An upgrade changes it."""
    with suppress(OSError):
        return path, os.stat(path).st_ctime_ns
    return path, 0
