"""Makes the agent's copy of one of the user's settings files."""

import os
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any

from handrail.core.paths import is_within
from handrail.core.recipes import AgentFileSettings
from handrail.wrapping import tables
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.tables import Table


def narrow(table: Table, file: AgentFileSettings, workspace: str) -> None:
    """Take out what tells of other projects. Trust in a folder above holds for this one."""
    if file.by_project is not None:
        for keys, _ in tables.find(table, f"{file.by_project}.*".removeprefix(".")):
            project = os.path.realpath(os.path.join("/", keys[-1]))
            if not (is_within(workspace, project) or is_within(project, workspace)):
                tables.drop(table, keys)
    for pattern in file.drop:
        for keys, _ in tables.find(table, pattern):
            tables.drop(table, keys)


def drop_variables(table: Table, file: AgentFileSettings, names: Container[str]) -> None:
    """Left in its settings, they would replace those that the agent is started with."""
    for keys, _ in tables.find(table, f"{file.variables}.*") if file.variables else ():
        if keys[-1] in names:
            tables.drop(table, keys)


def with_moved_keys(value: Any, moves: Mapping[str, str]) -> Any:
    """Codex files its trust in the user's hooks under the path of the settings that hold them."""

    def moved(key: str) -> str:
        return next((new + key[len(old) :] for old, new in moves.items() if key.startswith(old)), key)

    if not isinstance(value, dict):
        return value
    return {moved(key): with_moved_keys(inner, moves) for key, inner in value.items()}


def write_copy(name: str, table: Table, ours: Table, file: AgentFileSettings, home: PrivateHome) -> None:
    """Of an earlier copy, which any command may have changed, only what the recipe names is kept."""
    with suppress(ValueError):
        earlier = tables.parse(name, home.read(name)) if file.keep else {}
        for keys, value in (found for pattern in file.keep for found in tables.find(earlier, pattern)):
            tables.put(table, keys, value)
    if table := tables.merged(table, ours):
        with home.writing(name) as copy:
            copy.write(tables.render(name, table))
    else:
        home.remove(name)
