"""What git has committed for a file. If that is just what the file holds, hiding it would hide nothing."""

import os
from collections.abc import Iterable
from contextlib import suppress

from handrail.core.errors import SandboxError
from handrail.core.paths import is_within, lineage, parent_of, shown_from
from handrail.files.disk import SMALL_FILE, Signature, look, read_small, read_text, signature
from handrail.protection.git_objects import StartGit, running_git
from handrail.protection.repository import pointer_target

_MOST_INDEX = 8 * 1024 * 1024
_PLAIN_INDEXES = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")


class Committed:
    """Git, inside the sandbox, must print the very bytes.

    A command can forge the index and any ref, but it cannot make git print what it could not read already.
    """

    def __init__(self, start_git: StartGit) -> None:
        self._start_git = start_git
        self._contents: dict[str, bytes] = {}
        self._asked: dict[str, Signature | None] = {}
        self._heads: dict[str, object] = {}

    def matches(self, path: str) -> bool:
        content = self.content(path)
        return content is not None and content == read_small(path)

    def content(self, path: str) -> bytes | None:
        """In the last commit."""
        self.fetch([path])
        return self._contents.get(path)

    def fetch(self, paths: Iterable[str]) -> None:
        """A package may have hundreds of test keys, so git is asked once for each repository."""
        by_top: dict[str | None, list[str]] = {}
        for path in paths:
            if path not in self._contents and self._asked.get(path, ()) != (current := signature(path)):
                self._asked[path] = current
                by_top.setdefault(top_of(path), []).append(path)
        for top, wanted in by_top.items():
            if top:
                self._heads.setdefault(top, _head_of(top))
                self._ask(top, _maybe_tracked(top, wanted))

    def forget(self, folder: str) -> list[str]:
        """Drop the answers about files under a folder, and name those files."""
        paths = [path for path in self._asked if is_within(path, folder)]
        for path in paths:
            del self._asked[path]
            self._contents.pop(path, None)
        return paths

    def forget_outdated(self) -> list[str]:
        """The same for each repository whose last commit may be another now."""
        moved = [top for top, head in self._heads.items() if _head_of(top) != head]
        for top in moved:
            del self._heads[top]
        return [path for top in moved for path in self.forget(top)]

    def has_copy(self, path: str) -> bool:
        """Whether some version of the file or folder is in the last commit."""
        if (top := top_of(path)) is None:
            return False
        try:
            with running_git(
                self._start_git, f"{top}/.git", "cat-file", "-e", f"HEAD:{shown_from(top, path)}"
            ):
                return True
        except (SandboxError, OSError):
            return False

    def _ask(self, top: str, paths: list[str]) -> None:
        if not paths:
            return
        arguments = ("cat-file", "--batch=%(objecttype) %(objectsize)")
        with suppress(SandboxError, OSError), running_git(self._start_git, f"{top}/.git", *arguments) as git:
            for path in paths:
                kind, _, size = git.ask(f"HEAD:{shown_from(top, path)}").strip().rpartition(b" ")
                content = git.take(int(size) + 1)[:-1] if size.isdigit() else b""
                if kind == b"blob" and len(content) <= SMALL_FILE:
                    self._contents[path] = content


def top_of(path: str) -> str | None:
    """Of the repository that holds it."""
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


def _maybe_tracked(top: str, paths: list[str]) -> list[str]:
    """Spares the usual, untracked file a run of git. A wrong no only leaves it hidden."""
    small = [
        path
        for path in paths
        if "\n" not in path and "\r" not in path and (found := look(path)) and found.st_size <= SMALL_FILE
    ]
    index = read_small(f"{top}/.git/index", _MOST_INDEX) if small else None
    # Version 4 shortens the paths, and a split index keeps them in another file.
    if not index or not index.startswith(_PLAIN_INDEXES) or b"link\0\0" in index:
        return small
    return [path for path in small if os.fsencode(shown_from(top, path)) + b"\0" in index]
