"""File names and commands are UTF-8, also in a Python that takes them for its locale's encoding."""

import os
import re
import sys

IS_UTF8 = sys.getfilesystemencoding() == "utf-8"

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def for_os(text: str) -> str:
    """The string that Python gives the system as this text's UTF-8. A part that came from there stays."""
    return text if IS_UTF8 else _NOT_ASCII.sub(lambda run: _for_os(run[0]), text)


def from_os(name: str) -> str:
    """The text that a name spells in UTF-8, if it does."""
    if IS_UTF8:
        return name
    try:
        return os.fsencode(name).decode()
    except UnicodeError:
        return name


def _for_os(run: str) -> str:
    try:
        return run if from_os(run) != run else os.fsdecode(run.encode(errors="surrogateescape"))
    except UnicodeError:
        return run  # Half of a surrogate pair, which the caller refuses.
