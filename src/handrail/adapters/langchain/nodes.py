"""LangGraph runs a resumed node again from its start, perhaps in another process.

So each call's ticket or result is stored, and each question: LangGraph's nth answer is for the nth.
"""

import asyncio
from base64 import b64decode
from collections import Counter
from contextlib import suppress
from typing import Any, NoReturn
from weakref import WeakValueDictionary

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from handrail.adapters.approvals import call_key, request_to_dict
from handrail.core.approval import Answer, Choice
from handrail.core.errors import HandrailError
from handrail.core.result import Image, Result, Status
from handrail.toolbox import Toolbox

_MOST_NODES = 1000
_BEGUN = (
    "Not run again: this call began before the graph was resumed, and its result is lost. "
    "Check what it did before you make it again."
)


class Nodes:
    def __init__(self, box: Toolbox) -> None:
        self._box = box
        self._latest: dict[str, Node] = {}
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    def running(self, config: RunnableConfig) -> "Node | None":
        """None where there is no graph to pause."""
        place = config.get("configurable", {})
        if not (name := place.get("checkpoint_ns")):
            return None
        node, scratchpad = self._latest.pop(name, None), place.get("__pregel_scratchpad")
        if not node or node.scratchpad is not scratchpad:  # Each repeat has a new one.
            node = Node(self._box, name, scratchpad, self._locks)
        self._latest[name] = node
        if len(self._latest) > _MOST_NODES:
            del self._latest[next(iter(self._latest))]
        return node


class Node:
    """One pass through a node, from its start to its end or its next pause."""

    def __init__(
        self, box: Toolbox, name: str, scratchpad: object, locks: WeakValueDictionary[str, asyncio.Lock]
    ) -> None:
        self.scratchpad = scratchpad
        self._box = box
        self._name = name
        self._locks = locks
        self._made = Counter[str]()
        self._answers: list[object] | None = None
        self._questions: dict[str, dict[str, Any] | None] = {}
        """A place for each call's question, in the order of the calls."""
        self._under_way: set[asyncio.Task[Any]] = set()

    async def call(self, tool: str, arguments: dict[str, Any], call_id: str | None) -> Result:
        """Pauses the graph until it has the answer that it needs."""
        if any(self._questions.values()):
            await self._pause()
        # Within one pass, the same call made twice is meant to run twice.
        self._made[call := call_key(call_id, tool, arguments)] += 1
        key = f"{call}-{self._made[call]}"
        self._questions[key] = None
        task = asyncio.create_task(self._advance(key, tool, arguments, call_id))
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return await task or await self._pause()

    async def _advance(
        self, key: str, tool: str, arguments: dict[str, Any], call_id: str | None
    ) -> Result | None:
        """Takes the call on from where earlier passes left it. None if it waits for an answer."""
        records, name = self._box.records, f"langgraph call {self._name} {key}"
        async with self._locks.setdefault(name, asyncio.Lock()):
            if records.add(name):
                prepared = await self._box.attempt(tool, arguments, call_id=call_id)
                if not prepared.request:
                    return self._keep(name, await self._box.execute(prepared))
                question = {**request_to_dict(prepared.request), "key": key}
                records.put(name, {"ticket": prepared.ticket, "question": question})
                self._box.hand_over(prepared)
            kept = record.value if (record := records.get(name)) else None
            if not kept or "result" in kept:
                return _result_from(kept) if kept else Result(_BEGUN, status=Status.FAILED)
            if answer := self._answer_to(key):
                return self._keep(name, await self._box.resume(kept["ticket"], answer))
            self._questions[key] = kept["question"]
            return None

    def _keep(self, name: str, result: Result) -> Result:
        images = [[image.media_type, image.base64] for image in result.images]
        with suppress(HandrailError):  # A later pass then says that it is lost.
            self._box.records.put(name, {"result": result.to_dict(), "images": images}, expendable=True)
        return result

    def _answer_to(self, key: str) -> Answer | None:
        was_asked = False
        for position, given in enumerate(self._given()):
            asked = question["key"] if (question := self._asked_at(position)) else None
            was_asked |= asked == key
            named = given.get("key") if isinstance(given, dict) else None
            if was_asked and (named or asked) == key:
                return _as_answer(given)
        return None

    def _given(self) -> list[object]:
        if self._answers is None:
            self._answers = []
            with suppress(GraphInterrupt):
                while True:
                    self._answers.append(interrupt(None))
        return self._answers

    def _asked_at(self, position: int) -> Any:
        record = self._box.records.get(f"langgraph question {self._name} {position}")
        return record and record.value

    async def _pause(self) -> NoReturn:
        """The program may close the toolbox once the graph has paused, so other calls end first."""
        if self._under_way:
            await asyncio.wait(self._under_way)
        position, first = len(self._given()), next(filter(None, self._questions.values()))
        # Until it is answered, a question stays the one that was shown.
        self._box.records.add(f"langgraph question {self._name} {position}", first)
        while True:
            interrupt(self._asked_at(position))


def _result_from(kept: dict[str, Any]) -> Result:
    images = tuple(Image(media_type, b64decode(content)) for media_type, content in kept["images"])
    return Result(**kept["result"], images=images)


def _as_answer(given: object) -> Answer:
    """Whatever is not plainly a yes is a no, and other text goes to the model."""
    fields = given if isinstance(given, dict) else {"answer": given}
    choice, message = fields.get("answer"), str(fields.get("message", ""))
    if choice is True:
        return Answer(Choice.ONCE)
    if choice in tuple(Choice):
        return Answer(Choice(str(choice)), message)
    return Answer(Choice.DENY, choice if isinstance(choice, str) else message)
