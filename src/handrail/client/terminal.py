"""Joins a sandboxed command to the person's terminal and signals."""

import os
import select
import termios
import tty

from handrail.client.messages import Connection, Message
from handrail.client.relay import write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

Modes = list[int | list[bytes | int]] | None

CHUNK_BYTES = 64 * 1024
MOST_LEFTOVER_READS = 256
PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class Terminal:
    """`ends` are the master and the slave of the command's own pseudo-terminal, which it may control.

    There are none unless we are in the foreground of a terminal. The command then has our three streams.
    """

    def __init__(self, service: Connection, ends: list[int]) -> None:
        self._service = service
        self._ends = ends
        self._master = ends[0] if ends else -1
        self._typed = b""
        self._last_output = b""

    def attend(self) -> Message:
        """Pass everything on until the command has ended. Gives what the service says then."""
        signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        wanted = (*PASSED_ON, signal.SIGWINCH, signal.SIGTSTP)
        # One that is ignored, as under nohup, stays so.
        handlers = {n: signal.signal(n, _noted) for n in wanted if signal.getsignal(n) != signal.SIG_IGN}
        modes = termios.tcgetattr(0) if in_foreground() else None
        try:
            if self._ends and modes:
                os.set_blocking(self._master, False)
                termios.tcsetattr(self._ends[1], termios.TCSANOW, modes)
                self._copy_size()
                tty.setraw(0, termios.TCSADRAIN)
            self._service.send("ready")
            while (message := self._pass_everything(signals)) == ("suspend",):
                self._suspend(modes)
        finally:
            _restore(modes)
            for number, handler in handlers.items():
                signal.signal(number, handler)
            signal.set_wakeup_fd(-1)
            for descriptor in (signals, wakeup, *self._ends):
                os.close(descriptor)
        if self._ends:
            self._service.send("output", self._last_output)
        return message

    def _suspend(self, modes: Modes) -> None:
        _restore(modes)
        handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        os.kill(0, signal.SIGTSTP)
        signal.signal(signal.SIGTSTP, handler)
        tty.setraw(0, termios.TCSADRAIN)  # After `bg`, this stops us again.
        self._copy_size()
        self._signal(signal.SIGCONT)

    def _pass_everything(self, signals: int) -> Message:
        service = self._service.fileno()
        sources = [service, signals, *((self._master, 0) if self._ends else ())]
        while True:
            # The keyboard waits while the command has not taken what was typed before.
            watched = [source for source in sources if source or not self._typed]
            readable, writable, _ = select.select(watched, [self._master] if self._typed else [], [])
            if signals in readable:
                for number in os.read(signals, 256):
                    self._pass_on(number)
            if self._master in readable:
                self._show_output()
            if 0 in readable and not self._take_keys():
                sources.remove(0)
                self._signal(signal.SIGHUP)
            if writable:
                self._give_keys()
            if service in readable:
                self._show_last_output()
                return self._service.receive()[0]

    def _copy_size(self) -> None:
        try:
            termios.tcsetwinsize(self._master, termios.tcgetwinsize(0))
        except termios.error:
            return  # The terminal has hung up.

    def _pass_on(self, number: int) -> None:
        if number == signal.SIGWINCH and self._ends:
            self._copy_size()
        elif number == signal.SIGTSTP:
            # The kernel drops SIGTSTP for a group whose parent is in another session.
            self._signal(signal.SIGSTOP)
            os.kill(os.getpid(), signal.SIGSTOP)
            self._signal(signal.SIGCONT)
        else:
            self._signal(number)

    def _signal(self, number: int) -> None:
        self._service.send("signal", int(number))

    def _take_keys(self) -> bool:
        """False once the terminal has hung up."""
        try:
            self._typed = os.read(0, CHUNK_BYTES)
        except OSError:
            return False
        return bool(self._typed)

    def _give_keys(self) -> None:
        try:
            self._typed = self._typed[os.write(self._master, self._typed) :]
        except BlockingIOError:
            return

    def _show_output(self) -> bool:
        try:
            output = os.read(self._master, CHUNK_BYTES)
            self._last_output = (self._last_output + output)[-CHUNK_BYTES:]
            write_all(1, output)
        except OSError:
            return False
        return True

    def _show_last_output(self) -> None:
        for _ in range(MOST_LEFTOVER_READS if self._ends else 0):
            if not self._show_output():
                return


def in_foreground() -> bool:
    """Whether stdin is a terminal that we may read and set up without being stopped."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return os.isatty(0)  # Not our controlling terminal, so job control does not apply.


def _restore(modes: Modes) -> None:
    try:
        if modes and in_foreground():
            termios.tcsetattr(0, termios.TCSADRAIN, modes)
    except termios.error:
        return  # The terminal has hung up.


def _noted(number: int, frame: object) -> None:
    """Python has written the number to the wakeup descriptor, which is all that is needed."""
