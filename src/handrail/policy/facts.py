"""What the policy may ask about the machine."""

from typing import Protocol

from handrail.core.paths import Target
from handrail.core.ports.sandbox import Backend


class Facts(Protocol):
    def resolve(self, path: str) -> Target:
        """Follow the links in an absolute path."""

    def exists(self, target: Target) -> bool: ...

    def is_folder(self, target: Target) -> bool: ...

    def expand(self, pattern: str) -> list[str]:
        """What an absolute shell pattern matches. A very long list may be cut short."""

    def matches_commit(self, path: str) -> bool:
        """Whether the file's bytes equal its committed version."""

    def feeds_git(self, path: str) -> bool:
        """Whether a repository that holds the path takes hooks or settings from it."""

    def hidden_under(self, folder: str) -> list[str]:
        """The existing files under a folder that ought to be hidden."""

    def links_under(self, folder: Target) -> list[str] | None:
        """The symbolic links at any depth under a folder, or None if it is too large to search."""

    def backend(self) -> Backend: ...

    def unmasked(self) -> list[str]:
        """The existing files that the backend fails to mask."""
