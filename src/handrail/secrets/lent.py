"""The keys and logins of a wrapped agent. It is given stand-ins, and the proxy sends the real ones."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from handrail.secrets.stand_ins import stand_in

SHORTEST_STAND_IN = 20
"""The proxy looks for it in requests, where it must not stand by chance."""


@dataclass(frozen=True)
class Swap:
    """A secret that the proxy puts in the place of its stand-in."""

    name: str
    hosts: tuple[str, ...]
    stand_in: str
    value: str = field(repr=False)


class LentKeys:
    """Fill it before the session opens. After that, only the values of its swaps may change."""

    def __init__(self) -> None:
        self.swaps: tuple[Swap, ...] = ()
        self.hosts: list[str] = []
        """Those whose traffic the proxy reads, with or without a key to put in."""

    def lend(self, name: str, value: str, hosts: Iterable[str]) -> str:
        """Gives the stand-in, which is the same in each run for one name."""
        swap = Swap(name, tuple(hosts), stand_in(value, f"lent {name}", SHORTEST_STAND_IN), value)
        self.swaps += (swap,)
        self.hosts += swap.hosts
        return swap.stand_in

    def watch_reply(self, text: str) -> None:
        """Is shown each piece of what those hosts answer. A `HandrailError` ends the connection."""
