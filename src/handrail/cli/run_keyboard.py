"""The standard input of `handrail run`: messages, and answers to prompts."""

import asyncio
import io
import os
import sys
import termios
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from rich.console import Console

from handrail.cli.prompt import TerminalApprover
from handrail.client.terminal import in_foreground
from handrail.core.offload import call_users_function

PROMPT = "> "
_LOCAL_FLAGS = 3


class Keyboard:
    def __init__(self, console: Console) -> None:
        self._console = console
        self.is_terminal = os.isatty(0)
        self.in_use = asyncio.Lock()
        # A background job that sets the terminal's modes would be stopped by the kernel.
        self._modes = termios.tcgetattr(0) if self.is_terminal and in_foreground() else None
        self._editing = False

    def close(self) -> None:
        """Leave the terminal as it was found."""
        if self._modes:
            with suppress(termios.error, OSError):  # The terminal may have hung up.
                termios.tcsetattr(0, termios.TCSANOW, self._modes)
                if self._editing:
                    print("\x1b[?2004l", flush=True)  # Readline had no chance to end bracketed paste.

    @cached_property
    def approver(self) -> TerminalApprover:
        return TerminalApprover(self._console, sys.stdin)

    @contextmanager
    def muted(self, muted: bool = True) -> Iterator[None]:
        """Keys that are echoed while the screen is redrawn would tear it."""
        echoed = self._set_echo(not muted)
        try:
            yield
        finally:
            self._set_echo(echoed)

    async def read_message(self) -> str | None:
        """None at the end of input."""
        if not self.is_terminal:
            line: str = await call_users_function(self._piped.readline)
            return line or None
        if self._console.stderr or not sys.stdout.isatty():
            self._console.print(PROMPT, end="")
            return await self.approver.read_line()
        self._console.print()
        self._editing = True
        typed: str | None = await call_users_function(_edit_line)
        self._editing = False
        self._console.print()
        return typed

    @cached_property
    def _piped(self) -> io.TextIOWrapper:
        # Not sys.stdin itself: Python aborts at exit if a thread is still reading from that.
        return io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)), "utf-8-sig", "replace")

    def _set_echo(self, on: bool) -> bool:
        """Gives whether it was on."""
        if self._modes:
            with suppress(termios.error):
                modes = termios.tcgetattr(0)
                flags = modes[_LOCAL_FLAGS]
                modes[_LOCAL_FLAGS] = flags | termios.ECHO if on else flags & ~termios.ECHO
                termios.tcsetattr(0, termios.TCSANOW, modes)
                return bool(flags & termios.ECHO)
        return True


def _edit_line() -> str | None:
    with suppress(ImportError):
        import readline

        # So that a pasted text of several lines is one message.
        readline.parse_and_bind("set enable-bracketed-paste on")
    try:
        return input(PROMPT)
    except EOFError:
        return None
