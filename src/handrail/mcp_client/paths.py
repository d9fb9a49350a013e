"""The words of a server's command that are paths in the workspace."""

import os
from collections.abc import Iterable, Mapping, Sequence

from handrail.core.errors import Failed
from handrail.core.settings import McpServerSettings
from handrail.mcp_client.variables import expanded, with_project
from handrail.protection.code_files import code_files, script_words


def server_scripts(
    servers: Iterable[McpServerSettings], workspace: str, variables: Mapping[str, str]
) -> tuple[str, ...]:
    """The code that runs outside the sandbox, which the agent must not change."""
    paths: list[str] = []
    for server in servers:
        if server.command and not server.sandbox:
            try:
                filled = expanded(server, with_project(variables, workspace))
            except Failed:
                continue  # It cannot start either.
            folder = absolute(filled.cwd or ".", workspace)
            paths += code_files(filled.command, folder)
            # As a harmless program's arguments, so that only plain code counts, as in NODE_OPTIONS.
            paths += code_files(["true", *map("=".join, (filled.env or {}).items())], folder)
    return tuple(paths)


def anchored(command: Sequence[str], folder: str) -> list[str]:
    """The command with its relative paths made absolute.

    Only the spelling counts: if it mattered what exists, a planted file could stand in for a package.
    """
    scripts = script_words(command)

    def anchor(word: str) -> str:
        option, equals, value = word.partition("=")
        if word in (".", "..", *scripts) or word.startswith(("./", "../", "~/")):
            return absolute(word, folder)
        if value.startswith(("./", "../")) and value in script_words([option, value]):
            return f"{option}{equals}{absolute(value, folder)}"
        return word

    program, *arguments = command
    return [absolute(program, folder) if "/" in program else program, *map(anchor, arguments)]


def absolute(path: str, folder: str) -> str:
    return path if os.path.isabs(path) else os.path.normpath(os.path.join(folder, os.path.expanduser(path)))
