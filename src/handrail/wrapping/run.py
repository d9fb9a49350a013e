"""One run of `handrail wrap`: a person's call that starts the agent, and lasts as long as it does."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import suppress
from signal import SIGTERM
from typing import Protocol

from handrail.commands.attached import AttachedCommand
from handrail.core.decision import Confinement, Verdict
from handrail.core.effects import Execute
from handrail.core.errors import HandrailError
from handrail.core.offload import offload, outlast
from handrail.core.paths import parent_of
from handrail.core.ports.shell import Console, State
from handrail.core.result import Result, Status
from handrail.files.state import locked
from handrail.pipeline.outside_steps import OutsideSteps
from handrail.policy.connections import host_query
from handrail.session.session import Session
from handrail.wrapping.calls import AgentCalls
from handrail.wrapping.dead_hooks import WatchedKeys, denials_that_need_hooks, is_agents_own
from handrail.wrapping.doors import Doors
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.servers import Servers
from handrail.wrapping.setup import AgentSetup
from handrail.wrapping.transcripts import copy_transcripts

HOOK = """"$HANDRAIL_HOOK" || ! echo "Denied. The hook of Handrail failed." >&2 || exit 2"""
"""Agents take any other failure, or a silent one, for a yes. It has no braces, which fish would refuse."""

_TICK_SECONDS = 0.25
_GRACE_SECONDS = 2


class JobConsole(Console, Protocol):
    def suspend(self) -> None:
        """Give the terminal back to the user's shell. The command gets SIGCONT when they return."""


class WrappedRun:
    """Make it in the call whose step is open."""

    def __init__(
        self, session: Session, typed: Execute, setup: AgentSetup, keys: WatchedKeys, console: JobConsole
    ) -> None:
        self._session, self._typed, self._setup = session, typed, setup
        self._keys, self._console = keys, console
        recipe = setup.recipe
        title = session.secrets.masker.hide_in_record(f"wrap {typed.command}")
        self.steps = OutsideSteps(session.history, title, f"{setup.name}, between calls")
        is_unattended = any(word.partition("=")[0] in recipe.unattended for word in typed.argv[1:])
        is_attended = console.is_terminal and not is_unattended
        can_ask = is_attended and recipe.hooks != "codex"
        self._may_be_silent = is_attended and recipe.starts_silent
        self._calls = AgentCalls(session, recipe, self.steps, can_ask, self._take_refusals)
        self.remarks = self._calls.remarks
        self._servers = Servers(session, setup.servers, setup.users)
        self._agent = AttachedCommand(session.runner, console, session.folders.outputs)
        self._denials = denials_that_need_hooks(session.policy.current) if recipe.hooks else ""
        keys.must_withhold = lambda: bool(self._denials) and not self._calls.has_heard

    async def run(self) -> Result:
        session = self._session
        doors = Doors(session.runner, f"{session.folders.for_sandbox}/wrap")
        watching = asyncio.create_task(self._watch())
        try:
            state = await self._run_agent(doors)
        finally:
            watching.cancel()
            await outlast(watching)
            await doors.close()
        notes = [*self._closed_servers(), *await session.shell.sweep()]
        if not self._setup.recipe.hooks:
            notes += self._agent.refusals()
        elif state.exit_code:
            # Otherwise its screen shows only its commands' errors, which have been explained.
            notes += session.runner.explainer.closed_paths(self._agent.last_output, self._typed.cwd)
        await offload(self.steps.record)
        self.remarks |= dict.fromkeys((*notes, *self._take_refusals(), *self.steps.notes))
        return self._result(state)

    async def _run_agent(self, doors: Doors) -> State:
        async def suspend(subject: str, connection: socket.socket) -> None:
            self._console.suspend()

        if self._setup.recipe.hooks:
            doors.open("hooks", self._calls.serve)
        if self._setup.servers:
            doors.open("servers", self._servers.serve)
        if self._console.is_terminal:
            doors.open("terminal", suspend)
        argv, env = await offload(lambda: self._furnish(doors.program))
        return await self._agent.run(self._typed._replace(argv=argv), Confinement(), env=env)

    def _furnish(self, hook: str) -> tuple[tuple[str, ...], dict[str, str]]:
        folders, setup = self._session.folders, self._setup
        home, tmp = PrivateHome(folders.home), self._session.runner.environment["TMPDIR"]
        # Runs on one workspace share its home.
        with locked(folders.state):
            arguments, env = setup.furnish(home, {"hook": HOOK, "own": parent_of(hook), "tmp": tmp})
            try:
                copy_transcripts(setup.users, home, folders)
            except (HandrailError, OSError) as error:
                self.remarks[f"It did not get all of its earlier conversations: {error}"] = None
        # Without a sandbox, it would have the user's home.
        env |= {"HANDRAIL_HOOK": hook, **({"HOME": home.path} if setup.recipe.files else {})}
        parent = (hook, "parent") * self._console.is_terminal
        return (*parent, self._typed.argv[0], *self._switching_off(), *arguments), env

    def _switching_off(self) -> Iterator[str]:
        policy = self._session.policy.current
        for tool, arguments in self._setup.recipe.unannounced.items():
            if not policy.allow.for_tool(tool, {}) or any(
                each.for_tool(tool, {}) for each in policy.limiting
            ):
                yield from arguments

    def _result(self, state: State) -> Result:
        code = {"exit_code": state.exit_code}
        if not self._setup.recipe.hooks or (self._calls.has_heard and not self._works_unjudged()):
            resuming = f"To resume this conversation, start {self._setup.name} under wrap again."
            return Result(resuming * bool(self._console.is_terminal and self._setup.recipe.transcripts), code)
        silent = f"The hooks of {self._setup.name} never answered, so rules on commands were not in force."
        if not self._must_stop():
            return Result(silent, code)
        return Result(
            f"{silent} It was stopped, because of {self._denials}. Hooks can be off for a flag, a setting, "
            "a folder that the agent does not trust, or a version that its recipe does not fit.",
            status=Status.DENIED,
        )

    def _take_refusals(self) -> Iterator[str]:
        yield from self._agent.process.refused_hosts() if self._agent.process else ()
        yield from self._servers.take_refusals()

    def _closed_servers(self) -> Iterator[str]:
        """A connection to the sandbox's own loopback does not pass the proxy, which would tell of it."""
        for name, host in self._setup.remote_servers.items():
            if (decision := self._session.policy.decide(host_query(host))).verdict is not Verdict.ALLOW:
                yield " ".join((f"The MCP server {name}:", *decision.reasons, *decision.remedies))

    def _works_unjudged(self) -> bool:
        """A change shows it where its model's replies cannot be read, or where only some hooks run."""
        keys, calls = self._keys, self._calls
        is_silent = (
            not calls.has_judged if keys.has_seen_call else not (calls.has_heard or self._may_be_silent)
        )
        return is_silent and (keys.has_withheld or not all(map(is_agents_own, self.steps.changed)))

    def _must_stop(self) -> bool:
        return bool(self._denials) and self._works_unjudged()

    async def _watch(self) -> None:
        while self._setup.recipe.hooks and not self._must_stop():
            await asyncio.sleep(_TICK_SECONDS)
            with suppress(HandrailError):  # The next call reports it.
                await self._calls.catch_up()
        if (process := self._agent.process) and self._must_stop():
            process.signal(SIGTERM)  # So that it can put the terminal back.
            await asyncio.sleep(_GRACE_SECONDS)
            await offload(process.kill)
