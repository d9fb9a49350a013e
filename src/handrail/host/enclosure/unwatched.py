"""Places outside the workspace that need masks. No watcher covers them, so they are polled."""

import time
from collections.abc import Iterable

from handrail.host.enclosure.disk import Signature, outermost, parent_of, signature
from handrail.host.enclosure.survey import Survey

_MOST_POLLED_EACH_TIME = 300
_SLOW_POLL_SECONDS = 2


class Unwatched:
    """A folder's signature changes when an entry is added, removed or replaced."""

    def __init__(self, survey: Survey, workspace: str) -> None:
        self._survey = survey
        self._workspace = workspace
        self.trees: tuple[str, ...] = ()
        self._signatures: dict[str, Signature | None] = {}
        self._holders: dict[str, Signature | None] = {}
        self._polled_at = 0.0

    def cover(self, trees: Iterable[str], single_paths: Iterable[str]) -> None:
        self.trees = outermost(trees)
        self._signatures = {}
        self._holders = {folder: signature(folder) for folder in set(map(parent_of, single_paths))}
        self._look_at(self.trees)

    def poll(self) -> None:
        for folder, before in self._holders.items():
            if (now := signature(folder)) != before:
                self._holders[folder] = now
                self._survey.changed = True
        if len(self._signatures) > _MOST_POLLED_EACH_TIME and not self._is_due():
            return
        if changed := [path for path, before in self._signatures.items() if signature(path) != before]:
            self._look_at(changed)

    def _is_due(self) -> bool:
        if time.monotonic() - self._polled_at < _SLOW_POLL_SECONDS:
            return False
        self._polled_at = time.monotonic()
        return True

    def _look_at(self, paths: Iterable[str]) -> None:
        self._signatures.update((path, signature(path)) for path in paths)
        self._survey.update(paths, self._visit)
        # A file that is changed in place leaves its folder's signature as it was.
        for path in self._survey.touched:
            if parent_of(path) in self._signatures:
                self._signatures[path] = signature(path)

    def _visit(self, folder: str) -> bool:
        if folder in ("/proc", "/sys", "/dev"):
            return False
        if not f"{folder}/".startswith(f"{self._workspace}/"):
            self._signatures[folder] = signature(folder)
        return True
