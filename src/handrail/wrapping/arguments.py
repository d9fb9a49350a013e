"""The settings that the user gives an agent on its command line."""

import tomllib
from collections.abc import Container, Iterator, Sequence

from handrail.wrapping import tables
from handrail.wrapping.tables import Table


def flag_values(arguments: Sequence[str], flags: Container[str]) -> Iterator[tuple[slice, str]]:
    """Each with the place that it and its flag take."""
    for index, word in enumerate(arguments):
        flag, is_joined, value = word.partition("=")
        if word == "--":
            return
        if flag in flags and is_joined:
            yield slice(index, index + 1), value
        elif flag in flags and index + 1 < len(arguments):
            yield slice(index, index + 2), arguments[index + 1]


def single_settings(arguments: Sequence[str], flags: Container[str]) -> Table:
    """Those such as `-c model=small`. A value that is not TOML is a text."""
    table: Table = {}
    for _, setting in flag_values(arguments, flags):
        name, _, text = map(str.strip, setting.partition("="))
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except ValueError:
            value = text
        tables.put(table, tuple(name.split(".")), value)
    return table
