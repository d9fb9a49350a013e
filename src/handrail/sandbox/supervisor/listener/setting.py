"""What all calls of one spawner's commands meet."""

from __future__ import annotations

from .. import kernel
from .holes import Holes
from .opening import Opener
from .protected import Protected
from .resolving import Resolver
from .unseen import Unseen


class Setting:
    def __init__(
        self,
        trees: dict[str, bool],
        private: list[str],
        writable: list[str] | None,
        stops_reads: bool,
        lands_later: bool,
        is_widened: bool,
    ) -> None:
        """With `writable`, the folders where modes may change, only the listener keeps the masks.

        With `lands_later`, commands work in temporary folders, and see other files there than the host has.
        """
        self.lands_later = lands_later
        self.makes_all = writable is not None
        self.may_make_some = not (self.makes_all or is_widened or lands_later)
        self.resolver = Resolver(trees, shares_view=self.makes_all)
        self.writable = Resolver(dict.fromkeys(writable or (), True), shares_view=True)
        self.private = Resolver(dict.fromkeys(private, True), shares_view=True)
        self.holes = Holes()
        self.protected = Protected(self.resolver.covers)
        self.stops_reads = stops_reads
        self.without_capabilities = kernel.WithoutCapabilities()
        self.opener = Opener()
        self.unseen = Unseen()
        self.self_confined: set[int] = set()
        """The marks of the commands with Landlock rules of their own, which only the kernel can heed."""
