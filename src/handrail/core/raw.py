"""Bytes that pass between a program and its call, beside the arguments and the result."""

from dataclasses import dataclass, field

from handrail.core.result import Status


@dataclass(frozen=True)
class Completed:
    """How `Toolbox.exec` went."""

    status: Status
    """`ok` if it ran to its end, whatever its exit code."""
    exit_code: int | None
    """As a shell reports it. None unless it ended by itself."""
    stdout: bytes
    stderr: bytes
    text: str = ""
    """Why it was denied or has failed, and what the sandbox refused it."""
    is_cut: bool = False
    """It was ended for printing more than `limits.output_bytes`."""
    halt: str = ""
    """Why a hook wants the agent's turn to end, if one does."""
    is_masked: bool = False
    """`stdout` or `stderr` is not byte for byte what was printed."""
    refused_paths: tuple[str, ...] = ()
    """The protected paths whose change was refused. Its exit code need not show that."""


@dataclass
class Streams:
    """What was printed is here also when the call is cancelled or times out."""

    stdin: bytes = b""
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    is_cut: bool = False
