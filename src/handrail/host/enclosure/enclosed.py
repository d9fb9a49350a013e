"""A process in the enclosure."""

from collections.abc import Callable

from handrail.core.errors import SandboxError
from handrail.core.ports.network import NetworkPass
from handrail.core.ports.sandbox import Exit, Process


class Enclosed:
    """A `Process` that tells the enclosure when it and all that it started are over."""

    def __init__(
        self,
        process: Process,
        network: NetworkPass | None,
        explain: Callable[[str], list[str]],
        on_over: Callable[["Enclosed"], None],
    ) -> None:
        self._process = process
        self._network = network
        self._explain = explain
        self._on_over = on_over
        self._over = False
        self._closed = False

    def refusals(self, output: str) -> list[str]:
        """A sentence for each host that was blocked, and each path in `output` that the sandbox closes."""
        hosts = self._network.take_refusals() if self._network else []
        return hosts + self._explain(output) if output else hosts

    def fileno(self) -> int:
        return self._process.fileno()

    def wait(self) -> Exit:
        try:
            ending = self._process.wait()
        except SandboxError:
            self._end()
            raise
        if not ending.left_running:
            self._end()
        return ending

    def signal(self, number: int) -> None:
        self._process.signal(number)

    def kill(self) -> None:
        self._process.kill()

    def alive(self) -> bool:
        try:
            if not self._over and self._process.alive():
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

    def _end(self) -> None:
        if not self._over:
            self._over = True
            if self._network:
                self._network.close()
            self._on_over(self)
