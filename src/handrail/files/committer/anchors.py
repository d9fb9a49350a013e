"""Keeps open the folders that a change is made in, so that it can be ended there if they are renamed."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from handrail.files.nofollow import Parent

Locate = Callable[[str], AbstractContextManager[tuple[int, str]]]
"""Is used like `Parent`."""

# The rest of the process needs descriptors too, and macOS allows it only 256 at first.
MOST_FOLDERS = 64


class Anchors:
    """One path may lead to different folders in the course of a change, so each move has its own."""

    def __init__(self) -> None:
        self._by_inode: dict[tuple[int, int], int] = {}
        self._by_move: dict[tuple[int, str], int] = {}

    def keep(self, move: int, path: str, folder: int) -> None:
        """`folder` holds `path`, and stays the caller's to close."""
        status = os.fstat(folder)
        inode = status.st_dev, status.st_ino
        if inode not in self._by_inode:
            if len(self._by_inode) == MOST_FOLDERS:
                return
            self._by_inode[inode] = os.dup(folder)
        self._by_move[move, path] = self._by_inode[inode]

    def locate(self, move: int, path: str) -> AbstractContextManager[tuple[int, str]]:
        """The folder that held `path` at that move, or failing that the one that holds it now."""
        folder = self._by_move.get((move, path))
        return Parent(path) if folder is None else nullcontext((folder, path.rpartition("/")[2]))

    def release(self) -> None:
        self._by_move.clear()
        while self._by_inode:
            os.close(self._by_inode.popitem()[1])
