"""Tells the two formats apart."""

import re

from handrail.core.errors import Invalid
from handrail.tools.files.patch.codex import BEGIN, END, HEADER, parse_codex
from handrail.tools.files.patch.model import Operation
from handrail.tools.files.patch.unified import parse_unified


def parse_patch(patch: str) -> list[Operation]:
    """Raises `Invalid`, and nothing else, for what is not a patch."""
    lines = patch.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n")
    # A fence or a here-document may wrap it, and a diff of a file about patches may quote the marker.
    opening = next((at for at, line in enumerate(lines) if line.strip() == BEGIN or line[:2] == "@@"), None)
    if opening is not None and lines[opening].strip() == BEGIN:
        operations = parse_codex(lines, opening)
    elif HEADER.match(lines[0]):
        operations = parse_codex(lines, -1)
    else:
        operations = parse_unified(lines)
    if not operations:
        raise Invalid(
            f"Not applied: the patch changes no file. Send a unified diff, or `{BEGIN}`, "
            f"`*** Update File: PATH`, `@@`, the lines, and `{END}`."
        )
    return operations


def paths_in(patch: str) -> list[str]:
    """The files that a patch names so far. It may be unfinished."""
    named = re.findall(
        r"^(?:\*\*\* \w+ File: |\+\+\+ (?:b/|(?!/dev/null)))([^\t\r\n]+)[\t\r\n]", patch, re.MULTILINE
    )
    return list(dict.fromkeys(named))
