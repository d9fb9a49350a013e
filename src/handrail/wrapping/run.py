"""One run of `handrail wrap`: a person's call that starts the agent, and lasts as long as it does."""

import asyncio
import shlex
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from signal import SIGTERM
from typing import Any, Protocol

from handrail.commands.attached import run_attached
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.core.context import Context
from handrail.core.decision import Confinement
from handrail.core.effects import Execute
from handrail.core.errors import HandrailError
from handrail.core.offload import offload, outlast
from handrail.core.paths import parent_of
from handrail.core.plan import Plan
from handrail.core.ports.shell import Console
from handrail.core.result import Result, Status
from handrail.core.tool import Kind, Tool
from handrail.core.wording import clipped
from handrail.files.state import locked
from handrail.pipeline.outside_steps import OutsideSteps
from handrail.policy.protected import AGENT_SETTINGS
from handrail.session.session import Session
from handrail.tools.shell.arguments import LONGEST_TITLE
from handrail.wrapping.calls import AgentCalls
from handrail.wrapping.dead_hooks import WatchedKeys, denials_that_need_hooks
from handrail.wrapping.doors import Doors, Serve
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.servers import Servers
from handrail.wrapping.setup import AgentSetup
from handrail.wrapping.transcripts import copy_transcripts

HOOK = """"$HANDRAIL_HOOK" || ! echo "Denied. The hook of Handrail failed." >&2 || exit 2"""
"""Agents take any other failure, or a silent one, for a yes. It has to work in fish too."""

_TICK_SECONDS = 0.25
_GRACE_SECONDS = 2


class Terminal(Console, Protocol):
    def suspend(self) -> None:
        """Give the terminal back to the user's shell. The command gets SIGCONT when they return."""


@dataclass
class WrappedRun:
    name: str
    argv: tuple[str, ...]
    setup: AgentSetup
    keys: WatchedKeys
    console: Terminal
    session: Session = field(init=False)
    steps: OutsideSteps | None = None
    remarks: dict[str, None] = field(default_factory=dict)
    _process: SandboxedProcess | None = None
    _was_stopped: bool = False

    def tool(self) -> Tool:
        async def planner(arguments: dict[str, Any]) -> Plan:
            typed = Execute(shlex.join(self.argv), self.setup.users.folder, self.argv)
            return Plan.running(f"wrap {clipped(typed.command, LONGEST_TITLE)}", self._run, typed)

        schema = {"type": "object"}
        return Tool("wrap", "", schema, planner, kind=Kind.EXECUTE, feature="shell", for_people=True)

    async def _run(self, context: Context) -> Result:
        session, recipe = self.session, self.setup.users.recipe
        title = session.secrets.masker.hide_in_record(f"wrap {shlex.join(self.argv)}")
        self.steps = steps = OutsideSteps(session.history, title, f"{self.name}, between calls")
        doors = Doors(session.runner, f"{session.folders.for_sandbox}/wrap")
        self._servers = Servers(session, self.setup.servers, self.setup.users)
        can_ask = self.console.is_terminal and recipe.hooks != "codex" and not self._is_unattended()
        calls = AgentCalls(session, recipe, steps, can_ask, self._take_refusals)
        self.remarks = calls.remarks
        denials = denials_that_need_hooks(session.policy.current)
        self.keys.must_stop = lambda: bool(denials and recipe.hooks and not calls.has_heard)
        watching = asyncio.create_task(self._watch(calls))
        try:
            for name, serve in self._doors(calls).items():
                doors.open(name, serve)
            argv, env = await offload(lambda: self._furnish(doors))
            typed = Execute(shlex.join(argv), self.setup.users.folder, argv)
            report = await run_attached(
                session.runner,
                self.console,
                typed,
                Confinement(),
                session.folders.outputs,
                None,
                env,
                self._started,
            )
        finally:
            watching.cancel()
            await outlast(watching)
            await doors.close()
        notes = [*report.notes, *self._take_refusals(), *await session.shell.sweep()]
        await offload(steps.record)
        self.remarks |= dict.fromkeys((*notes, *steps.notes))
        code = {"exit_code": report.state.exit_code}
        if not recipe.hooks or calls.has_heard:
            return Result(data=code)
        silent = f"The hooks of {self.name} never answered, so rules on its commands were not in force."
        if not (self._was_stopped or self._has_run_unjudged()):
            return Result(f"{silent} The sandbox and undo were.", code)
        return Result(
            f"{silent} It was not let go on, because of {denials}. Start it without a flag or a setting "
            "that turns hooks off, or use a version that its recipe fits.",
            status=Status.DENIED,
        )

    def _doors(self, calls: AgentCalls) -> dict[str, Serve]:
        async def suspend(subject: str, connection: socket.socket) -> None:
            self.console.suspend()

        doors: dict[str, Serve] = {"hooks": calls.serve} if self.setup.users.recipe.hooks else {}
        doors |= {"servers": self._servers.serve} if self.setup.servers else {}
        return doors | ({"terminal": suspend} if self.console.is_terminal else {})

    def _furnish(self, doors: Doors) -> tuple[tuple[str, ...], dict[str, str]]:
        folders, users = self.session.folders, self.setup.users
        home, tmp = PrivateHome(folders.home), self.session.runner.environment["TMPDIR"]
        names = {"hook": HOOK, "own": parent_of(doors.program), "home": home.path, "tmp": tmp}
        # Runs on one workspace share its home.
        with locked(folders.state):
            arguments, env = self.setup.furnish(home, names)
            try:
                copy_transcripts(users, home, folders)
            except (HandrailError, OSError) as error:
                self.remarks[f"Not all earlier conversations were there for it: {error}"] = None
        env |= {"HANDRAIL_HOOK": doors.program, **({"HOME": home.path} if users.recipe.files else {})}
        parent = (doors.program, "parent") if self.console.is_terminal else ()
        return (*parent, self.argv[0], *arguments, *self.argv[1:]), env

    def _started(self, process: SandboxedProcess) -> None:
        self._process = process

    def _is_unattended(self) -> bool:
        flags = self.setup.users.recipe.unattended
        return any(word.partition("=")[0] in flags for word in self.argv[1:])

    def _take_refusals(self) -> Iterator[str]:
        yield from self._process.refusals("") if self._process else ()
        yield from self._servers.take_refusals()

    def _has_run_unjudged(self) -> bool:
        """A change shows it too, where the model's replies cannot be read. Agents keep notes in these."""
        own = {name.partition("/")[0] for name in (".git", *AGENT_SETTINGS)}
        changed = (name.partition("/")[0] for name in self.steps.changed) if self.steps else ()
        return self.keys.must_stop() and (self.keys.has_withheld or not own.issuperset(changed))

    async def _watch(self, calls: AgentCalls) -> None:
        while self.setup.users.recipe.hooks and not self._was_stopped:
            await asyncio.sleep(_TICK_SECONDS)
            with suppress(HandrailError):  # The next call reports it.
                await calls.catch_up()
            self._was_stopped = self._has_run_unjudged()
        if self._was_stopped and self._process:
            self._process.signal(SIGTERM)  # So that it can put the terminal back.
            await asyncio.sleep(_GRACE_SECONDS)
            await offload(self._process.kill)
