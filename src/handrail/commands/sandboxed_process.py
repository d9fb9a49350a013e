"""A process that the runner started."""

import logging
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from handrail.core.errors import Failed, SandboxError
from handrail.core.ports.history import Followed
from handrail.core.ports.sandbox import Exit, Process
from handrail.network.command_access import CommandAccess

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(eq=False)
class SandboxedProcess:
    """A `Process` that tells the runner when it and all that it started are over."""

    process: Process
    network: CommandAccess | None
    explain: Callable[[str, bool], list[str]]
    on_over: Callable[["SandboxedProcess"], None]
    followed: Followed | None
    refused_paths: Collection[str] = ()
    """The protected ones whose change was not made. It grows as they are judged."""
    _over: bool = False
    _closed: bool = False
    _problems: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.followed:
            self.followed.started(self.process.cut)

    def refusals(self, output: str, for_model: bool = True) -> list[str]:
        """A sentence for each host that was blocked, and each path in `output` that the sandbox closes."""
        known, self._problems = self._problems, []
        known += self.refused_hosts()
        try:
            return known + self.explain(output, for_model)
        except Exception:
            # The command has run, and its result is worth more than any remark on it.
            log.warning("A command's errors could not be explained", exc_info=True)
            return known

    def refused_hosts(self) -> list[str]:
        """A sentence for each since the last call."""
        return self.network.take_refusals() if self.network else []

    def fileno(self) -> int:
        return self.process.fileno()

    def wait(self) -> Exit:
        try:
            ending = self._ask(self.process.wait)
        except SandboxError:
            self._end()
            raise
        if not ending.left_running:
            self._end()
        return ending

    def signal(self, number: int) -> None:
        self._ask(lambda: self.process.signal(number))

    def kill(self) -> None:
        self._ask(self.process.kill)

    def alive(self) -> bool:
        with suppress(SandboxError):
            if not self._over and self._ask(self.process.alive):
                return True
        self._end()
        return False

    def close(self) -> None:
        """What still runs counts as running until the sandbox ends."""
        if not self._closed:
            self._closed = True
            if self.alive() and self.network:
                self.network.close()
            self.process.close()

    def _ask(self, question: Callable[[], T]) -> T:
        """The first answer after the end also puts an escalation's files in place, which can fail."""
        try:
            return question()
        except Failed as error:
            self._problems.append(str(error))
            return question()

    def _end(self) -> None:
        if not self._over:
            self._over = True
            if self.followed:
                self.followed.ended()
            if self.network:
                self.network.close()
            self.on_over(self)
