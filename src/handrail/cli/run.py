"""`handrail run`: the built-in agent, on a task or in a conversation, and the signals that stop it."""

import asyncio
import io
import re
import signal
import sys
import warnings
from contextlib import AsyncExitStack, closing, suppress
from typing import Any

import click

from handrail.agent.loop import AgentLoop
from handrail.agent.provider import ProviderModel
from handrail.agent.shared import NO_MODEL
from handrail.agent.threads import LATEST, ThreadStore
from handrail.agent.updates import Outcome, Stop, Update
from handrail.cli.options import Options, session_options
from handrail.cli.run_flags import agent_options
from handrail.cli.run_keyboard import Keyboard
from handrail.cli.run_report import JsonLines, Tally
from handrail.cli.run_screen import Screen
from handrail.core.approval import Answer, ApprovalRequest
from handrail.core.errors import ConfigError, HandrailError, Invalid
from handrail.core.events import Event
from handrail.core.text import Document
from handrail.core.wording import visible
from handrail.toolbox import Toolbox

HELP = (
    "/diff shows all that this thread has changed, and /undo and /redo take a change back and forth.\n"
    "/mode NAME sets the mode, and /exit or Ctrl-D leaves."
)
_ENDPOINT = ("model", "base_url", "api_key_env")


@click.command()
@click.argument("task", required=False)
@agent_options
@click.option(
    "--resume", is_flag=False, flag_value=LATEST, metavar="[ID]", help="Go on with a thread, or the latest."
)
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON lines.")
@session_options
def run(options: Options, task: str | None, agent: dict[str, Any], resume: str | None, as_json: bool) -> int:
    """Have a model work on TASK with the tools. With no TASK it is a conversation; `-` reads it from stdin.

    When stdin is not a terminal there is no one to ask, so whatever needs approval is denied.
    """
    if resume and task is None and re.search(r"\s", resume):
        task, resume = resume, LATEST  # In `--resume "now the tests"`, the words are no id.
    if task == "-":
        task = Document(sys.stdin.buffer.read(), "The task").text
    if task is not None and not task.strip():
        raise click.UsageError("The task is empty. Say what to do, or leave it out for a conversation.")
    if resume:
        header = ThreadStore(options.workspace).find(resume)
        resume = header.id
        if header.model and not agent.keys() & {"model", "base_url"}:
            agent = {name: getattr(header, name) for name in _ENDPOINT} | agent
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The locale may lack a character that is shown.
    return asyncio.run(_converse(options, agent, task, resume, as_json))


async def _converse(
    options: Options, agent: dict[str, Any], task: str | None, resume: str | None, as_json: bool
) -> int:
    """Gives the exit code."""
    settings = options.toolbox(settings={"agent": agent}).settings.agent
    if not settings.model:
        raise ConfigError(NO_MODEL.replace("Give one", "Give --model"))
    model = ProviderModel(settings.model, settings)
    view = JsonLines() if as_json else Screen()
    tally = Tally(options.root)

    def watch(event: Event | Update) -> None:
        tally.note(event)
        try:
            view.show(event)
        except BrokenPipeError:
            loop.cancel()  # Whoever was reading has gone.

    async with AsyncExitStack() as stack:
        stack.push_async_callback(model.close)
        # A provider's library warns of such things as a model that is about to be retired.
        stack.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *where, **more: view.remark(str(message), warning=True)
        keyboard = stack.enter_context(closing(Keyboard(view.console)))
        with view.working("Starting"):
            await model.connect()
            box = await stack.enter_async_context(options.toolbox(settings={"agent": agent}, model=model))
        for notice in box.config_notices:
            view.remark(notice, warning=True)
        box.add_listener(tally.note)  # The loop never hears of /undo and /redo.
        loop = box.loop(resume=resume, on_event=watch)
        session = Conversation(box, loop, view, keyboard)
        await session.until_signalled(task)
    view.sum_up(tally, loop.thread)
    if session.outcome and session.outcome.reason and not session.reason_shown:
        click.echo(f"handrail: {visible(session.outcome.reason)}", err=True)
    return session.exit_code


class Conversation:
    def __init__(self, box: Toolbox, loop: AgentLoop, view: Screen | JsonLines, keyboard: Keyboard) -> None:
        self._box = box
        self._loop = loop
        self._view = view
        self._keyboard = keyboard
        self._running = False
        self._signal = 0
        self.outcome: Outcome | None = None
        self.reason_shown = False
        if keyboard.is_terminal:
            box.add_approver(self._approve)

    @property
    def exit_code(self) -> int:
        if self._signal:
            return 128 + self._signal
        return 0 if self.outcome is None or self.outcome.ok or self.reason_shown else 1

    async def until_signalled(self, task: str | None) -> None:
        work = asyncio.create_task(self._do(task) if task else self._talk())

        def stop(number: int) -> None:
            self._signal = number
            if self._running:
                self._loop.cancel()
            else:
                work.cancel()

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, stop, number)
        with suppress(asyncio.CancelledError):
            await work

    async def _do(self, task: str) -> None:
        if await self._answer(task):
            await self._wait_for_threads()

    async def _talk(self) -> None:
        if self._keyboard.is_terminal:
            self._view.remark(
                f"{self._loop.model.name} in {self._box.workspace}, mode {self._box.mode}.\n{HELP}"
            )
        if self._loop.thread.unfinished and not self._goes_on(await self._answer(None)):
            return
        while (line := await self._read()) is not None and line not in ("/exit", "/quit"):
            if line and not await self._obey(line) and not self._goes_on(await self._answer(line)):
                return
        if not (self._loop.thread.messages or self.outcome or self._keyboard.is_terminal):
            raise Invalid('No task was given, as an argument or on stdin. Try: handrail run "TASK"')
        await self._wait_for_threads()

    def _goes_on(self, done: bool) -> bool:
        """At a terminal, a stop or a Ctrl-C ends only the turn."""
        if done or not self._keyboard.is_terminal or self._signal not in (0, signal.SIGINT):
            return done
        assert self.outcome
        self._view.remark(self.outcome.reason, warning=self.outcome.stop is not Stop.CANCELLED)
        self._signal, self.reason_shown = 0, True
        return True

    async def _answer(self, task: str | None) -> bool:
        self._running, self.reason_shown = True, False
        try:
            with self._view.working(), self._keyboard.muted():
                self.outcome = await self._loop.run(task)
        finally:
            self._running = False
        self._view.turn_ended(self.outcome)
        return self.outcome.ok and not self._signal

    async def _wait_for_threads(self) -> None:
        with self._view.working("Waiting for other threads"):
            await self._loop.wait_for_threads()

    async def _read(self) -> str | None:
        async with self._keyboard.in_use:
            with self._view.held():
                line = await self._keyboard.read_message()
        return None if line is None else line.strip()

    async def _approve(self, request: ApprovalRequest) -> Answer:
        async with self._keyboard.in_use:
            with self._view.held(request.call_id), self._keyboard.muted(False):
                return await self._keyboard.approver(request)

    async def _obey(self, line: str) -> bool:
        """Gives whether the line was a command."""
        match line.split():
            case ["/undo" | "/redo" as command]:
                result = await (self._box.undo() if command == "/undo" else self._box.redo())
                self._view.remark(result.text, warning=not result.ok)
            case ["/diff"]:
                result = await self._box.changes_of(self._loop)
                if result.ok:
                    self._view.show_changes(result.data["diff"])
                else:
                    self._view.remark(result.text, warning=True)
            case ["/diff" | "/undo" | "/redo" as command, *_]:
                self._view.remark(f"{command} takes no arguments.", warning=True)
            case ["/mode", *names] if len(names) < 2:
                try:
                    self._box.mode = names[0] if names else self._box.mode
                    self._view.remark(f"The mode is {self._box.mode}.")
                except HandrailError as error:
                    self._view.remark(str(error), warning=True)
            case [word] if word.startswith("/") and word[1:].isalpha():
                self._view.remark(HELP)
            case _:
                return False
        return True
