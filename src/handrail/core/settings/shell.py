from dataclasses import dataclass

from handrail.core.settings.values import Count, Duration, Text


@dataclass(frozen=True)
class ShellSettings:
    background_after: Duration = 60
    """A command with no timeout of its own becomes a job after this long."""
    max_jobs: Count = 64
    """While this many jobs run, `background` is refused."""
    build_command: Text | None = None
    test_command: Text | None = None
