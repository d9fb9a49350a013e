"""One command's use of the proxy: what was opened for it, what it was told, and what was refused."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from handrail.core.addresses import is_loopback
from handrail.core.effects import Connect, Escalate, KeyUse
from handrail.core.errors import Denied
from handrail.core.ports.network import HostJudge, HostRuling
from handrail.network.listeners import ClientConnection
from handrail.policy.connections import escalated_hosts, escalation_covers

MOST_REFUSALS = 20
_MOST_REMEMBERED = 1024
_REFUSAL_SECONDS = 10
"""A no stands this long, so that a program's retries do not ask again, yet a job can get a later yes."""


@dataclass(frozen=True)
class Credential:
    name: bytes
    secret: bytes


class CommandAccess:
    """One command's use of the proxy. Without `on_close` it stands for a connection of no known command."""

    env: dict[str, str]
    mark: int | None = None
    """That of its processes, once they have started."""

    def __init__(
        self,
        judge: HostJudge,
        unclaimed: deque[str],
        widen: Escalate | None = None,
        on_close: Callable[[], object] | None = None,
    ) -> None:
        self._judge = judge
        self._unclaimed = unclaimed
        self._refusals: deque[str] = deque(maxlen=MOST_REFUSALS) if on_close else unclaimed
        self.widen = widen if widen and (widen.hosts or widen.all_hosts) else None
        self.writable = widen.write if widen else ()
        """What an escalation lets it write."""
        self._on_close = dict.fromkeys(filter(None, [on_close]))
        self._closed = False
        self._answers: dict[Connect | KeyUse, tuple[HostRuling, float]] = {}
        self._asking: dict[Connect | KeyUse, threading.Lock] = {}
        self._privileged: set[ClientConnection] = set()
        self._lock = threading.Lock()

    @property
    def opens_loopback(self) -> bool:
        return any(is_loopback(pattern.host) for pattern in escalated_hosts(self.widen))

    def permit(self, destination: Connect, link: ClientConnection) -> None:
        """Raise `Denied` unless this command may reach that host. May wait for a person."""
        if self._escalated(destination, link):
            ruling = HostRuling(True)
        else:
            ruling = self._ask(destination, lambda: self._judge.judge(destination))
        if ruling.allowed and not (ruling := self._judge.screen(destination)).allowed:
            self._judge.note_refusal(destination, ruling.reason)
        if not ruling.allowed:
            # A person's no comes without a rule.
            remedy = f" The user can add the rule net({destination.address})."
            raise Denied(ruling.reason if "net(" in ruling.reason else ruling.reason + remedy)

    def permit_key_use(self, use: KeyUse, title: str, shown: str = "") -> None:
        """Raise `Denied` unless this command may. One answer serves a whole rebase."""
        ruling = self._ask(use, lambda: self._judge.judge_key_use(use, title, shown))
        if not ruling.allowed:
            raise Denied(ruling.reason)

    def on_close(self, end: Callable[[], object]) -> None:
        """Have this called when the command is over, which may be now."""
        with self._lock:
            if not self._closed:
                self._on_close[end] = None
                return
        end()

    @contextmanager
    def ending(self, end: Callable[[], object]) -> Iterator[None]:
        """As `on_close`, for the length of the block."""
        self.on_close(end)
        try:
            yield
        finally:
            with self._lock:
                self._on_close.pop(end, None)

    def refuse(self, sentence: str) -> None:
        if sentence not in self._refusals.copy():
            self._refusals.append(sentence)

    def take_refusals(self) -> list[str]:
        """A sentence for each host that was refused since the last call, with its remedy."""
        taken = []
        for refusals in (self._refusals, self._unclaimed):
            with suppress(IndexError):  # Another command took the last unclaimed one just now.
                while refusals:
                    taken.append(refusals.popleft())
        return list(dict.fromkeys(taken))

    def close(self) -> None:
        with self._lock:
            self.widen, self._closed = None, True
            ends, self._on_close = self._on_close, {}
            self._answers.clear()
            privileged, self._privileged = self._privileged, set()
        for link in privileged:
            link.cut()
        for end in ends:
            end()

    def _escalated(self, destination: Connect, link: ClientConnection) -> bool:
        with self._lock:
            if self.widen is None:
                return False
            self._privileged = {held for held in self._privileged if held.client.fileno() >= 0} | {link}
            return escalation_covers(self.widen, destination)

    def _ask(self, wanted: Connect | KeyUse, judge: Callable[[], HostRuling]) -> HostRuling:
        """A package manager opens many connections at once, and one answer serves them all."""
        with self._lock:
            if len(self._asking) >= _MOST_REMEMBERED:
                self._asking.clear()
                self._answers.clear()
            turn = self._asking.setdefault(wanted, threading.Lock())
        with turn:
            ruling, given = self._answers.get(wanted, (None, 0.0))
            if ruling is None or (not ruling.allowed and self._is_stale(wanted, given)):
                ruling = judge()
                self._answers[wanted] = (ruling, time.monotonic())
            return ruling

    def _is_stale(self, refused: Connect | KeyUse, given: float) -> bool:
        is_old = time.monotonic() - given > _REFUSAL_SECONDS
        return is_old or (isinstance(refused, Connect) and self._judge.names(refused))
