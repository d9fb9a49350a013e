"""Finds programs that will run outside the sandbox, and so must be none that a command put there."""

import os
from collections.abc import Sequence

from handrail.core.paths import within_any
from handrail.files.disk import spellings


def is_out_of_reach(path: str, writable: Sequence[str]) -> bool:
    """A relative path never is: it finds whatever the current folder holds."""
    return path.startswith("/") and not any(within_any(each, writable) for each in spellings(path))


def trusted_path(search: str, writable: Sequence[str]) -> str:
    """What is left of a PATH. Never empty, which would stand for the current folder."""
    folders = (os.path.normpath(folder) for folder in search.split(os.pathsep))
    return os.pathsep.join(folder for folder in folders if is_out_of_reach(folder, writable)) or "/usr/bin"


def find_trusted(program: str, search: str, writable: Sequence[str]) -> str | None:
    """The first on that PATH of which neither the folder nor the file can be changed or aimed elsewhere."""
    for folder in trusted_path(search, writable).split(os.pathsep):
        path = os.path.join(folder, program)
        if os.access(path, os.X_OK) and os.path.isfile(path) and is_out_of_reach(path, writable):
            return path
    return None
