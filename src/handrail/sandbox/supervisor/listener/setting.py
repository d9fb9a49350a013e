"""What all calls of one spawner's commands meet."""

from __future__ import annotations

from .holes import Holes
from .opening import Opener
from .resolving import Resolver


class Setting:
    def __init__(
        self, trees: dict[str, bool], writable: list[str] | None, stops_reads: bool, lands_later: bool
    ) -> None:
        """With `writable`, the folders where modes may change, the listener keeps the masks.

        With `lands_later`, commands work in temporary folders, and see other files there than the host has.
        """
        self.lands_later = lands_later
        self.resolver = Resolver(trees, shares_view=writable is not None)
        self.writable = Resolver(dict.fromkeys(writable or (), True), shares_view=True)
        self.holes = None if writable is None else Holes()
        self.stops_reads = stops_reads
        self.opener = Opener()
