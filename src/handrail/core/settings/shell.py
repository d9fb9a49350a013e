from typing import NamedTuple


class ShellSettings(NamedTuple):
    background_after: float = 60
    """A command with no timeout of its own becomes a job after this long."""
    build_command: str | None = None
    test_command: str | None = None
