"""The host's end of a socket to the init or to a spawner."""

import os
import select
import socket
import threading
from collections.abc import Sequence

from handrail.core.errors import SandboxError
from handrail.sandbox.supervisor import wire

DIED = "The sandbox has ended, and so has all that ran in it. The next command gets a new one."
PATIENCE_SECONDS = 60


def has_hung_up(fd: int, seconds: float = 0) -> bool:
    poller = select.poll()
    poller.register(fd, select.POLLHUP)
    return bool(poller.poll(seconds * 1000))


class SupervisorLink:
    """Safe to use from several threads. `errors` is the read end of the other side's stderr."""

    def __init__(self, channel: socket.socket, errors: int) -> None:
        self._channel = channel
        self._errors = errors
        self._lock = threading.Lock()
        channel.settimeout(PATIENCE_SECONDS)

    def is_open(self) -> bool:
        fd = self._channel.fileno()
        return fd >= 0 and not has_hung_up(fd)

    def tell(self, *message: object, fds: Sequence[int] = ()) -> None:
        with self._lock:
            try:
                wire.send(self._channel, message, fds)
            except OSError as error:
                if self.is_open() and not isinstance(error, TimeoutError | ConnectionError):
                    raise  # The fault is in the descriptors, and nothing was sent.
                raise self._broken() from None

    def ask(self, *message: object, fds: Sequence[int] = ()) -> list[int]:
        """Send a request, if one is given, and wait for the answer. A refusal is an `OSError`."""
        with self._lock:
            try:
                if message:
                    wire.send(self._channel, message, fds)
                failure, handed = wire.receive(self._channel)
            except (OSError, EOFError):
                raise self._broken() from None
            except BaseException:
                self._broken()  # An interrupt: the answer would be taken for that to the next request.
                raise
        if failure:
            raise OSError(*failure)
        return handed

    def _broken(self) -> SandboxError:
        try:
            self._channel.shutdown(socket.SHUT_RDWR)
            last_words = os.read(self._errors, 2000).decode(errors="replace").strip()
        except OSError:
            last_words = ""
        return SandboxError(last_words or DIED)

    def close(self) -> None:
        with self._lock:
            if self._channel.fileno() >= 0:
                self._channel.close()
                os.close(self._errors)
