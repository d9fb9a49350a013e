"""Splits git's patches by file, so that each can be withheld or summed up."""

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

# Git indents a commit's message and prefixes a file's lines, so neither can pass for one of these.
_SECTION_START = re.compile(
    rb"^(?=diff --(?:git|cc|combined) |commit [0-9a-f]{40}|\* Unmerged path )", re.MULTILINE
)
_RENAME = re.compile(rb"^(?:rename|copy) (?:from|to) (.*)$", re.MULTILINE)
_ONE_NAME = re.compile(rb"(?:diff --(?:cc|combined)|\* Unmerged path) (.*)")
_TWO_NAMES = re.compile(rb'diff --git ("?)a/(.*)\1 \1b/\2\1')


@dataclass(frozen=True)
class Section:
    text: bytes
    paths: tuple[str, ...] | None
    """From the top of the repository. Empty for a commit's header, and None if they cannot be told."""

    def summary(self) -> bytes:
        if not self.paths:
            return self.text
        header, _, hunks = self.text.partition(b"\n@@")
        counts = b"+%d -%d" % (hunks.count(b"\n+"), hunks.count(b"\n-"))
        return b"%s | %s\n" % (
            os.fsencode(" -> ".join(self.paths)),
            b"binary" if b"\nBinary " in header else counts,
        )


def sections(patch: bytes) -> Iterator[Section]:
    for text in filter(None, _SECTION_START.split(patch)):
        yield Section(text, () if text.startswith(b"commit ") else _paths(text.partition(b"\n@@")[0]))


def _paths(header: bytes) -> tuple[str, ...] | None:
    first_line = header.partition(b"\n")[0]
    if renamed := _RENAME.findall(header):
        return tuple(map(_unquoted, renamed)) if len(renamed) == 2 else None
    if found := _TWO_NAMES.fullmatch(first_line):
        return (_unquoted(found[1] + found[2] + found[1]),)
    if found := _ONE_NAME.fullmatch(first_line):
        return (_unquoted(found[1]),)
    return None


def _unquoted(name: bytes) -> str:
    if name.startswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)
