"""The descriptors between Handrail and one command."""

import asyncio
import os
import termios
from collections.abc import Callable

from handrail.core.errors import Failed

CHUNK_BYTES = 64 * 1024
LARGEST_PIPE = 1024 * 1024
TERMINAL_SIZE = (50, 200)
END_OF_INPUT = b"\x04"


class Channel:
    """Both outputs share one pipe or terminal, so that they keep their order."""

    def __init__(self, terminal: tuple[int, int] | None, takes_input: bool) -> None:
        """It takes over both ends of `terminal`."""
        self._loop = asyncio.get_running_loop()
        self._terminal = terminal is not None
        self._receive: Callable[[bytes], None] = lambda chunk: None
        self._unsent = bytearray()
        self._closing_input = False
        self._input: int | None = None
        self._output: int | None
        self._output, sink = terminal or os.pipe()
        try:
            self.stdio = (self._open_input(self._output, sink, takes_input), sink, sink)
        except OSError:
            os.close(self._output)
            os.close(sink)
            raise

    def _open_input(self, output: int, sink: int, takes_input: bool) -> int:
        if self._terminal:
            termios.tcsetwinsize(sink, TERMINAL_SIZE)
            self._input = os.dup(output)
            return sink
        if not takes_input:
            return os.open(os.devnull, os.O_RDONLY)
        source, self._input = os.pipe()
        os.set_blocking(self._input, False)
        return source

    def close_far_ends(self) -> None:
        for descriptor in set(self.stdio):
            os.close(descriptor)

    def listen(self, receive: Callable[[bytes], None]) -> None:
        assert self._output is not None
        self._receive = receive
        os.set_blocking(self._output, False)
        self._loop.add_reader(self._output, self._read)

    def drain(self) -> None:
        """Receive what has been written so far. Bounded, since a writer may keep up with us."""
        received = 0
        while received < LARGEST_PIPE and (length := self._read()):
            received += length

    def send(self, content: bytes, close: bool) -> None:
        if self._input is None or self._closing_input:
            raise Failed(
                "Its input is closed. Only a command started with background or pty takes input. "
                "To end it, call job_kill."
            )
        if len(self._unsent) > LARGEST_PIPE:
            raise Failed("It has not read its earlier input. Wait with job_output, or end it with job_kill.")
        self._unsent += content + END_OF_INPUT * (close and self._terminal)
        self._closing_input = close and not self._terminal
        self._loop.add_writer(self._input, self._write, self._input)

    def close(self) -> None:
        self._close_input()
        self._close_output()

    def _read(self) -> int:
        if self._output is None:
            return 0
        try:
            chunk = os.read(self._output, CHUNK_BYTES)
        except BlockingIOError:
            return 0
        except OSError:  # A terminal that nobody has open gives EIO where a pipe gives nothing.
            chunk = b""
        if chunk:
            self._receive(chunk)
        else:
            self._close_output()
        return len(chunk)

    def _write(self, descriptor: int) -> None:
        try:
            del self._unsent[: os.write(descriptor, self._unsent)]
        except BlockingIOError:
            return
        except OSError:
            self._close_input()
            return
        if not self._unsent:
            self._loop.remove_writer(descriptor)
            if self._closing_input:
                self._close_input()

    def _close_input(self) -> None:
        if self._input is not None:
            self._loop.remove_writer(self._input)
            os.close(self._input)
            self._input = None

    def _close_output(self) -> None:
        if self._output is not None:
            self._loop.remove_reader(self._output)
            os.close(self._output)
            self._output = None
