"""News of what has changed in the workspace."""

from typing import Protocol


class Feed(Protocol):
    """One subscriber's share of the news. Safe from any thread."""

    def drain(self) -> set[str] | None:
        """Paths, relative to the workspace, that may have changed since the last call.

        It includes all that was done before this call. A folder stands for everything under it, and is
        listed only if it appeared, went, moved or changed its mode. None means that anything may have
        changed, so look at everything: the first call, an overflow, or no inotify.
        """

    def pending(self) -> int | None:
        """How many entries `drain` would name, or lead to. None where it would give None, or take long."""

    def wait(self, timeout: float) -> bool:
        """Block until there may be news, or the watcher is closed. For a background thread."""


class Watcher(Protocol):
    def subscribe(self) -> Feed: ...
