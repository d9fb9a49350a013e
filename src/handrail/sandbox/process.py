"""The host's handle on one command."""

import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from handrail.core.errors import SandboxError
from handrail.core.ports.sandbox import Exit
from handrail.sandbox.link import DIED, SupervisorLink, has_hung_up

_EXIT_BYTES = 3
_KILL_SECONDS = 10


@dataclass(eq=False)
class SupervisedProcess:
    """The spawner writes the exit to `channel`, and closes it when the whole tree has ended."""

    key: int
    channel: socket.socket
    spawner: SupervisorLink
    finish: Callable[[], None] | None
    mark: int
    listener: SupervisorLink | None
    _exit: Exit | None = None

    def fileno(self) -> int:
        return self.channel.fileno()

    def wait(self) -> Exit:
        if self._exit is None:
            # Only peeked at, so that the descriptor stays readable and any thread can wait.
            report = self.channel.recv(_EXIT_BYTES, socket.MSG_PEEK)
            if not report:
                self.spawner.close()
                raise SandboxError(DIED)
            self._exit = Exit(report[0], report[1] or None, bool(report[2]))
        if self.finish and not self._exit.left_running:
            self.finish()
        return self._exit

    def signal(self, number: int) -> None:
        if self.alive():
            self._tell("signal", self.key, int(number))

    def kill(self) -> None:
        if self.alive():
            self._tell("kill", self.key)
            has_hung_up(self.fileno(), _KILL_SECONDS)

    def alive(self) -> bool:
        if (self._exit and not self._exit.left_running) or self.fileno() < 0:
            return False
        if not has_hung_up(self.fileno()):
            return True
        if self.finish:
            self.finish()
        return False

    def cut(self, log: str) -> None:
        assert self.listener
        self.listener.ask("cut", self.mark, log)

    def close(self) -> None:
        self.channel.close()

    def _tell(self, *message: object) -> None:
        with suppress(SandboxError):  # It ended with its spawner.
            self.spawner.tell(*message)
