"""Whether a file holds just what git has committed for it, so that hiding it would hide nothing."""

import os
import select
import time
from collections.abc import Callable

from handrail.core.errors import SandboxError
from handrail.core.paths import is_within, lineage, name_of, parent_of, shown_from
from handrail.core.ports.sandbox import Process
from handrail.files.disk import Signature, look, read_small, read_text, signature
from handrail.protection.repository import pointer_target

StartGit = Callable[[tuple[str, ...], tuple[int, int, int]], Process | None]
"""Starts git in the read-only sandbox, with these arguments and descriptors."""

_PATIENCE_SECONDS = 5
_MOST_INDEX = 8 * 1024 * 1024
_PLAIN_INDEXES = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")


class Committed:
    """Git, inside the sandbox, must print the very bytes.

    A command can forge the index and any ref, but it cannot make git print what it could not read already.
    """

    def __init__(self, start_git: StartGit) -> None:
        self._start_git = start_git
        self._answers: dict[str, tuple[Signature | None, bool]] = {}
        self._heads: dict[str, object] = {}

    def matches(self, path: str) -> bool:
        current = signature(path)
        if (answer := self._answers.get(path)) is None or answer[0] != current:
            if (top := _top_of(path)) and top not in self._heads:
                self._heads[top] = _head_of(top)
            answer = self._answers[path] = (current, self._compare(path))
        return answer[1]

    def forget(self, folder: str) -> list[str]:
        """Drop the answers about files under a folder, and name those files."""
        paths = [path for path in self._answers if is_within(path, folder)]
        for path in paths:
            del self._answers[path]
        return paths

    def forget_outdated(self) -> list[str]:
        """The same for each repository whose last commit may be another now."""
        moved = [top for top, head in self._heads.items() if _head_of(top) != head]
        for top in moved:
            del self._heads[top]
        return [path for top in moved for path in self.forget(top)]

    def has_copy(self, path: str) -> bool:
        """Whether some version of the file or folder is in the last commit."""
        return self._prints(path, "-e", b"")

    def _compare(self, path: str) -> bool:
        content = read_small(path) if _may_be_tracked(path) else None
        return content is not None and self._prints(path, "blob", content)

    def _prints(self, path: str, asked: str, expected: bytes) -> bool:
        if _top_of(path) is None:
            return False
        safely = ("--no-replace-objects", "-c", "protocol.allow=never", "-C", parent_of(path))
        try:
            return self._run((*safely, "cat-file", asked, f"HEAD:./{name_of(path)}"), expected)
        except (SandboxError, OSError):
            return False

    def _run(self, arguments: tuple[str, ...], expected: bytes) -> bool:
        reader, writer = os.pipe()
        with open(reader, "rb", buffering=0):
            with open(writer, "wb"), open(os.devnull, "r+b") as null:
                process = self._start_git(arguments, (null.fileno(), writer, null.fileno()))
            if process is None:
                return False
            try:
                if _read_all(reader, len(expected)) == expected:
                    return process.wait().code == 0
                process.kill()
                return False
            finally:
                process.close()


def _top_of(path: str) -> str | None:
    return next((folder for folder in lineage(parent_of(path)) if look(f"{folder}/.git")), None)


def _head_of(top: str) -> object:
    """Polled, since a git folder may lie outside the workspace, where nothing watches it."""
    folder = pointer_target(f"{top}/.git") or f"{top}/.git"
    common = os.path.join(folder, read_text(f"{folder}/commondir").strip())
    branch = read_text(f"{folder}/HEAD").removeprefix("ref: ").strip()
    files = (
        f"{folder}/HEAD",
        f"{common}/{branch}",
        f"{common}/packed-refs",
        f"{common}/reftable/tables.list",
    )
    return list(map(signature, files))


def _may_be_tracked(path: str) -> bool:
    """Spares the usual, untracked file a run of git. A wrong no only leaves it hidden."""
    top = _top_of(path)
    index = top and read_small(f"{top}/.git/index", _MOST_INDEX)
    # Version 4 shortens the paths, and a split index keeps them in another file.
    if not top or not index or not index.startswith(_PLAIN_INDEXES) or b"link\0\0" in index:
        return top is not None
    return os.fsencode(shown_from(top, path)) + b"\0" in index


def _read_all(descriptor: int, most: int) -> bytes | None:
    poller = select.poll()
    poller.register(descriptor, select.POLLIN)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    read = b""
    while len(read) <= most and poller.poll(max(0, deadline - time.monotonic()) * 1000):
        if not (piece := os.read(descriptor, 65536)):
            return read
        read += piece
    return None
