"""Asks for approval in the terminal."""

import asyncio
import os
import termios
from typing import TextIO

from rich.console import Console
from rich.text import Text

from handrail.cli.colours import diff_for_terminal
from handrail.core.approval import Answer, ApprovalRequest, Choice
from handrail.core.wording import visible
from handrail.servers.showing import commands_in, cut_arguments, escalations_in

_KEYS = {"y": Choice.ONCE, "s": Choice.SESSION, "a": Choice.ALWAYS, "n": Choice.DENY, "v": Choice.NEVER}
_WORDS = {**_KEYS, "yes": Choice.ONCE, "no": Choice.DENY, **{choice.value: choice for choice in Choice}}


def coloured_diff(diff: str) -> Text:
    return Text.from_ansi(diff_for_terminal(diff).rstrip("\n"))


def render_request(request: ApprovalRequest) -> Text:
    commands = commands_in(request)
    who = f"The sub-agent {request.agent} asks: " if request.agent else ""
    parts = [Text(visible(who + (f"Run with {request.tool}:" if commands else request.title)), "bold")]
    for text in (*commands, *cut_arguments(request)):
        parts.append(Text("  " + visible(text).replace("\n", "\n  "), "yellow"))
    parts += [Text(visible(sentence), "bold red") for sentence in escalations_in(request)]
    if request.diff:
        parts.append(coloured_diff(request.diff))
    parts += [Text(visible(reason), "dim") for reason in request.reasons]
    if request.grants:
        parts.append(Text(visible(f"Session and always would allow: {', '.join(request.grants)}"), "dim"))
    return Text("\n").join(parts)


class TerminalApprover:
    """An approver that reads from a terminal. Cancelling the call withdraws the question."""

    def __init__(self, console: Console, keyboard: TextIO) -> None:
        self._console = console
        self._keyboard = keyboard.fileno()

    async def __call__(self, request: ApprovalRequest) -> Answer:
        self._console.print(Text("\n") + render_request(request))
        lasting = "[s]ession  [a]lways  " if request.grants else ""
        # What was typed before the question appeared is no answer to it.
        termios.tcflush(self._keyboard, termios.TCIFLUSH)
        while True:
            self._console.print(
                Text(f"[y]es  {lasting}[n]o, or `n` and a message  ne[v]er > ", "bold"), end=""
            )
            line = await self.read_line()
            if line is None:
                return Answer(Choice.DENY)
            word, _, message = line.strip().partition(" ")
            choice = _WORDS.get(word.lower().rstrip(",:"))
            # "yes but not the tests" is not a yes.
            if choice and not (choice.approves and message):
                return Answer(choice, message.strip())

    async def read_line(self) -> str | None:
        """None at the end of input."""
        loop = asyncio.get_running_loop()
        typed = asyncio.Event()
        loop.add_reader(self._keyboard, typed.set)
        try:
            await typed.wait()
        finally:
            loop.remove_reader(self._keyboard)
        return os.read(self._keyboard, 65536).decode(errors="replace") or None
