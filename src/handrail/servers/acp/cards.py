"""Turns the loop's events into the editor's updates: a card for each call, and the model's text."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from acp import schema

from handrail.agent.updates import Update, UpdateKind
from handrail.core.changes import ChangeSet
from handrail.core.events import Event, EventKind
from handrail.core.partial_json import parse_partial
from handrail.core.paths import is_within
from handrail.core.result import Status
from handrail.core.wording import clipped, encodable
from handrail.servers.acp.content import FileDiff, fenced, hunks_of, text_block, whole_files
from handrail.toolbox import Toolbox

SHOWN_CHARACTERS = 8000

_KINDS_BY_NAME = {"delete": "delete", "move": "move", "todo_write": "think"}
_KINDS = {"read", "search", "edit", "execute", "fetch"}


@dataclass
class Card:
    agent: str
    id: str = field(default_factory=lambda: f"call-{secrets.token_hex(6)}")
    """A model's ids may repeat, and the editor's must not."""
    drafting: bool = True
    output: str = ""
    diffs: list[Any] = field(default_factory=list)


class Cards:
    def __init__(self, box: Toolbox, folder: str, send: Callable[[Any], None]) -> None:
        """`folder` is the workspace as the editor spells it, which may be through a link."""
        self._box = box
        self._folder = folder
        self._send = send
        self._open: dict[str, Card] = {}

    def show(self, event: Event | Update) -> None:
        if isinstance(event, Event):
            self._show_event(event)
            return
        agent = event.data.get("agent", "")
        match event.kind:
            case UpdateKind.TEXT if not agent:
                self.say(event.text)
            case UpdateKind.THINKING if not agent:
                self._send(schema.AgentThoughtChunk(content=text_block(event.text)))
            case UpdateKind.CALL:
                card = self.card(event.data["call_id"], event.data["tool"], agent)
                card.drafting = False
                self._describe(card, event.data["arguments"])
            case UpdateKind.RETRY | UpdateKind.NOTICE:
                self.drop_drafts(agent)
                self.say(f"\n\n{event.text}\n\n")

    def say(self, text: str) -> None:
        self._send(schema.AgentMessageChunk(content=text_block(text)))

    def card(self, call_id: str, tool: str, agent: str = "") -> Card:
        if call_id not in self._open:
            card = self._open[call_id] = Card(agent)
            title, kind = _titled(card, tool), self.kind_of(tool)
            self._send(schema.ToolCallStart(tool_call_id=card.id, title=title, kind=kind, status="pending"))
        return self._open[call_id]

    def kind_of(self, tool: str) -> Any:
        kind = next((each.kind.value for each in self._box.tools(everything=True) if each.name == tool), "")
        return _KINDS_BY_NAME.get(tool) or (kind if kind in _KINDS else "other")

    async def note_changes(self, call_id: str, changes: ChangeSet) -> None:
        """Whole files take the place of the hunks, now that they are known."""
        if (card := self._open.get(call_id)) and (diffs := whole_files(changes)):
            card.diffs = list(map(self._diff, diffs))

    def drop_drafts(self, agent: str = "") -> None:
        for call_id, card in list(self._open.items()):
            if card.drafting and card.agent == agent:
                self._update(self._open.pop(call_id), status="failed", content=[])

    def editor_path(self, path: str) -> str:
        workspace = str(self._box.workspace)
        if is_within(path, workspace):
            path = os.path.relpath(path, workspace)
        return encodable(os.path.normpath(os.path.join(self._folder, path)))

    def _show_event(self, event: Event) -> None:
        card = self.card(event.call_id, event.tool, event.data.get("agent", ""))
        match event.kind:
            case EventKind.TITLE:
                self._update(card, title=_titled(card, event.text))
            case EventKind.DIFF:
                card.diffs = list(map(self._diff, hunks_of(event.text)))
                self._update(card, content=card.diffs or [fenced(event.text)])
            case EventKind.DECISION if event.data["verdict"] == "allow":
                self._update(card, status="in_progress")
            case EventKind.OUTPUT:
                card.output = (card.output + event.text)[-SHOWN_CHARACTERS:]
                self._update(card, content=[fenced(card.output)])
            case EventKind.RESULT:
                del self._open[event.call_id]
                self._conclude(card, event)

    def _conclude(self, card: Card, result: Event) -> None:
        ok = result.data["status"] == Status.OK
        content = card.diffs if ok and card.diffs else [fenced(clipped(result.text, SHOWN_CHARACTERS))]
        self._update(card, status="completed" if ok else "failed", content=content)
        if result.tool == "todo_write" and "todos" in result.data["data"] and not card.agent:
            entries = [
                schema.PlanEntry(content=encodable(todo["step"]), status=todo["status"], priority="medium")
                for todo in result.data["data"]["todos"]
            ]
            self._send(schema.AgentPlanUpdate(entries=entries))

    def _describe(self, card: Card, arguments: str) -> None:
        given = parse_partial(arguments[:SHOWN_CHARACTERS])
        if isinstance(path := given.get("path"), str):
            self._update(card, locations=[schema.ToolCallLocation(path=self.editor_path(path))])

    def _diff(self, diff: FileDiff) -> schema.FileEditToolCallContent:
        path = self.editor_path(diff.path)
        return schema.FileEditToolCallContent(type="diff", path=path, old_text=diff.old, new_text=diff.new)

    def _update(self, card: Card, **fields: Any) -> None:
        self._send(schema.ToolCallProgress(tool_call_id=card.id, **fields))


def _titled(card: Card, title: str) -> str:
    return encodable(f"[{card.agent}] {title}" if card.agent else title)
