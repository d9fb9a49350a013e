"""Judges the files whose names allow a secret: by their content, and by where they came from."""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b

from handrail.core.encodings import decode
from handrail.core.paths import is_within, lineage, name_of, parent_of, shown_from
from handrail.files.disk import SMALL_FILE, look, read_small, real_path
from handrail.policy.secret_files import DEPENDENCY_FOLDERS, SecretKind, secret_kind
from handrail.secrets.credentials import holds_key, holds_login

_VENDOR_MARKS = ("modules.txt", "autoload.php", "bundle")
_TEST_FOLDER = re.compile(r"(?:^|/)(?:tests?|test(?:data|ing)|__tests__|fixtures|spec|examples|dummy\w*)/")
_HIDDEN, _OPEN = "hidden", "open"


class SecretFiles:
    """The verdict on a file is stored. So moving it to a dependency's folder does not open it."""

    def __init__(
        self, workspace: str, verdicts: str, is_agents_work: Callable[[str, SecretKind | None], bool]
    ) -> None:
        """`verdicts` is the file for those, which sessions share."""
        self._workspace = workspace
        self._file = verdicts
        self._is_agents_work = is_agents_work
        self._verdicts: dict[str, str] = {}
        self._read_up_to = 0

    def holds_secret(self, path: str) -> bool:
        kind, real = secret_kind(path), real_path(path)
        found = look(real)
        if found is None or not stat.S_ISREG(found.st_mode):
            return kind is SecretKind.DOTENV and not self.is_dependency(path)
        content = read_small(real)
        if not _is_secret(kind, content, found.st_size):
            return False
        identity = blake2b(b"%d %d %b" % (found.st_ino, found.st_size, content or b""), digest_size=16)
        verdict = self._verdict_on(name := identity.hexdigest())
        # An empty file has nothing to tell it from the next with its inode. Another name of it may be public.
        if verdict is None or not found.st_size or (verdict == _OPEN and found.st_nlink > 1):
            is_public = self._is_public(path, kind) and self._is_public(real, secret_kind(real) or kind)
            known, verdict = verdict, _OPEN if is_public else _HIDDEN
            if found.st_size and verdict != known:
                self._store(name, verdict)
        return verdict == _HIDDEN

    def is_dependency(self, path: str) -> bool:
        folders = self._folders_above(path)
        vendors = (folder for folder in folders if name_of(folder) == "vendor")
        return any(name_of(folder) in DEPENDENCY_FOLDERS for folder in folders) or any(
            look(f"{folder}/{mark}") for folder in vendors for mark in _VENDOR_MARKS
        )

    def _is_public(self, path: str, kind: SecretKind | None) -> bool:
        if self.is_dependency(path):
            return True
        # In a repository, what belongs to its tests is committed.
        is_for_tests = bool(_TEST_FOLDER.search(shown_from(self._workspace, path).lower()))
        is_unpacked = is_for_tests and not any(look(f"{folder}/.git") for folder in lineage(parent_of(path)))
        return (is_unpacked and kind is not SecretKind.DOTENV) or self._is_agents_work(path, kind)

    def _folders_above(self, path: str) -> list[str]:
        return [folder for folder in lineage(parent_of(path)) if not is_within(self._workspace, folder)]

    def _verdict_on(self, identity: str) -> str | None:
        if identity not in self._verdicts:
            with suppress(FileNotFoundError), open(self._file, "rb") as file:
                file.seek(start := self._read_up_to)
                lines = file.read().rpartition(b"\n")[0]
                for line in lines.decode("ascii", "replace").splitlines():
                    verdict, _, known = line.partition(" ")
                    is_open = verdict == _OPEN and self._verdicts.get(known) != _HIDDEN
                    self._verdicts[known] = _OPEN if is_open else _HIDDEN
                self._read_up_to = start + len(lines)
        return self._verdicts.get(identity)

    def _store(self, identity: str, verdict: str) -> None:
        with open(os.open(self._file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "w") as file:
            file.write(f"{verdict} {identity}\n")
        self._verdicts[identity] = verdict


def _is_secret(kind: SecretKind | None, content: bytes | None, size: int) -> bool:
    if kind is SecretKind.DOTENV or kind is SecretKind.STORE:
        return kind is SecretKind.DOTENV or size > 0
    if content is None:
        # A small one cannot be read, which its owner can change. A large `.key` is a slide show.
        return size <= SMALL_FILE or kind is not SecretKind.KEY
    return (holds_key if kind is SecretKind.KEY else holds_login)(decode(content, "utf-8"))
