"""Runs a person's command inside the boundary."""

from __future__ import annotations

import os
import shlex
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from handrail.cli.exec import ExecRequest, tell
from handrail.cli.terminal import Console
from handrail.commands.invocation import Invocation
from handrail.core.effects import Execute
from handrail.core.paths import is_within
from handrail.core.result import Result

if TYPE_CHECKING:
    from handrail.core.decision import Confinement
    from handrail.session.boundary import Boundary

FILES_WORTH_PROGRESS = 2000


def run_request(boundary: Boundary, request: ExecRequest) -> int:
    command = shlex.join(request.argv) if request.script is None else request.script
    execute = Execute(command, _starting_folder(boundary.workspace), request.argv, request.preview)
    _tell_notices(boundary)
    try:
        if not request.preview:
            return run_judged(boundary, execute)
        from handrail.cli.exec_preview import preview

        return preview(boundary, execute, request.yes)
    finally:
        _tell_notices(boundary)


def run_judged(boundary: Boundary, execute: Execute, overlay: str | None = None) -> int:
    result = boundary.direct.run(execute, lambda confinement: _run(boundary, execute, confinement, overlay))
    tell(*result.text.split("\n\n"))
    return int(result.data["exit_code"])


def show_progress(done: int, total: int) -> None:
    if total >= FILES_WORTH_PROGRESS and os.isatty(2):
        line = f"handrail: keeping a copy for undo, {done:,} of {total:,} files" if done < total else ""
        os.write(2, f"\r{line}\x1b[K".encode())


def _run(boundary: Boundary, execute: Execute, confinement: Confinement, overlay: str | None) -> Result:
    runner = boundary.runner
    runner.start()
    with (
        Console(runner.open_terminal) as console,
        closing(Invocation(execute, boundary.folders.outputs)) as invocation,
    ):
        process = runner.spawn(
            invocation.argv(runner.bash),
            cwd=execute.cwd,
            stdio=console.stdio,
            confinement=confinement,
            env=console.environment,
            terminal=console.is_terminal,
            overlay=overlay,
        )
        with closing(process):
            try:
                code = console.attend(process).code
            finally:
                process.kill()
            refusals = process.refusals(console.last_output.decode(errors="replace"), for_model=False)
        return Result(data={"exit_code": code}).extended(*refusals, *runner.sweep())


def _starting_folder(workspace: str) -> str:
    with suppress(OSError):
        if is_within(here := os.getcwd(), workspace):
            return here
    return workspace


def _tell_notices(boundary: Boundary) -> None:
    while boundary.notices:
        tell(boundary.notices.popleft())
