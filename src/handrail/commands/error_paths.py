"""Reads a command's error messages, in English, for the paths that they name and what was tried there."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

_MOST_LINES = 60
_LONGEST_LINE = 2000
_READ_ONLY = ("read-only file", "erofs", "resource busy", "ebusy", "readonly database")
_REFUSED = (*_READ_ONLY, "denied", "not permitted", "eacces", "eperm")
_ERRORS = (*_REFUSED, "no such file", "enoent", "nonexistent", "not found", "not exist", "to open", "t open")
_WRITING = re.compile(r"creat|touch|mkdir|writ|remov|unlink|renam|\bmove\b|\btee\b|\block\b", re.I)
# The shell and most languages use the same words whether they meant to read or to write.
_EITHER = re.compile(r": (?:line )?\d+: [^:]+: [^:]+$|\[Errno \d+\]|ENOENT|EACCES")
_QUOTED = re.compile(r"""(?<!\w)['"‘`]([^'"‘’`]+)['"’`]""")
_WORD = re.compile(r"""[^\s'"‘’`:,;()\[\]<>=]+""")
_SIGNAL = re.compile(r"\bp?kill(?:all)?\b.*(?:not permitted|EPERM)", re.I)


@dataclass(frozen=True)
class Complaint:
    """One line of a command's output that tells of an error."""

    line: str

    @property
    def refused(self) -> bool:
        """Otherwise something was missing, as all that the sandbox leaves out is."""
        return _says(self.line, _REFUSED)

    @property
    def read_only(self) -> bool:
        return _says(self.line, _READ_ONLY)

    @property
    def removes(self) -> bool:
        return self.line.startswith(("rm: ", "rmdir: "))

    @property
    def is_about_a_signal(self) -> bool:
        return bool(_SIGNAL.search(self.line))

    def writes(self, path: str) -> bool:
        return self.read_only or bool(_WRITING.search(self.line.replace(path, "PATH")))

    def may_write(self, path: str) -> bool:
        return bool(_EITHER.search(self.line.replace(path, "PATH")))

    def paths(self, folders: tuple[str, ...], new_names: bool) -> Iterator[str]:
        """Relative to each folder. A word with no slash counts if it exists, or with `new_names`."""
        fields = self.line.replace("\0", "").split(": ")
        # An error begins with the name of the program, which is not what was refused.
        told = fields[len(fields) > 2 :]
        text = ": ".join(told)
        # The likeliest first: what is quoted, the rest of a field, which may hold spaces, then single words.
        names = _QUOTED.findall(text)[::-1] + [field for field in told if field.startswith("/")]
        rests = [field[field.index(" /") + 1 :] for field in told if " /" in field]
        words = [word.rstrip(".") for word in _WORD.findall(text)]
        whole = [field for field in told if "/" not in field.partition(" ")[2]]
        for name in dict.fromkeys([*names, *filter(os.path.lexists, rests), *words, *whole]):
            if not name or name.startswith("//"):
                continue
            is_likely = "/" in name or (new_names and name in (*names, *fields[-2:-1]))
            paths = (os.path.normpath(os.path.join(folder, name)) for folder in folders)
            yield from (path for path in paths if is_likely or os.path.lexists(path))


def complaints_in(output: str) -> list[Complaint]:
    if not _says(output, _ERRORS):
        return []
    lines = dict.fromkeys(line[:_LONGEST_LINE] for line in output.splitlines())
    return [Complaint(line) for line in lines if _says(line, _ERRORS)][-_MOST_LINES:]


def _says(text: str, phrases: tuple[str, ...]) -> bool:
    text = text.lower()
    return any(phrase in text for phrase in phrases)
