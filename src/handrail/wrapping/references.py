"""The ways in which agents' settings name a variable or a file."""

import os
import re
from collections.abc import Mapping

from handrail.core.encodings import decode
from handrail.files.disk import read_small
from handrail.files.trusted import is_out_of_reach

REFERENCE = re.compile(r"\$(\w+)|(?:\$\{|\{env:)(\w+)(?::-([^}]*))?\}")
_FILE = re.compile(r"\{file:([^}]+)\}")
_LARGEST_FILE = 1024 * 1024


def expanded(text: str, variables: Mapping[str, str]) -> str:
    """A variable that is not set stays as it was written, unless it has a default."""
    return REFERENCE.sub(
        lambda found: variables.get(found[1] or found[2]) or (found[0] if found[3] is None else found[3]),
        text,
    )


def with_files(text: str, folder: str, workspace: str) -> str:
    """The sandbox could not read them. One in the workspace is left to the agent, since it may be a link."""

    def content_of(found: re.Match[str]) -> str:
        path = os.path.join(folder, os.path.expanduser(found[1]))
        content = read_small(os.path.realpath(path), _LARGEST_FILE)
        if content is None or not is_out_of_reach(path, [workspace]):
            return f"{{file:{os.path.normpath(path)}}}"
        return decode(content).strip()

    return _FILE.sub(content_of, text)
