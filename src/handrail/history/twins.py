"""Finds the file to which a name that comes back was a hard link."""

from collections.abc import Container
from functools import cached_property

from handrail.core.paths import is_within
from handrail.files.walk import names_of_inodes
from handrail.history.archive import Archive
from handrail.history.nodes import Node, Parts, same
from handrail.history.recorder import Recorder


class Twins:
    """For one reversal."""

    def __init__(self, archive: Archive, recorder: Recorder, parts: Parts) -> None:
        self._archive, self._recorder = archive, recorder
        wanted = (edit.after for part in parts for edit in part.deltas.values())
        self._shared = {node.inode for node in wanted if node and node.is_shared}
        self._restored: dict[tuple[int, int, bytes], str] = {}

    def note(self, path: str, restored: Node) -> None:
        if restored.inode in self._shared:
            self._restored[restored.inode, restored.mode, restored.content] = path

    def moved(self, source: str, target: str) -> None:
        for file, path in self._restored.items():
            if is_within(path, source):
                self._restored[file] = target + path[len(source) :]

    def find(self, wanted: Node, changing: Container[str]) -> str | None:
        if wanted.inode not in self._shared:
            return None
        if restored := self._restored.get((wanted.inode, wanted.mode, wanted.content)):
            return restored
        others = (path for path in self._other_names.get(wanted.inode, ()) if path not in changing)
        return next((path for path in others if same(self._recorder.node(path, keep=0), wanted)), None)

    @cached_property
    def _other_names(self) -> dict[int, list[str]]:
        """Those that it still has, and those that a later step took and an undo may have given back."""
        archive, found = self._archive, dict[int, list[str]]()
        former = archive.log.names_of(self._shared)
        former = [
            (inode, archive.names.real(key)) for inode, key in former if archive.names.is_reachable(key)
        ]
        for inode, path in (*names_of_inodes(archive.workspace, self._shared), *former):
            found.setdefault(inode, []).append(path)
        return found
