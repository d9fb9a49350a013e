"""Shows a run. What is settled scrolls up as plain lines, and what still changes is redrawn below them."""

import asyncio
import errno
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from handrail.agent.threads import Thread
from handrail.agent.updates import Outcome, Update, UpdateKind
from handrail.cli.prompt import coloured_diff
from handrail.cli.run_markdown import Prose
from handrail.cli.run_report import Tally
from handrail.cli.run_text import ShownCall, spent
from handrail.core.events import Event, EventKind
from handrail.core.result import Status
from handrail.core.wording import listed, one_line, visible

FRAMES_PER_SECOND = 12
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

_PLAIN_RESULTS = {"todo_write": 20, "agent": 3, "create_thread": 1, "undo": 3}
"""The tools whose result is worth showing though they succeeded, and how many lines of it."""


class _Console(Console):
    def on_broken_pipe(self) -> None:
        # Rich would exit on the spot, with the session still open.
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")


class Screen:
    def __init__(self, console: Console | None = None) -> None:
        self.console = console or _Console(highlight=False)
        self._calls: dict[str, ShownCall] = {}
        self._last: object = None
        """What the last printed line belongs to: a call, the prose, or nothing."""
        self._prose = Prose(self.console)
        self._thought = ""
        self._held: list[Text] | None = None
        self._live: Live | None = None
        self._doing = ""
        self._began = 0.0

    def show(self, event: Event | Update) -> None:
        if isinstance(event, Event):
            self._show_event(event)
        else:
            self._show_update(event)

    def remark(self, text: str, *, warning: bool = False) -> None:
        self._end_prose()
        self._print(None, Text(visible(text), "yellow" if warning else "dim"))

    def show_changes(self, diff: str) -> None:
        self._print(None, coloured_diff(diff) if diff else Text("This thread has changed no file.", "dim"))

    def turn_ended(self, outcome: Outcome) -> None:
        self._end_prose()
        self._forget_drafts("")

    def sum_up(self, tally: Tally, thread: Thread) -> None:
        if not thread.messages:
            return
        rows = {
            "Changed": listed(list(map(one_line, tally.changed)), 20) or "nothing",
            "Tokens": spent(tally.usage),
            "Undo": tally.undo_command,
            "Resume": tally.resume_command(thread),
        }
        lines = (Text.assemble((f"{name:9}", "dim"), visible(value)) for name, value in rows.items() if value)
        self._print(None, Text(), *lines)

    @contextmanager
    def working(self, doing: str = "Working") -> Iterator[None]:
        self._doing, self._began = doing, time.monotonic()
        self._start_live()
        try:
            yield
        finally:
            self._doing = ""
            self._stop_live()

    @contextmanager
    def held(self, call_id: str = "") -> Iterator[None]:
        """Leave the terminal to a prompt. What other agents do meanwhile is shown afterwards."""
        if call := self._calls.get(call_id):
            call.asked = True
        self._end_prose()
        self._stop_live()
        self._held, self._last = [], None
        try:
            yield
        except BaseException:
            if call_id:
                self.console.print()
            raise
        finally:
            lines, self._held = self._held, None
            self._print(self._last, *lines)
            self._start_live()

    def _show_update(self, update: Update) -> None:
        agent = update.data.get("agent", "")
        match update.kind:
            case UpdateKind.TEXT if not agent:
                self._thought = ""
                self._say(self._prose.feed(update.text))
            case UpdateKind.THINKING if not agent:
                self._thought = (self._thought + update.text)[-200:]
            case UpdateKind.USAGE if not agent:
                self._end_prose()
            case UpdateKind.CALL:
                call = self._calls.setdefault(update.data["call_id"], ShownCall(update.data["tool"], agent))
                call.drafting = False
            case UpdateKind.RETRY | UpdateKind.NOTICE:
                self._forget_drafts(agent)
                who = f"[{agent}] " if agent else ""
                self.remark(who + update.text, warning=update.kind is UpdateKind.RETRY)

    def _show_event(self, event: Event) -> None:
        call = self._calls.setdefault(event.call_id, ShownCall(event.tool, event.data.get("agent", "")))
        match event.kind:
            case EventKind.TITLE:
                call.title = event.text
            case EventKind.DIFF:
                call.diff = event.text
            case EventKind.DECISION if event.data["verdict"] == "allow" and event.tool == "agent":
                self._under(call)
            case EventKind.OUTPUT if lines := call.take_output(event.text):
                self._under(call, *lines)
            case EventKind.RESULT:
                del self._calls[event.call_id]
                self._conclude(call, event)

    def _conclude(self, call: ShownCall, result: Event) -> None:
        status, data = result.data["status"], result.data["data"]
        lines = call.rest_of_output()
        if status != Status.OK:
            text = status.replace("_", " ").capitalize() + "." if call.lines else result.text
            self._under(call, *lines, *call.excerpt(text, 6, "red"), failed=True)
            return
        if call.diff and not call.asked:
            lines += call.diff_lines()
        elif result.tool in _PLAIN_RESULTS or ("state" in data and not call.lines):
            text = result.text.removeprefix(f"{call.title}.\n").removesuffix(f"(Thread {data.get('thread')})")
            lines += call.excerpt(text, _PLAIN_RESULTS.get(result.tool, 6))
        if data.get("exit_code") and call.lines:
            lines.append(call.detail(f"Exit code {data['exit_code']}.", "red"))
        # The text of a command with no output has been shown, and names its changes itself.
        if data.get("changed") and not call.diff and (call.lines or "state" not in data):
            lines.append(call.detail(f"Changed {listed(data['changed'], 5)}.", "green"))
        if lines or not call.headed:
            self._under(call, *lines)

    def _under(self, call: ShownCall, *lines: Text, failed: bool = False) -> None:
        """Print lines under the call's heading, which comes again if something else came between."""
        if self._last is not call:
            gap = [Text()] if self._last is self._prose else []
            lines = (*gap, call.heading("✗", "red") if failed else call.heading("●", "green"), *lines)
        call.headed = True
        self._print(call, *lines)

    def _say(self, lines: list[Text]) -> None:
        if self._last is not self._prose:
            lines = list(dropwhile(lambda line: not line.plain.strip(), lines))
        if lines:
            gap = [Text()] if isinstance(self._last, ShownCall) else []
            self._print(self._prose, *gap, *lines)

    def _end_prose(self) -> None:
        self._thought = ""
        self._say(self._prose.end())

    def _forget_drafts(self, agent: str) -> None:
        self._calls = {key: c for key, c in self._calls.items() if not (c.drafting and c.agent == agent)}

    def _print(self, owner: object, *lines: Text) -> None:
        self._last = owner
        if self._held is not None:
            self._held += lines
        elif lines:
            self.console.print(Text("\n").join(lines), soft_wrap=True)

    def _start_live(self) -> None:
        if self._doing and self.console.is_interactive and not self._live:
            # Rich's own refreshing thread races with printing, and then erases settled lines.
            self._live = Live(
                console=self.console,
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            self._redraw(self._live)

    def _redraw(self, live: Live) -> None:
        if live is self._live:
            live.update(self._in_progress(), refresh=True)
            asyncio.get_running_loop().call_later(1 / FRAMES_PER_SECOND, self._redraw, live)

    def _stop_live(self) -> None:
        if live := self._live:
            self._live = None
            live.update("")
            live.stop()

    def _in_progress(self) -> Group:
        width, height = self.console.size
        lines = self._prose.preview()
        for call in self._calls.values():
            heading = [] if self._last is call else [call.heading("○", "cyan")]
            lines += (*heading, *call.preview())
        seconds = time.monotonic() - self._began
        status = Text(f"{self._doing} ({seconds:.0f} s) {one_line(self._thought)[-width // 2 :]}", "dim")
        spinner = SPINNER[int(seconds * FRAMES_PER_SECOND) % len(SPINNER)]
        lines.append(Text.assemble((spinner, "cyan"), " ", status))
        for line in lines:
            line.no_wrap, line.overflow = True, "ellipsis"
        return Group(*lines[-max(height - 2, 1) :])
