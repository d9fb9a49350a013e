"""The keys and logins of a wrapped agent. It is given stand-ins, and the proxy sends the real ones."""

import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from handrail.core.logins import LoginSettings
from handrail.secrets.signs import looks_random
from handrail.secrets.stand_ins import stand_in

SHORTEST_STAND_IN = 20
"""The proxy looks for it in requests, where it must not stand by chance."""
_SHORTEST_KEY = 16


@dataclass(frozen=True)
class Swap:
    """A secret that the proxy puts in the place of its stand-in."""

    name: str
    hosts: tuple[str, ...]
    stand_in: str
    value: str = field(repr=False)
    signature: str = ""
    """In a header, any JWT that ends in this stands for the value too. Its claims change at each refresh."""
    is_sought: bool = True
    """Whether the value is taken out of replies and output."""


class Answer(NamedTuple):
    """Of a token server."""

    status: int
    fields: Mapping[str, object]


Post = Callable[[Mapping[str, str]], Answer]
"""Sends fields to a login's refresh address. Raises `Failed`."""


class LentLogin(Protocol):
    settings: LoginSettings
    hosts: tuple[str, ...]
    """The provider's."""
    refresh_stand_in: str

    def catch_up(self) -> None:
        """Has its swaps hold the tokens that are stored now."""

    def refresh(self, asked: Mapping[str, str], post: Post) -> Answer:
        """Answers the agent's request with stand-ins. Raises `Failed`."""

    def settle(self) -> None:
        """Waits for a refresh that is under way, and starts no more."""


def is_a_key(value: str) -> bool:
    """A local server takes any word, such as `ollama`, and a model may write that word into a file."""
    return looks_random(value, _SHORTEST_KEY)


class LentKeys:
    """Fill it before the session opens. After that, its hosts may not change."""

    def __init__(self) -> None:
        self.swaps: tuple[Swap, ...] = ()
        self.hosts: list[str] = []
        """Those whose traffic the proxy reads, with or without a key to put in."""
        self.logins: list[LentLogin] = []
        self.notices: list[str] = []
        """For the person, after `settle`."""
        self._changing = threading.Lock()

    def lend(self, name: str, value: str, hosts: Iterable[str]) -> str:
        """Gives the stand-in, which is the same in each run for one name."""
        shown = stand_in(value, f"lent {name}", SHORTEST_STAND_IN)
        swap = Swap(name, tuple(hosts), shown, value, is_sought=is_a_key(value))
        self.swaps += (swap,)
        self.hosts += swap.hosts
        return swap.stand_in

    def replace(self, name: str, swaps: Iterable[Swap]) -> None:
        """Puts these in the place of all that have this name."""
        with self._changing:
            self.swaps = (*(each for each in self.swaps if each.name != name), *swaps)

    def settle(self) -> None:
        """Call it before the process ends. A refresh that is cut off would log the person out."""
        for login in self.logins:
            login.settle()

    def watch_reply(self, text: str) -> None:
        """Is shown each piece of what those hosts answer. A `HandrailError` ends the connection."""
