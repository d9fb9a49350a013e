"""A process that the runner started."""

from collections.abc import Callable
from typing import TypeVar

from handrail.core.errors import Failed, SandboxError
from handrail.core.ports.network import NetworkAccess
from handrail.core.ports.sandbox import Exit, Process

T = TypeVar("T")


class SandboxedProcess:
    """A `Process` that tells the runner when it and all that it started are over."""

    def __init__(
        self,
        process: Process,
        network: NetworkAccess | None,
        explain: Callable[[str, bool], list[str]],
        on_over: Callable[["SandboxedProcess"], None],
    ) -> None:
        self._process = process
        self._network = network
        self._explain = explain
        self._on_over = on_over
        self._over = False
        self._closed = False
        self._problems: list[str] = []

    def refusals(self, output: str, for_model: bool = True) -> list[str]:
        """A sentence for each host that was blocked, and each path in `output` that the sandbox closes."""
        known, self._problems = self._problems, []
        known += self._network.take_refusals() if self._network else []
        return known + self._explain(output, for_model) if output else known

    def fileno(self) -> int:
        return self._process.fileno()

    def wait(self) -> Exit:
        try:
            ending = self._ask(self._process.wait)
        except SandboxError:
            self._end()
            raise
        if not ending.left_running:
            self._end()
        return ending

    def signal(self, number: int) -> None:
        self._ask(lambda: self._process.signal(number))

    def kill(self) -> None:
        self._ask(self._process.kill)

    def alive(self) -> bool:
        try:
            if not self._over and self._ask(self._process.alive):
                return True
        except SandboxError:
            pass
        self._end()
        return False

    def close(self) -> None:
        """What still runs counts as running until the sandbox ends."""
        if not self._closed:
            self._closed = True
            if self.alive() and self._network:
                self._network.close()
            self._process.close()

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
            if self._network:
                self._network.close()
            self._on_over(self)
