"""Which files git ignores."""

import os

from handrail.core.globs import IgnoreFile, parse_ignore_file
from handrail.core.paths import is_within, join, parent_of
from handrail.files.disk import read_text

Chain = list[tuple[str, IgnoreFile]]
"""The rules that hold in a folder, the nearest first, each with the folder that they are for."""


class IgnoreRules:
    """Only the rule files in the workspace count. Each is read once."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace
        self._chains: dict[str, Chain | None] = {}
        """None for a folder that is ignored itself."""

    def ignores(self, file: str) -> bool:
        if not is_within(parent_of(file), self._workspace):
            return False
        chain = self._chain(parent_of(file))
        return chain is None or _matches(chain, file, False)

    def _chain(self, folder: str) -> Chain | None:
        unknown = [folder]
        while unknown[-1] not in self._chains and unknown[-1] != self._workspace:
            unknown.append(parent_of(unknown[-1]))
        chain = self._chains[unknown.pop()] if unknown[-1] in self._chains else []
        for folder in reversed(unknown):
            if chain is not None and _matches(chain, folder, True):
                chain = None
            for name in (".git/info/exclude", ".gitignore"):
                if chain is not None and (text := read_text(join(folder, name))):
                    chain = [(folder.rstrip(os.sep), parse_ignore_file(text, "git")), *chain]
            self._chains[folder] = chain
        return chain


def _matches(chain: Chain, path: str, is_folder: bool) -> bool:
    verdicts = (rules.ignores(path[len(folder) :], is_folder) for folder, rules in chain)
    return next((verdict for verdict in verdicts if verdict is not None), False)
