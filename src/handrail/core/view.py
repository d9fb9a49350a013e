"""A read-only view of the files, for tools."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from os import stat_result
from stat import S_ISDIR
from typing import Any, BinaryIO, Literal, NamedTuple, Protocol

from handrail.core.changes import ChangeSet
from handrail.core.errors import Failed
from handrail.core.paths import Target
from handrail.core.settings import Limits
from handrail.core.text import Splice


class Entry(NamedTuple):
    name: str
    kind: Literal["file", "folder", "link", "special"]


@dataclass(frozen=True, eq=False)
class Tracked:
    """The files under a folder that git tracks, and the folders that they are in, relative to it."""

    files: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()


class Page(NamedTuple):
    """The lines of a file that a read has shown, from 1. `last` is None if they reach its end."""

    first: int
    last: int | None
    is_clipped: bool = False
    """Some of them were too long to show whole."""


WHOLE = Page(1, None)

SpanCheck = Callable[[str, Sequence[Splice]], None]
"""Takes a file's text and changes to it. Raises `Failed` if they replace what the agent has not seen."""


class WorkspaceView(Protocol):
    """Nothing here writes. Problems are raised as `Invalid` or `Failed`, worded for the model."""

    root: str
    limits: Limits

    def resolve(self, path: str, *, follow: bool = True) -> Target:
        """Resolve a model's path. Without `follow`, a link in the last place is itself the target."""

    def stat(self, target: Target) -> stat_result | None:
        """None if nothing is there."""

    def missing(self, target: Target) -> Failed:
        """The error for a target that is not there. It suggests a near name that may be read."""

    def open(self, target: Target) -> BinaryIO:
        """Open a regular file, following no link that has appeared since it was resolved."""

    def read_bytes(self, target: Target) -> bytes:
        """A whole regular file, up to the limit on a file to edit. `core.text.Document` decodes it."""

    def entries(self, folder: Target, relative: str = "") -> list[Entry]:
        """All that is in a folder, or in one below it, by name. Show only what may be read."""

    def walk(
        self,
        folder: Target,
        enter: Callable[[str], bool] | None = None,
        on_error: Callable[[str, OSError], None] | None = None,
        limit: int | None = None,
    ) -> Iterator[tuple[str, list[Entry]]]:
        """The prefix ("", "src/") and `entries` of each folder in a tree, nearest first. Follows no link.

        `enter` may keep the walk out of a prefix. A folder that cannot be listed raises, unless there is
        an `on_error`. No further folder is listed once `limit` entries have been.
        """

    def peek(self, searched: Target, path: str, most: int) -> bytes:
        """The start of a file that guides a search, such as an ignore file. Empty if missing or hidden."""

    def is_endless(self, searched: Target, path: str, most: int) -> bool:
        """Whether such a file is a pipe, a device or over `most` bytes, or leads to one. Never show this."""

    def repository_top(self, folder: Target) -> str | None:
        """The top of the git working tree that holds a folder."""

    def tracked_under(self, folder: Target) -> Tracked:
        """The same object for as long as the names are the same. Show only what may be read."""

    def having(self, searched: Target, folders: Iterable[str], name: str) -> list[str]:
        """Those of these folders, relative to the searched one, in which there is something of this name."""

    def may_read(self, path: str, is_folder: bool = False) -> bool:
        """Whether the policy lets this path be read without a prompt."""

    def visible_under(self, folder: Target) -> Callable[[str, bool], bool]:
        """Like `may_read`, for the paths in a folder whose search has been approved."""

    def hidden_under(self, folder: Target) -> Sequence[str]:
        """The entries under a folder that are known to be hidden, without walking it."""

    def note_read(self, target: Target, content: bytes | None = None, page: Page = WHOLE) -> None:
        """The agent has read a page of this content. By default, of what the file holds now."""

    def note_shown(self, text: str, paths: Iterable[str], opened: Sequence[str] = ()) -> None:
        """The agent has seen this text, which may quote these files as they are now. A path may be wrong.

        Only those count that may be read, or that were `opened` for the call.
        """

    def export_reads(self, paths: Iterable[str]) -> dict[str, Any]:
        """Which versions and pages of these files the agent has read, as plain data with no content."""

    def import_reads(self, reads: dict[str, Any]) -> None:
        """The agent had read these in an earlier session."""

    def span_check(self, target: Target, content: bytes) -> SpanCheck:
        """For edits. Raises `Failed`, showing what changed, if the agent has seen none of this content."""

    def ensure_current(self, target: Target, content: bytes) -> None:
        """For overwriting. Raises `Failed` likewise, unless the agent has seen all of this content."""

    def guarded(self, guard: Callable[[Target], None]) -> "WorkspaceView":
        """The same view, calling `guard` before it looks at any target. Cheap: one is made per call."""

    def having_seen_all(self) -> "WorkspaceView":
        """The same view, but `span_check` and `ensure_current` raise nothing."""

    def fork(
        self, may_read: Callable[[str, bool], bool], is_hidden: Callable[[str, bool], bool]
    ) -> "WorkspaceView":
        """A view for a sub-agent, with an empty record of reads."""

    def note_committed(self, changes: ChangeSet) -> None:
        """What the agent wrote, it knows: keep the record of reads current."""

    def note_reformatted(self, targets: Sequence[Target]) -> None:
        """A post-hook may have rewritten these files. Those that were current stay so."""


def is_open_folder(view: WorkspaceView, target: Target) -> bool:
    """Of what it may not read, a caller does not learn whether it is a folder."""
    found = view.may_read(target.path, True) and view.stat(target)
    return bool(found and S_ISDIR(found.st_mode))
