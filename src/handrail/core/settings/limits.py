from typing import NamedTuple

MIB = 1024 * 1024


class Limits(NamedTuple):
    argument_bytes: int = 32 * MIB
    argument_depth: int = 64
    argument_values: int = 200_000
    command_bytes: int = MIB
    edit_bytes: int = 64 * MIB
    read_lines: int = 2000
    line_characters: int = 2000
    image_bytes: int = 5 * MIB
    search_hits: int = 100
    search_hits_most: int = 2000
    search_seconds: float = 20
    result_characters: int = 50_000
    output_bytes: int = 256 * MIB
    """How much of a command's output is kept on disk."""
    todos: int = 50
