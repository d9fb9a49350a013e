"""Connects a sandboxed command to the user's own streams, terminal and signals."""

from __future__ import annotations

import os
import select
import signal
import termios
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

    from handrail.core.ports.sandbox import Exit, Process

CHUNK_BYTES = 64 * 1024
MOST_LEFTOVER_READS = 256
PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class Console:
    """In the foreground of a terminal, the command gets a pseudo-terminal of its own, which it may control.

    Anywhere else, as in a pipeline, it gets our three descriptors as they are.
    """

    def __init__(self, open_terminal: Callable[[], tuple[int, int]]) -> None:
        self._new_terminal = open_terminal
        self.stdio = (0, 1, 2)
        self.is_terminal = os.isatty(1) and in_foreground()
        self.environment = {name: os.environ[name] for name in ("TERM", "COLORTERM") if name in os.environ}
        self.last_output = b""
        """The end of what the command printed on its own terminal."""
        self._cleanup = ExitStack()
        self._master = -1
        self._signals = -1
        self._typed = b""

    def __enter__(self) -> Console:
        with ExitStack() as cleanup:
            self._catch_signals(cleanup)
            if in_foreground():
                cleanup.callback(_restore_modes, termios.tcgetattr(0))
            if self.is_terminal:
                self._open_terminal(cleanup)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def attend(self, process: Process) -> Exit:
        """Pass everything on until the command's first process has ended."""
        sources = [process.fileno(), self._signals]
        if self.is_terminal:
            import tty

            tty.setraw(0, termios.TCSADRAIN)
            sources += [self._master, 0]
        while True:
            # The keyboard waits while the command has not taken what was typed before.
            watched = [source for source in sources if source or not self._typed]
            readable, writable, _ = select.select(watched, [self._master] if self._typed else [], [])
            if self._signals in readable:
                for number in os.read(self._signals, 256):
                    self._pass_on(number, process)
            if self._master in readable:
                self._show_output()
            if 0 in readable and not self._take_keys():
                sources.remove(0)
                process.signal(signal.SIGHUP)
            if writable:
                with suppress(BlockingIOError):
                    self._typed = self._typed[os.write(self._master, self._typed) :]
            if process.fileno() in readable:
                self._show_last_output()
                return process.wait()

    def _catch_signals(self, cleanup: ExitStack) -> None:
        self._signals, wakeup = os.pipe()
        cleanup.callback(os.close, self._signals)
        cleanup.callback(os.close, wakeup)
        os.set_blocking(wakeup, False)
        cleanup.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False))
        for number in (*PASSED_ON, signal.SIGWINCH, signal.SIGTSTP):
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                cleanup.callback(signal.signal, number, signal.signal(number, _noted))

    def _open_terminal(self, cleanup: ExitStack) -> None:
        self._master, slave = self._new_terminal()
        cleanup.callback(os.close, self._master)
        cleanup.callback(os.close, slave)
        os.set_blocking(self._master, False)
        termios.tcsetattr(slave, termios.TCSANOW, termios.tcgetattr(0))
        self._copy_size()
        self.stdio = (slave, slave, slave if os.isatty(2) else 2)

    def _copy_size(self) -> None:
        with suppress(termios.error):
            termios.tcsetwinsize(self._master, termios.tcgetwinsize(0))

    def _pass_on(self, number: int, process: Process) -> None:
        if number == signal.SIGWINCH and self.is_terminal:
            self._copy_size()
        elif number == signal.SIGTSTP:
            # The kernel drops SIGTSTP for a group whose parent is in another session.
            process.signal(signal.SIGSTOP)
            os.kill(os.getpid(), signal.SIGSTOP)
            process.signal(signal.SIGCONT)
        else:
            process.signal(number)

    def _take_keys(self) -> bool:
        """False once the terminal has hung up."""
        with suppress(OSError):
            self._typed = os.read(0, CHUNK_BYTES)
        return bool(self._typed)

    def _show_output(self) -> bool:
        try:
            output = os.read(self._master, CHUNK_BYTES)
            self.last_output = (self.last_output + output)[-CHUNK_BYTES:]
            while output:
                select.select([], [1], [])
                output = output[os.write(1, output) :]
        except OSError:
            return False
        return True

    def _show_last_output(self) -> None:
        for _ in range(MOST_LEFTOVER_READS if self.is_terminal else 0):
            if not self._show_output():
                return


def in_foreground() -> bool:
    """Whether stdin is a terminal that we may read and set up without being stopped."""
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return os.isatty(0)  # Not our controlling terminal, so job control does not apply.


def _restore_modes(modes: list[int | list[bytes | int]]) -> None:
    with suppress(termios.error):
        if in_foreground():
            termios.tcsetattr(0, termios.TCSADRAIN, modes)


def _noted(number: int, frame: object) -> None:
    """Python has written the number to the wakeup descriptor, which is all that is needed."""
