"""Merging changes into a client's settings file, which is the user's and stays as they saved it."""

import os
import re
import stat
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from handrail.config.connecting.changes import Change
from handrail.config.connecting.document import Document
from handrail.core.errors import ConfigError
from handrail.files.disk import replace_users_file

_BOM = "\ufeff"


@dataclass(frozen=True)
class Merged:
    path: str
    content: bytes | None
    """None if the file says it all already."""
    lost: list[str]
    before: dict[str, object]
    """What was there for each change, by its name."""


def merge(path: str, changes: Sequence[Change]) -> Merged:
    """Writes nothing."""
    old = _read(path)
    bom = _BOM if old.startswith(_BOM) else ""
    # Where line ends are mixed, each stays as it is, and new lines get a line feed.
    ends = set(re.findall(r"\r\n?|\n", old))
    line_end = ends.pop() if len(ends) == 1 else "\n"
    document = Document(path, old.removeprefix(bom).replace(line_end, "\n"))
    before = {change.name: deepcopy(document.get(change.name)) for change in changes}
    lost = [line for change in changes for line in change.apply(document)]
    new = bom + document.text.replace("\n", line_end)
    if new == old:
        return Merged(path, None, lost, before)
    # A rename would replace it all the same.
    if os.path.exists(path) and not (os.access(path, os.W_OK) and os.stat(path).st_mode & 0o222):
        raise _unwritable(path, "it is read-only")
    return Merged(path, new.encode(), lost, before)


def save(path: str, content: bytes) -> None:
    """In one step. A link stays, and the file that it leads to is replaced."""
    target = os.path.realpath(path)
    try:
        os.makedirs(os.path.dirname(target), 0o700, exist_ok=True)
        replace_users_file(target, content)
    except OSError as error:
        raise _unwritable(path, error.strerror) from None


def _read(path: str) -> str:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ConfigError(f"{path} is not a regular file. Replace it with one, or remove it.")
        with open(path, "rb") as file:
            return file.read().decode()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check its path and permissions.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"Line {line} of {path} is not valid UTF-8. Save it as UTF-8.") from None


def _unwritable(path: str, reason: str | None) -> ConfigError:
    return ConfigError(
        f"Cannot write {path}: {reason}. Mend that, or run this without --write and add the entry by hand."
    )
