"""Turns a command into the arguments that start it."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from shlex import quote

from handrail.commands.keeping import StateReport, start_file
from handrail.core.effects import Execute
from handrail.core.errors import Failed
from handrail.core.kept import Kept
from handrail.core.os_names import for_os
from handrail.sandbox.launch import PYTHON

LONGEST_ARGUMENT = 100_000
"""Linux refuses a single argument of 128 KiB."""


class Invocation:
    """Its scripts wait in `folder`, which commands can read but not change, until `close`."""

    def __init__(self, execute: Execute, folder: str, state_report: StateReport | None = None) -> None:
        self.state_report = state_report
        self._execute = execute
        self._folder = folder
        self._files: list[str] = []

    def argv(self, bash: str) -> tuple[str, ...]:
        argv = tuple(map(for_os, self._execute.argv))
        return argv or (bash, "-c", self._fitting(for_os(self._execute.command)), "bash")

    def starting_from(self, kept: Kept, usual: Mapping[str, str]) -> dict[str, str]:
        """What to add to the `usual` variables, so that bash takes up the kept ones."""
        if "POSIXLY_CORRECT" in usual:
            raise Failed("Nothing was run: with POSIXLY_CORRECT, bash cannot keep its state. Unset that.")
        script = start_file(kept, usual.get("BASH_ENV"), self.state_report is not None)
        # Bash expands the value as if it stood in double quotes.
        return {"BASH_ENV": re.sub(r"([$`\\])", r"\\\1", self._stored(os.fsencode(script)))}

    def close(self) -> None:
        if self.state_report:
            self.state_report.close()
        for file in self._files:
            with suppress(OSError):
                os.unlink(file)

    def _fitting(self, script: str) -> str:
        encoded = os.fsencode(script)
        return script if len(encoded) <= LONGEST_ARGUMENT else f'eval "$(<{quote(self._stored(encoded))})"'

    def _stored(self, script: bytes) -> str:
        self._files.append(path := os.path.join(self._folder, f"command-{os.urandom(4).hex()}.sh"))
        with open(path, "xb") as file:
            file.write(script)
        return path


def script_for(program: str, arguments: str) -> bytes:
    """A script that starts one of Handrail's own Python programs, whatever the sandbox's variables say."""
    return os.fsencode(f"#!/bin/sh\nexec {quote(PYTHON)} -I -S {quote(program)} {arguments}\n")
