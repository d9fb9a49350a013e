from dataclasses import dataclass

from handrail.core.settings.values import Limit, Timeout

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    argument_bytes: Limit = 32 * MIB
    argument_depth: Limit = 64
    argument_values: Limit = 200_000
    command_bytes: Limit = MIB
    edit_bytes: Limit = 64 * MIB
    read_lines: Limit = 2000
    line_characters: Limit = 2000
    image_bytes: Limit = 5 * MIB
    search_hits: Limit = 100
    search_hits_most: Limit = 2000
    search_seconds: Timeout = 20
    result_characters: Limit = 50_000
    output_bytes: Limit = 256 * MIB
    """How much of a command's output is kept on disk."""
    todos: Limit = 50
