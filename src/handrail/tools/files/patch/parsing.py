"""Tells the two formats apart."""

import re

from handrail.core.errors import Invalid
from handrail.tools.files.patch.codex import BEGIN, END, HEADER, parse_codex
from handrail.tools.files.patch.model import Operation
from handrail.tools.files.patch.unified import parse_unified


def parse_patch(patch: str) -> list[Operation]:
    """Raises `Invalid`, and nothing else, for what is not a patch."""
    verbatim = _lines_of(patch.removeprefix("\ufeff"))
    lines = [line if line.startswith("+") else line.removesuffix("\r") for line in verbatim]
    # A fence or a here-document may wrap it, and a diff of a file about patches may quote the marker.
    opening = next((at for at, line in enumerate(lines) if line.strip() == BEGIN or line[:2] == "@@"), None)
    if opening is not None and lines[opening].strip() == BEGIN:
        holds_a_diff = "".join(lines[opening + 1 : opening + 2]).startswith(("--- ", "diff --git "))
        operations = parse_unified(lines, verbatim) if holds_a_diff else parse_codex(lines, opening)
    elif HEADER.match(lines[0]):
        operations = parse_codex(lines, -1)
    else:
        operations = parse_unified(lines, verbatim)
    if not operations:
        raise Invalid(
            f"Not applied: the patch changes no file. Send a unified diff, or `{BEGIN}`, "
            f"`*** Update File: PATH`, `@@`, the lines, and `{END}`."
        )
    return operations


def _lines_of(patch: str) -> list[str]:
    """A CR that ends a header is the patch's own. Elsewhere it is the file's."""
    if patch.count("\r\n") == patch.count("\n"):
        patch = patch.replace("\r\n", "\n")
    lines = patch.removesuffix("\n").split("\n")
    # A patch that was trimmed has lost its last CR along with the LF.
    if lines[1:] and patch[-1] not in "\r\n" and lines[-1].startswith(("+", "-", " ")):
        lines[-1] += "\r" * lines[-2].endswith("\r")
    return lines


def paths_in(patch: str) -> list[str]:
    """The files that a patch names so far. It may be unfinished."""
    named = re.findall(
        r"^(?:\*\*\* \w+ File: |\+\+\+ (?:b/|(?!/dev/null)))([^\t\r\n]+)[\t\r\n]", patch, re.MULTILINE
    )
    return list(dict.fromkeys(named))
