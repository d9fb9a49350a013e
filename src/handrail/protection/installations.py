"""What a configured server has to read in order to run, although the sandbox keeps it from the agent."""

import os
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from handrail.core.effects import Escalate
from handrail.core.paths import is_within
from handrail.core.view import WorkspaceView


@dataclass(frozen=True)
class Installations:
    view: WorkspaceView
    is_hidden: Callable[[str, bool], bool]

    def access_for(self, command: Sequence[str], extra: Sequence[str]) -> Escalate | None:
        """Reading of the files on its command line, of what those depend on, and of the `extra` paths."""
        # Where the agent has access it could plant a link, so nothing is opened for a file there.
        files = [word for word in command if self._is_closed(word) and os.path.isfile(word)]
        wanted = [part for file in files for part in parts_of(file)]
        wanted += (os.path.realpath(path) for path in map(os.path.expanduser, extra) if self._is_closed(path))
        needed = tuple(
            path
            for path in dict.fromkeys(wanted)
            if self._is_closed(path) and not self.is_hidden(path, os.path.isdir(path))
        )
        return Escalate(read=needed) if needed else None

    def _is_closed(self, path: str) -> bool:
        root = self.view.root
        if not path.startswith("/") or is_within(path, root) or is_within(root, path):
            return False
        return os.path.exists(path) and (is_within(path, "/tmp") or not self.view.may_read(path, False))


def parts_of(file: str) -> Iterator[str]:
    """The file, and what it cannot run without: its `node_modules`, or its virtual environment."""
    real = os.path.realpath(file)
    yield real
    if real != file:
        yield os.path.realpath(os.path.dirname(file))
    for path in (file, real):
        above, found, _ = path.partition("/node_modules/")
        prefix = os.path.dirname(os.path.dirname(path))
        if found:
            yield os.path.realpath(f"{above}/node_modules")
        elif os.path.isfile(f"{prefix}/pyvenv.cfg"):
            yield from (os.path.realpath(f"{prefix}/{part}") for part in ("pyvenv.cfg", "bin", "lib"))


@cache
def own_installation() -> tuple[str, ...]:
    """Handrail's package and its launcher, which may lie in a workspace's virtual environment."""
    package = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    launcher = os.path.join(os.path.realpath(sysconfig.get_path("scripts")), "handrail")
    return package, launcher
