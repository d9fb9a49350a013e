"""The words of a server's command that are paths in the workspace."""

import os
from collections.abc import Iterable, Mapping, Sequence

from handrail.core.errors import Failed
from handrail.core.paths import is_within
from handrail.core.settings.mcp import McpServerSettings
from handrail.mcp_client.variables import expanded

SCRIPT_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")


def server_scripts(
    servers: Iterable[McpServerSettings], workspace: str, variables: Mapping[str, str]
) -> tuple[str, ...]:
    """The workspace's programs and scripts that run outside the sandbox, which the agent must not change."""
    paths: list[str] = []
    for server in servers:
        if server.command and not server.sandbox:
            try:
                filled = expanded(server, variables)
            except Failed:
                continue  # It cannot start either.
            program, *arguments = anchored(filled.command, absolute(filled.cwd or ".", workspace))
            paths += filter(os.path.isabs, (program, *(a for a in arguments if a.endswith(SCRIPT_SUFFIXES))))
    spellings = (
        spell(path) for path in paths if "\0" not in path for spell in (os.path.normpath, os.path.realpath)
    )
    return tuple(dict.fromkeys(path for path in spellings if is_within(path, workspace)))


def anchored(command: Sequence[str], folder: str) -> list[str]:
    """The command with its relative paths made absolute.

    Only the spelling counts: if it mattered what exists, a planted file could stand in for a package.
    """

    def is_path(position: int, word: str) -> bool:
        if word in (".", "..") or word.startswith(("./", "../", "~/")) or (position == 0 and "/" in word):
            return True
        plain = not word.startswith(("-", "@")) and not set(word) & set(" \n:=")
        return position > 0 and plain and word.endswith(SCRIPT_SUFFIXES)

    return [absolute(word, folder) if is_path(at, word) else word for at, word in enumerate(command)]


def absolute(path: str, folder: str) -> str:
    return path if os.path.isabs(path) else os.path.normpath(os.path.join(folder, os.path.expanduser(path)))
