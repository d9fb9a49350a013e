"""Folders that a tool makes again on demand."""

import os

_NAMES = ("node_modules", "__pycache__")
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")


class Rebuildables:
    """Each folder is judged once, so removing a marker later makes no difference."""

    def __init__(self, workspace: str) -> None:
        self._workspace = workspace.rstrip("/") + "/"
        self._depths = {"": 0}

    def depth(self, path: str, is_folder: bool) -> int:
        """1 for the outermost such folder, 2 for its entries, and so on. 0 for what is in none."""
        folder = path if is_folder else path.rpartition("/")[0]
        unknown = []
        while folder not in self._depths:
            unknown.append(folder)
            folder = folder.rpartition("/")[0]
        depth = self._depths[folder]
        for folder in reversed(unknown):
            self._depths[folder] = depth = depth + 1 if depth else int(self._is_one(folder))
        return depth + 1 if depth and not is_folder else depth

    def expect(self, path: str) -> None:
        """It is about to be made. A marker does not count for what was in its folder before."""
        if path.endswith(_MARKERS):
            self.depth(path, False)

    def _is_one(self, folder: str) -> bool:
        if self._workspace.startswith(folder + "/"):
            return False
        is_named = folder.rpartition("/")[2] in _NAMES
        return is_named or any(os.access(f"{folder}/{marker}", os.F_OK) for marker in _MARKERS)
