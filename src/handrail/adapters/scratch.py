"""An empty workspace with a state folder beside it, for one episode."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from glob import escape, glob
from typing import Self

from handrail.core.errors import ConfigError
from handrail.files.walk import remove_tree

_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Scratch:
    """Its folder is locked while it is in use, which tells it from one that a killed process has left."""

    def __init__(self, kind: str) -> None:
        try:
            self.folder = tempfile.mkdtemp(prefix=_prefix(kind), dir=_parent())
        except OSError as error:
            raise ConfigError(
                f"No workspace can be made in {_parent()}: {error.strerror}. Set TMPDIR to another folder."
            ) from None
        self.workspace, self.state_dir = f"{self.folder}/workspace", f"{self.folder}/state"
        self._lock: int | None = os.open(self.folder, _OPEN_FOLDER)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        os.mkdir(self.workspace)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self, *, keep: bool = False) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            try:
                if not keep:
                    remove_tree(self.folder, strict=True)
            finally:
                os.close(lock)


def remove_abandoned(kind: str, name: str | None = None) -> Iterator[str]:
    """Removes this user's folders that are not in use, or the one of that name, and gives their paths."""
    for folder in sorted(glob(f"{escape(_parent())}/{_prefix(kind)}*")):
        if name not in (None, folder, os.path.basename(folder)):
            continue
        try:
            lock = os.open(folder, _OPEN_FOLDER)
        except OSError:
            continue
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # One with no workspace is about to be locked by its maker, or is none of ours.
            if os.fstat(lock).st_uid == os.geteuid() and os.path.isdir(f"{folder}/workspace"):
                remove_tree(folder, strict=True)
                yield folder
        except BlockingIOError:
            continue
        finally:
            os.close(lock)


def _prefix(kind: str) -> str:
    return f"handrail-{kind}-"


def _parent() -> str:
    """Not /tmp by default, which is often memory."""
    return os.path.realpath(os.environ.get("TMPDIR") or "/var/tmp")
