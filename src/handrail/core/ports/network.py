"""The way out of the sandbox: a proxy that applies the rules on hosts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from handrail.core.effects import Connect, Escalate
from handrail.core.ports.sandbox import Sandbox


@dataclass(frozen=True)
class HostRuling:
    allowed: bool
    reason: str = ""
    """For a refusal: why, and the rule that would allow it."""


class HostJudge(Protocol):
    def judge(self, destination: Connect) -> HostRuling:
        """May prompt, and so blocks: never call it on the event loop."""

    def screen(self, destination: Connect) -> HostRuling:
        """Refuses only what is denied outright, and asks no one. For hosts that an escalation opened."""

    def names(self, destination: Connect) -> bool:
        """Whether an allow rule names this very host or address, as a private one requires."""

    def objection(self, destination: Connect, address: str, widen: Escalate | None) -> str:
        """Why an allowed host may not be dialled at this address. Empty if it may."""

    def note_refusal(self, destination: Connect, reason: str) -> None:
        """Record a refusal that `judge` did not give."""


class NetworkAccess(Protocol):
    """One command's use of the proxy."""

    env: Mapping[str, str]
    """The variables that lead programs to the proxy."""

    def take_refusals(self) -> list[str]:
        """A sentence for each host that was refused since the last call, with its remedy."""

    def close(self) -> None:
        """Ends what an escalation opened."""


class Network(Protocol):
    def admit(self, widen: Escalate | None) -> NetworkAccess:
        """Called for every command, so it must cost next to nothing without `widen`."""

    def open_host_ports(self, ports: Iterable[int]) -> None:
        """Follow a changed policy: offer these loopback ports of the host in the sandbox too."""

    def close(self) -> None: ...


NetworkFactory = Callable[[Sandbox, tuple[int, ...]], Network]
"""Given a started sandbox, and the loopback ports of the host that rules open."""
