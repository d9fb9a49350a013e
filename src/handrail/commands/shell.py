"""Runs a session's commands, and keeps their jobs."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from handrail.commands.attached import AttachedCommand
from handrail.commands.channel import Channel
from handrail.commands.command import RunningCommand
from handrail.commands.invocation import Invocation
from handrail.commands.jobs import Jobs, RunningJob
from handrail.commands.keeping import StateReport
from handrail.commands.overlay import Overlay, require_overlays
from handrail.commands.preview import for_model, for_person
from handrail.commands.process import spawn
from handrail.commands.raw import RawCommand
from handrail.commands.runner import Runner
from handrail.commands.sandboxed_process import SandboxedProcess
from handrail.commands.transcript import Transcript
from handrail.core.changes import ChangeSet
from handrail.core.context import Context
from handrail.core.effects import Effect, Execute
from handrail.core.errors import Failed
from handrail.core.events import EventKind, Notify
from handrail.core.offload import offload
from handrail.core.ports.shell import Console, Ending, Job, Preview, Report, RunOptions, State, Window
from handrail.core.raw import Streams
from handrail.core.settings import Settings
from handrail.files.session_folders import SessionFolders

STRAGGLER_SECONDS = 0.05
"""What outlives the shell by less, such as the far side of `>(...)`, does not make a job."""
QUIET_SECONDS = 0.2
"""A job that has answered and then is silent for this long has said what it had to say."""

_LINE_END = re.compile(r"(?<!\\)[\r\n]|\x03")


class SandboxedShell:
    def __init__(
        self,
        settings: Settings,
        runner: Runner,
        folders: SessionFolders,
        notify: Notify,
        person_may: Callable[[Effect], bool],
        withdraw_questions: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._runner = runner
        self._folders = folders
        self._notify = notify
        self._person_may = person_may
        self._withdraw_questions = withdraw_questions
        self._is_closing = False
        self._shown: Overlay | None = None
        self._applicable: ChangeSet = ()
        self._jobs = Jobs(notify, self._sweep_after_job)
        self._foreground: set[RunningCommand] = set()
        self._raw: set[RawCommand] = set()
        self._awaited: set[RawCommand] = set()
        self._owes_withdrawal = False

    async def run(self, context: Context, execute: Execute, options: RunOptions) -> Report:
        if options.console:
            return await self._swept(context, await self._run_attached(context, execute, options.console))
        if options.background and len(self._jobs.running()) >= self._settings.shell.max_jobs:
            raise Failed(
                f"Not started: {self._settings.shell.max_jobs} jobs are running (shell.max_jobs). "
                "End one with job_kill."
            )
        command = await self._start(context, execute, options)
        if options.background:
            return Report(State(Ending.RUNNING), job=self._adopt(context, execute, command, options.timeout))
        wait, timeout = options.wait, options.timeout
        yields_first = bool(wait and timeout and timeout > wait)
        await self._attend(context, command, None if yields_first else timeout, wait)
        report = command.report(options.window)
        if options.kept and command.state_report and _ended_by_itself(report.state):
            widen = context.confinement.widen
            saw_more = bool(widen and (widen.read or widen.unsandboxed))
            kept, notes = command.state_report.take(options.kept, keeps_variables=not saw_more)
            report = replace(report, kept=kept, notes=(*report.notes, *notes))
        if not command.is_gone():
            # What is left of its timeout goes with it into the background.
            timeout = None if command.has_exited() else timeout
            report = replace(report, job=self._adopt(context, execute, command, timeout, wait or 0))
        return await self._swept(context, report)

    async def run_raw(
        self, context: Context, execute: Execute, streams: Streams, timeout: float | None
    ) -> Report:
        context.ensure(execute)
        command = RawCommand(streams, self._settings.limits.output_bytes, self._raw.discard)
        await command.start(self._runner, execute, context.confinement, self._folders.outputs)
        self._raw.add(command)
        self._awaited.add(command)
        try:
            await context.let_others_run()
            state = await command.wait(timeout, partial(self._leave, command))
        except BaseException:
            self._leave(command, is_stopped=True)
            await command.stop()
            await self._sweep_for_no_one()
            raise
        report = await self._swept(context, Report(state, notes=tuple(command.refusals())))
        return replace(report, refused_paths=command.refused_paths())

    async def preview(self, context: Context, execute: Execute, options: RunOptions) -> Preview:
        await offload(partial(require_overlays, self._runner), slow=self._runner.would_block())
        if options.console:
            return await self._preview_attached(context, execute, options.console)
        overlay = Overlay(self._folders.workspace, self._folders.scratch)
        try:
            command = await self._start(context, execute, options, overlay.folder)
            await self._attend(context, command, options.timeout or self._settings.shell.background_after)
            state = command.state
            await command.stop(replace(state, ending=Ending.EXIT))
            found = await offload(partial(overlay.read, context.files.may_read))
            report = command.report(options.window)
            return await offload(partial(for_model, report, found, self._folders.outputs))
        finally:
            await offload(overlay.close)

    def previewed(self) -> ChangeSet:
        return self._applicable

    def job(self, job: str) -> Job:
        return self._jobs.find(job).job

    async def output(self, context: Context, job: str, wait: float, until: str, window: Window) -> Report:
        async with self._attending(job, context) as entry:
            command = entry.command
            await command.wait(
                lambda: command.is_gone() or (bool(until) and until in command.transcript.unread), wait
            )
            return await self._report_on(entry, window)

    async def send(self, context: Context, job: str, text: str, close: bool, wait: float) -> Report:
        async with self._attending(job, context) as entry:
            command = entry.command
            if command.is_gone():
                raise Failed(
                    f"Nothing was sent: job {entry} {command.state}. job_output has its last output."
                )
            if command.followed:
                self._runner.history.attend(command.followed)
            command.channel.send(text.encode(errors="replace"), close)
            unfinished = _LINE_END.split(entry.job.unfinished_input + text)[-1]
            entry.job = replace(entry.job, unfinished_input=unfinished)
            if not wait:
                return Report(command.state, job=entry.job.id)
            await _answered(command, wait)
            return await self._report_on(entry, Window())

    async def kill(self, job: str) -> Report:
        async with self._attending(job) as entry:
            await self._stop(entry.command, State(Ending.KILLED))
            return await self._report_on(entry, Window())

    async def sweep(self, may_ask: bool = True) -> list[str]:
        """Judge what commands have done to protected paths. Gives what there is to say about it."""
        runner = self._runner
        notes = await offload(runner.sweep_unless_judging, slow=runner.would_block(to_spawn=False))
        return await self._judge_changes(may_ask) + await offload(runner.sweep) if notes is None else notes

    async def close(self) -> None:
        self._is_closing = True
        commands = [*self._foreground, *(entry.command for entry in self._jobs.running())]
        stopping = [command.stop(State(Ending.KILLED)) for command in commands]
        await asyncio.gather(*stopping, *(command.stop() for command in self._raw))
        await self._jobs.close()

    async def _run_attached(self, context: Context, execute: Execute, console: Console) -> Report:
        context.ensure(execute)
        if self._shown:
            await offload(self._shown.close)
        self._applicable = ()
        self._shown = Overlay(self._folders.workspace, self._folders.scratch) if execute.preview else None
        overlay = self._shown.folder if self._shown else None
        command = AttachedCommand(self._runner, console, self._folders.outputs)
        try:
            return Report(await command.run(execute, context.confinement, overlay), notes=command.refusals())
        except asyncio.CancelledError:
            await self._sweep_for_no_one()
            raise

    async def _preview_attached(self, context: Context, execute: Execute, console: Console) -> Preview:
        """The overlay stays until the next command, so that the person can have it applied."""
        report = await self._run_attached(context, execute, console)

        def compare() -> Preview:
            assert self._shown
            allowed, refused = self._shown.read(context.files.may_read).split(self._person_may)
            self._applicable = allowed.changes
            return for_person(report, allowed, refused)

        return await offload(compare)

    async def _start(
        self, context: Context, execute: Execute, options: RunOptions, overlay: str | None = None
    ) -> RunningCommand:
        context.ensure(execute)
        runner, outputs = self._runner, self._folders.outputs
        if options.pty:
            await offload(runner.start, slow=runner.would_block())
        channel = Channel(runner.open_terminal() if options.pty else None, takes_input=options.background)
        reports = options.kept and not (options.pty or options.background or overlay)
        state_report = StateReport() if reports else None
        invocation = Invocation(execute, outputs, state_report)

        def start() -> SandboxedProcess:
            env = invocation.starting_from(options.kept, runner.environment) if options.kept else {}
            return runner.spawn(
                invocation.argv(runner.bash),
                cwd=execute.cwd,
                stdio=(state_report.sink, *channel.stdio[1:]) if state_report else channel.stdio,
                confinement=context.confinement,
                env=env | {"TERM": "xterm"} if options.pty else env,
                terminal=options.pty,
                overlay=overlay,
            )

        try:
            process = await spawn(runner, start)
        except BaseException:
            channel.close()
            invocation.close()
            raise
        finally:
            channel.close_far_ends()
            if state_report:
                os.close(state_report.sink)
        share = 0.5 if overlay or options.highlight else 1
        masker = runner.secrets.known.masker_for(context.confinement.opened)
        transcript = Transcript(self._settings.limits, outputs, masker, options.highlight, share)
        return RunningCommand(process, invocation, channel, transcript)

    async def _attend(
        self, context: Context, command: RunningCommand, timeout: float | None, wait: float | None = None
    ) -> None:
        """Stay with a command until its shell has ended, or it is time to make it a job."""
        self._foreground.add(command)
        command.transcript.listener = partial(context.emit, EventKind.OUTPUT)
        try:
            if await command.wait(
                command.has_exited, timeout or wait or self._settings.shell.background_after
            ):
                await command.wait(command.is_gone, STRAGGLER_SECONDS)
            elif timeout:
                await self._stop(command, State(Ending.TIMEOUT, timeout=timeout))
        except asyncio.CancelledError:
            await self._stop(command, State(Ending.CANCELLED))
            # A call that the user stopped still gets its output. A cancelled task has nobody to give it to.
            if not context.cancelled.is_set():
                await self._sweep_for_no_one()
                raise
        finally:
            command.transcript.listener = None
            self._foreground.discard(command)

    async def _stop(self, command: RunningCommand, reason: State) -> None:
        """A git that waits for an answer cannot handle SIGTERM, and would leave its lock behind."""
        self._withdraw_questions()
        await command.stop(reason)

    def _leave(self, command: RawCommand, is_stopped: bool) -> None:
        """A question does not say whose it is, so a stopped command's stays while others run."""
        self._awaited.discard(command)
        self._owes_withdrawal |= is_stopped
        if self._owes_withdrawal and not self._awaited:
            self._owes_withdrawal = False
            if not self._foreground:  # It may be the one that asks.
                self._withdraw_questions()

    def _adopt(
        self,
        context: Context,
        execute: Execute,
        command: RunningCommand,
        timeout: float | None,
        spent: float = 0,
    ) -> str:
        job = Job(self._jobs.next_id(), execute, context.confinement, "")
        self._jobs.add(job, command, timeout, spent)
        return job.id

    @asynccontextmanager
    async def _attending(self, job: str, context: Context | None = None) -> AsyncIterator[RunningJob]:
        entry = self._jobs.find(job)
        entry.attended += 1
        entry.command.transcript.listener = partial(context.emit, EventKind.OUTPUT) if context else None
        try:
            yield entry
        finally:
            entry.command.transcript.listener = None
            entry.attended -= 1

    async def _report_on(self, entry: RunningJob, window: Window) -> Report:
        swept = await self._sweep_after_job()
        report = entry.command.report(window)
        # The job's follower wakes on the loop's next turn, and must find that its end is reported here.
        await asyncio.sleep(0)
        return replace(report, job=entry.job.id, notes=(*report.notes, *swept))

    async def _swept(self, context: Context, report: Report) -> Report:
        sentences = await self.sweep(may_ask=not context.cancelled.is_set())
        return replace(report, notes=(*report.notes, *sentences)) if sentences else report

    async def _sweep_after_job(self) -> list[str]:
        sentences = await self.sweep()
        if self._runner.history.has_jobs():
            await offload(self._runner.history.catch_up)
        return sentences

    async def _sweep_for_no_one(self) -> None:
        for sentence in await self.sweep(may_ask=False):
            self._notify(sentence)

    async def _judge_changes(self, may_ask: bool) -> list[str]:
        """The thread may be waiting for a person, and only the end of the question frees it."""
        cancellation: asyncio.CancelledError | None = None

        def is_wanted() -> bool:
            return may_ask and not (cancellation or self._is_closing)

        judging = asyncio.get_running_loop().run_in_executor(None, self._runner.judge_changes, is_wanted)
        while not judging.done():
            try:
                await asyncio.wait([judging], timeout=QUIET_SECONDS)
            except asyncio.CancelledError as error:
                cancellation = error
            if not (judging.done() or is_wanted()):
                self._withdraw_questions()
        if cancellation:
            for sentence in judging.result():
                self._notify(sentence)
            raise cancellation
        return judging.result()


def _ended_by_itself(state: State) -> bool:
    """Of the shell. What it started may run on."""
    return state.ending in (Ending.EXIT, Ending.RUNNING) and state.exit_code is not None


async def _answered(command: RunningCommand, seconds: float) -> None:
    """Wait until the command has printed something and fallen silent again."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    patience = seconds
    while await command.wait(_moves_on(command), patience) and not command.is_gone():
        patience = min(QUIET_SECONDS, deadline - loop.time())
        if patience <= 0:
            return


def _moves_on(command: RunningCommand) -> Callable[[], bool]:
    received = command.transcript.received
    return lambda: command.is_gone() or command.transcript.received > received
