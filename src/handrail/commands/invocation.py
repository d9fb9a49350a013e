"""Turns a command into the arguments that start it."""

import os
from contextlib import suppress
from shlex import quote

from handrail.core.effects import Execute
from handrail.core.os_names import for_os

LONGEST_ARGUMENT = 100_000
"""Linux refuses a single argument of 128 KiB."""


class Invocation:
    """A long script waits in `folder`, which commands can read but not change, until `close`."""

    def __init__(self, execute: Execute, folder: str) -> None:
        self._execute = execute
        self._folder = folder
        self._file: str | None = None

    def argv(self, bash: str) -> tuple[str, ...]:
        argv = tuple(map(for_os, self._execute.argv))
        return argv or (bash, "-c", self._fitting(for_os(self._execute.command)), "bash")

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                os.unlink(self._file)

    def _fitting(self, script: str) -> str:
        encoded = os.fsencode(script)
        if len(encoded) <= LONGEST_ARGUMENT:
            return script
        self._file = os.path.join(self._folder, f"command-{os.urandom(4).hex()}.sh")
        with open(self._file, "xb") as file:
            file.write(encoded)
        return f'eval "$(<{quote(self._file)})"'
