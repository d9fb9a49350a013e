"""A read-only view of the files, for tools."""

from collections.abc import Callable, Sequence
from os import stat_result
from typing import BinaryIO, Protocol

from handrail.core.changes import ChangeSet
from handrail.core.paths import Target


class WorkspaceView(Protocol):
    """Nothing here writes. Problems are raised as `Invalid` or `Failed`, worded for the model."""

    root: str

    def resolve(self, path: str, *, follow: bool = True) -> Target:
        """Resolve a model's path. Without `follow`, a link in the last place is itself the target."""

    def stat(self, target: Target) -> stat_result | None:
        """None if nothing is there."""

    def open(self, target: Target) -> BinaryIO:
        """Open a regular file, following no link that has appeared since it was resolved."""

    def read_bytes(self, target: Target) -> bytes:
        """A whole regular file, up to the limit on a file to edit."""

    def may_read(self, path: str, is_folder: bool = False) -> bool:
        """Whether the policy lets this path be read without a prompt."""

    def guarded(self, guard: Callable[[Target], None]) -> "WorkspaceView":
        """The same view, calling `guard` before it looks at any target. Cheap: one is made per call."""

    def fork(self, may_read: Callable[[str, bool], bool]) -> "WorkspaceView":
        """A view for a sub-agent, with an empty record of reads."""

    def note_committed(self, changes: ChangeSet) -> None:
        """What the agent wrote, it knows: keep the record of reads current."""

    def note_reformatted(self, targets: Sequence[Target]) -> None:
        """A post-hook may have rewritten these files. Those that were current stay so."""
