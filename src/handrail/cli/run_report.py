"""What a run has changed and spent, and its events as JSON lines."""

import json
import shlex
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import click
from rich.console import Console

from handrail.agent.model import Usage
from handrail.agent.threads import Thread
from handrail.agent.updates import Outcome, Update, UpdateKind
from handrail.core.events import Event, EventKind


class Tally:
    def __init__(self, root: str) -> None:
        self._where = "" if root == "." else f" --workspace {shlex.quote(root)}"
        self._steps: set[int] = set()
        self.changed: dict[str, None] = {}
        self.usage = Usage()

    def note(self, event: Event | Update) -> None:
        if event.kind is UpdateKind.USAGE:
            self.usage = self.usage.plus(Usage._make(event.data[name] for name in Usage._fields))
        elif event.kind is EventKind.RESULT:
            data = event.data["data"]
            self.changed |= dict.fromkeys(data.get("changed", ()))
            if data.get("changed") and "step" in data:
                self._steps.add(data["step"])

    @property
    def undo_command(self) -> str | None:
        if not self._steps:
            return None
        first = min(self._steps)
        return f"handrail undo {first if len(self._steps) == 1 else f'--to {first - 1}'}{self._where}"

    def resume_command(self, thread: Thread) -> str:
        return f"handrail run --resume {thread.id}{self._where}"


class JsonLines:
    """Has the methods of `Screen`. Prompts go to stderr, so that stdout is JSON and nothing else."""

    def __init__(self) -> None:
        self.console = Console(stderr=True)

    def show(self, event: Event | Update) -> None:
        call = (
            {"call_id": event.call_id, "tool": event.tool, "time": event.time}
            if isinstance(event, Event)
            else {}
        )
        _print({"type": event.kind.value, **call, "text": event.text, **event.data})

    def remark(self, text: str, *, warning: bool = False) -> None:
        _print({"type": UpdateKind.NOTICE.value, "text": text})

    def show_changes(self, diff: str) -> None:
        _print({"type": "changes", "text": diff})

    def turn_ended(self, outcome: Outcome) -> None:
        _print({"type": "stop", **outcome._asdict(), "usage": outcome.usage._asdict()})

    def sum_up(self, tally: Tally, thread: Thread) -> None:
        saved = thread.id if thread.messages else None
        spent = {"changed": list(tally.changed), "usage": tally.usage._asdict()}
        _print({"type": "summary", "thread": saved, **spent, "undo": tally.undo_command})

    def working(self, doing: str = "") -> AbstractContextManager[None]:
        return nullcontext()

    def held(self, call_id: str = "") -> AbstractContextManager[None]:
        return nullcontext()


def _print(record: dict[str, Any]) -> None:
    click.echo(json.dumps(record, default=str))
