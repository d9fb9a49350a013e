from typing import NamedTuple


class ShellSettings(NamedTuple):
    background_after: float = 60
    """A command with no timeout of its own becomes a job after this long."""
    max_jobs: int = 64
    """While this many jobs run, `background` is refused."""
    build_command: str | None = None
    test_command: str | None = None
