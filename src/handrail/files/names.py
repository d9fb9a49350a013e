"""Finds the name that a model meant. It looks only where the policy lets it read unasked."""

import os
from collections.abc import Callable
from itertools import islice
from unicodedata import normalize

from handrail.core.os_names import from_os
from handrail.core.paths import Target, join
from handrail.core.typography import plain
from handrail.core.wording import nearest

_MOST_NAMES = 20_000


def may_have_twin(path: str) -> bool:
    return not path.isascii() or any(character in path for character in " '\"")


def _composed(name: str) -> str:
    return normalize("NFC", from_os(name))


def _stands_for(name: str, other: str) -> bool:
    """A plain space or quote may stand for a special one. Whoever types a special one means it."""
    typed, real = _composed(name), _composed(other)
    return plain(typed) == plain(real) and all(a in (b, plain(b)) for a, b in zip(typed, real, strict=True))


class NameFinder:
    def __init__(self, resolve: Callable[[str], Target], may_read: Callable[[str, bool], bool]) -> None:
        self._resolve = resolve
        self._may_read = may_read

    def twin(self, target: Target) -> str | None:
        """The one existing path that differs only in NFC and NFD, or else by special spaces and quotes."""

        def choose(name: str, names: list[str]) -> str | None:
            alike = [other for other in names if _stands_for(name, other)]
            twins = [other for other in alike if _composed(other) == _composed(name)] or alike
            # A name that is new is kept, so that a file can be created in a folder's twin.
            return twins[0] if len(twins) == 1 else name

        mended = self._mend(target.named, choose)
        return mended if mended != target.named else None

    def near(self, target: Target) -> str | None:
        """An existing path that this one is likely a slip for."""
        return self._mend(target.named, nearest)

    def _mend(self, path: str, choose: Callable[[str, list[str]], str | None]) -> str | None:
        """Replace each component that does not exist by a choice among its siblings."""
        missing = []
        while not os.path.lexists(self._resolve(path).real):
            path, name = os.path.split(path)
            if not name:
                return None
            missing.append(name)
        for name in reversed(missing):
            names = self._names_in(self._resolve(path))
            chosen = name if name in names else choose(name, names)
            if chosen is None:
                return None
            path = join(path, chosen)
        return path

    def _names_in(self, folder: Target) -> list[str]:
        if not (self._may_read(folder.path, True) and self._may_read(folder.named, True)):
            return []
        try:
            with os.scandir(folder.real) as entries:
                return sorted(
                    entry.name
                    for entry in islice(entries, _MOST_NAMES)
                    if self._may_read(join(folder.path, entry.name), entry.is_dir(follow_symlinks=False))
                )
        except OSError:
            return []
