"""A second look at what a file tool changes, such as a language server's."""

from typing import Protocol

from handrail.core.changes import ChangeSet


class Reviewer(Protocol):
    """What it raises is logged, and never fails the change."""

    async def before_change(self, changes: ChangeSet) -> None: ...

    async def after_change(self, changes: ChangeSet) -> str:
        """Text for the result, or nothing."""
