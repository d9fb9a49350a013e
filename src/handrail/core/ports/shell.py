"""Commands and the jobs that they become."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from signal import Signals
from typing import Protocol

from handrail.core.changes import ChangeSet
from handrail.core.context import Context
from handrail.core.decision import Confinement
from handrail.core.effects import Execute
from handrail.core.kept import Kept
from handrail.core.raw import Streams
from handrail.core.wording import one_line


@dataclass(frozen=True)
class Window:
    """Which lines of the output to show. With neither set, as many of both ends as fit."""

    head_lines: int | None = None
    tail_lines: int | None = None


class Console(Protocol):
    """A person's streams and signals."""

    @property
    def is_terminal(self) -> bool: ...

    async def attach(self, open_terminal: Callable[[], tuple[int, int]]) -> tuple[int, int, int]:
        """The descriptors for a command. On a terminal, it gets a pseudo-terminal of its own."""

    async def attend(self, signal: Callable[[int], None], ended: Awaitable[object]) -> str:
        """Pass signals on until the command has ended. Gives the end of what its terminal showed."""


@dataclass(frozen=True)
class Attachment:
    """Comes with a command that a person has typed, which runs on their console."""

    console: Console
    typed: Execute
    arguments: Mapping[str, object]
    """What `bash` is called with. Unlike `typed`, it can hold neither a program's arguments nor any bytes."""


class Highlighter(Protocol):
    """Sees all of one command's output, also the part that is not shown."""

    def feed(self, text: str) -> None: ...

    def take(self, succeeded: bool) -> tuple[str, ...]:
        """The lines that matter most, of those that are new."""


@dataclass(frozen=True)
class RunOptions:
    timeout: float | None = None
    background: bool = False
    pty: bool = False
    window: Window = Window()
    console: Console | None = None
    highlight: Highlighter | None = None
    """What it picks stands for the output, so less of that is shown."""
    wait: float | None = None
    """Seconds until it becomes a job, in place of the setting."""
    kept: Kept | None = None
    """For a shell that keeps its state: what it starts with."""


class Ending(StrEnum):
    RUNNING = "running"
    EXIT = "exit"
    SIGNAL = "signal"
    TIMEOUT = "timeout"
    KILLED = "killed"
    """By `job_kill`, or by the end of the session."""
    CANCELLED = "cancelled"
    """By the user."""
    LOST = "lost"
    """The sandbox died under it."""


@dataclass(frozen=True)
class State:
    ending: Ending
    exit_code: int | None = None
    """Of the shell itself. What it put in the background may be running still."""
    signal: int | None = None
    timeout: float | None = None
    outlived: bool = False
    """Something ran on after the shell, and how that ended is not known."""

    @property
    def signal_name(self) -> str:
        return next((known.name for known in Signals if known == self.signal), f"signal {self.signal}")

    def __str__(self) -> str:
        """Completes a sentence that starts with `The command` or `Job 1`."""
        match self.ending:
            case Ending.RUNNING:
                return "is still running"
            case Ending.EXIT if self.outlived:
                return f"has ended (its shell gave code {self.exit_code}; that of what ran on is not known)"
            case Ending.EXIT:
                return f"exited with code {self.exit_code}"
            case Ending.SIGNAL:
                return f"was ended by {self.signal_name} (exit code {self.exit_code})"
            case Ending.TIMEOUT:
                return f"timed out after {self.timeout:g} s, and was ended with all that it started"
            case Ending.KILLED:
                return "was killed, with all that it started"
            case Ending.CANCELLED:
                return "was stopped by the user, with all that it started"
            case Ending.LOST:
                return "was cut off because the sandbox died. The next command gets a new sandbox"


@dataclass(frozen=True)
class Report:
    """How a command stands, and what it has printed since the last report."""

    state: State
    output: str = ""
    output_file: str | None = None
    """Holds the output, if `output` is only a part of it."""
    highlights: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What the sandbox refused, and what was quarantined."""
    job: str | None = None
    kept: Kept | None = None
    """What a shell that keeps its state has ended with."""
    refused_paths: tuple[str, ...] = ()
    """As in `Completed`. Only `run_raw` gives them."""


@dataclass(frozen=True)
class Preview:
    report: Report
    changes: tuple[str, ...]
    """One line for each, such as `modify src/app.py`."""
    outline: tuple[str, ...]
    """The same to read: where they are many, one line stands for a folder."""
    diff: str
    left_out: tuple[str, ...] = ()
    """On a console, the changes that cannot be applied. They are not among `changes`."""


@dataclass(frozen=True)
class Job:
    id: str
    execute: Execute
    confinement: Confinement
    unfinished_input: str
    """What it has been sent of a line that has not ended yet."""

    def __str__(self) -> str:
        return f"{self.id} (`{one_line(self.execute.command[:200], 60)}`)"


class Shell(Protocol):
    """An unknown job is a `Failed` that lists the known ones."""

    async def run(self, context: Context, execute: Execute, options: RunOptions) -> Report:
        """Run a command in `context.confinement` until it ends or becomes a job."""

    async def run_raw(
        self, context: Context, execute: Execute, streams: Streams, timeout: float | None
    ) -> Report:
        """Run a command on these streams, with the variables of `execute`, beside other calls."""

    async def preview(self, context: Context, execute: Execute, options: RunOptions) -> Preview:
        """Run a command on an overlay, and change nothing."""

    def previewed(self) -> ChangeSet:
        """The changes that the last command would make, if it was a preview on a console."""

    def job(self, job: str) -> Job: ...

    async def output(self, context: Context, job: str, wait: float, until: str, window: Window) -> Report:
        """Report on a job once it has ended, has printed `until`, or `wait` is over."""

    async def send(self, context: Context, job: str, text: str, close: bool, wait: float) -> Report:
        """Type into a job; `close` then ends its input. Without `wait`, its output is left unread."""

    async def kill(self, job: str) -> Report: ...
