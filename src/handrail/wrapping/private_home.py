"""Puts files into the private home. Commands write there too, so nothing here follows a link."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from handrail.core.paths import lineage, parent_of
from handrail.files.disk import version_at
from handrail.files.nofollow import Parent, make_folders, status_of
from handrail.files.walk import remove_tree


class PrivateHome:
    def __init__(self, path: str) -> None:
        self.path = path

    def read(self, name: str) -> bytes:
        """Empty unless it is an ordinary file."""
        with suppress(OSError):
            version = version_at(f"{self.path}/{name}")
            return version.content if version and stat.S_ISREG(version.mode) else b""
        return b""

    def status(self, name: str) -> os.stat_result | None:
        return status_of(f"{self.path}/{name}")

    @contextmanager
    def writing(self, name: str) -> Iterator[BinaryIO]:
        def create(new: str, flags: int) -> int:
            return os.open(new, flags, 0o600, dir_fd=folder)

        with self._replacing(name) as (folder, new), open(new, "xb", opener=create) as file:
            yield file

    def link(self, name: str, target: str) -> None:
        with self._replacing(name) as (folder, new):
            os.symlink(target, new, dir_fd=folder)

    def remove(self, name: str) -> None:
        remove_tree(f"{self.path}/{name}")

    @contextmanager
    def _replacing(self, name: str) -> Iterator[tuple[int, str]]:
        """In one step, since another run on this workspace may be reading it."""
        path, new = f"{self.path}/{name}", f".handrail-{os.urandom(4).hex()}"
        for above in sorted(lineage(parent_of(path)), key=len):
            if (
                len(above) > len(self.path)
                and (found := status_of(above))
                and not stat.S_ISDIR(found.st_mode)
            ):
                remove_tree(above)
        make_folders(parent_of(path))
        with Parent(path) as (folder, last):
            try:
                yield folder, new
                if (found := status_of(path)) and stat.S_ISDIR(found.st_mode):
                    remove_tree(path)
                os.rename(new, last, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                with suppress(FileNotFoundError):
                    os.unlink(new, dir_fd=folder)
