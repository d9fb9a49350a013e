"""Helper programs that Handrail itself starts in the sandbox: rg, git, hooks and servers."""

from asyncio import StreamReader, StreamWriter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from handrail.core.decision import Confinement
from handrail.core.ports.sandbox import Exit

READ_ONLY = Confinement(read_only=True)


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: bytes
    timed_out: bool = False
    truncated: bool = False
    """It was ended because its output passed `max_output`."""


class Child(Protocol):
    stdin: StreamWriter
    stdout: StreamReader
    stderr: StreamReader

    async def wait(self) -> Exit: ...

    async def close(self) -> None:
        """End its whole process tree, and release its pipes."""


class Programs(Protocol):
    """`cwd` defaults to the workspace, and `env` is added to the sandbox's environment."""

    def find(self, program: str) -> str | None:
        """Where the sandbox's PATH has this program."""

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        confinement: Confinement = READ_ONLY,
        timeout: float = 30,
        max_output: int = 16 * 1024 * 1024,
        heeds_masks: bool = False,
    ) -> Finished:
        """`heeds_masks` is for a search whose results are rid of hidden files, to spare it the listener."""

    async def start(
        self,
        argv: Sequence[str],
        *,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
        confinement: Confinement = READ_ONLY,
    ) -> Child: ...
