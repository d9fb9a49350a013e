"""Tools for LangChain and LangGraph. A call that needs approval pauses the graph with `interrupt()`."""

import asyncio
import threading
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from handrail.adapters.approvals import MOST_KEPT, KeptCalls, call_key, request_to_dict
from handrail.blocking import BlockingToolbox
from handrail.core.approval import Answer, Choice
from handrail.core.errors import HandrailError
from handrail.core.images import without_oversize
from handrail.core.result import Result
from handrail.pipeline.pipeline import Prepared
from handrail.toolbox import Toolbox


def handrail_tools(box: Toolbox | BlockingToolbox, *, interrupts: bool = True) -> list[BaseTool]:
    """All the tools, since a graph binds them once. For `invoke` and not `ainvoke`, give a blocking toolbox.

    Resume with `Command(resume=ANSWER)`: True, False, an answer such as "always", or a dict of `answer`,
    `message` and `key`. Without `interrupts`, and outside a graph, the toolbox's approver is asked.
    """
    calls = _Calls(box, interrupts)
    return [
        _HandrailTool(
            name=each["name"], description=each["description"], args_schema=each["inputSchema"], calls=calls
        )
        for each in box.schemas("mcp", everything=True)
    ]


@dataclass(frozen=True)
class _Step:
    """One call within one run of a node."""

    task: "_Task"
    key: str


@dataclass
class _Task:
    """One run of a node, over all its repeats. LangGraph's nth answer is for the nth question."""

    name: str
    repeat: object = None
    made: Counter[str] = field(default_factory=Counter)
    """How often this repeat has made each call."""
    questions: list[dict[str, Any] | None] = field(default_factory=list)
    answers: list[object] = field(default_factory=list)

    def collect_answers(self) -> None:
        answers = []
        with suppress(GraphInterrupt):
            while True:
                answers.append(interrupt(None))
        self.answers = max(self.answers, answers, key=len)
        # An answer from before a restart was for a question that is no longer known.
        self.questions += [None] * (len(self.answers) - len(self.questions))

    def answer_for(self, key: str) -> Answer | None:
        for question, given in zip(self.questions, self.answers, strict=False):
            named = given.get("key") if isinstance(given, dict) else None
            if (named or (question and question["key"])) == key:
                return _as_answer(given)
        return None

    def next_question(self, question: dict[str, Any]) -> dict[str, Any] | None:
        """Calls come here in any order, and all must pause on the same one."""
        if question not in self.questions[len(self.answers) :]:
            self.questions.append(question)
        return self.questions[len(self.answers)]


class _Calls:
    """A resumed node runs again from its start, so each call is kept, and its effect happens once."""

    def __init__(self, box: Toolbox | BlockingToolbox, interrupts: bool) -> None:
        self.blocking = box if isinstance(box, BlockingToolbox) else None
        self.box = box.toolbox if isinstance(box, BlockingToolbox) else box
        self._interrupts = interrupts
        self._kept = KeptCalls(self.box)
        self._attempts: dict[Hashable, asyncio.Future[Prepared]] = {}
        self._tasks: dict[str, _Task] = {}
        self._lock = threading.Lock()

    def step(self, config: RunnableConfig, call: str) -> _Step | None:
        """None where there is no graph to pause."""
        place = config.get("configurable", {})
        if not (self._interrupts and (name := place.get("checkpoint_ns"))):
            return None
        with self._lock:
            task = self._tasks.setdefault(name, _Task(name))
            if len(self._tasks) > MOST_KEPT:
                del self._tasks[next(iter(self._tasks))]
            # Each repeat has a new scratchpad. Within one, the same call made twice is meant to run twice.
            if task.repeat is not (scratchpad := place.get("__pregel_scratchpad")):
                task.repeat, task.made = scratchpad, Counter()
            task.made[call] += 1
            return _Step(task, f"{call}-{task.made[call]}")

    async def attempt(
        self, step: _Step | None, tool: str, arguments: dict[str, Any], call_id: str | None
    ) -> Prepared:
        if not step:
            return await self.box.prepare(tool, arguments, call_id=call_id)
        key = (step.task.name, step.key)
        prepared = self._kept.get(key)
        if not prepared:
            # A pause elsewhere in the node abandons this coroutine, and the repeat must find the same call.
            if key not in self._attempts:
                self._attempts[key] = asyncio.create_task(self.box.attempt(tool, arguments, call_id=call_id))
            prepared = await asyncio.shield(self._attempts[key])
            self._kept.keep(key, prepared)
            self._attempts.pop(key, None)
        return prepared

    def answer(self, step: _Step | None, prepared: Prepared) -> Answer | None:
        """Pauses the graph until there is one."""
        if not step or not prepared.request or prepared.result:
            return None
        with self._lock:
            step.task.collect_answers()
            if answer := step.task.answer_for(step.key):
                return answer
            question = step.task.next_question({**request_to_dict(prepared.request), "key": step.key})
        interrupt(question)
        return Answer(Choice.DENY)


class _HandrailTool(BaseTool):
    calls: Any

    def _to_args_and_kwargs(
        self, tool_input: Any, tool_call_id: str | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {"arguments": tool_input, "call_id": tool_call_id}

    def _run(
        self, arguments: dict[str, Any], call_id: str | None, config: RunnableConfig
    ) -> ToolMessage | str:
        calls: _Calls = self.calls
        if not calls.blocking:
            raise HandrailError("These tools are async. Use `ainvoke`, or make them from a BlockingToolbox.")
        step = calls.step(config, call_key(call_id, self.name, arguments))
        prepared = calls.blocking.run(calls.attempt(step, self.name, arguments, call_id))
        return self._message(calls.blocking.execute(prepared, calls.answer(step, prepared)), call_id)

    async def _arun(
        self, arguments: dict[str, Any], call_id: str | None, config: RunnableConfig
    ) -> ToolMessage | str:
        calls: _Calls = self.calls
        if calls.blocking:
            return await asyncio.to_thread(self._run, arguments, call_id, config)
        step = calls.step(config, call_key(call_id, self.name, arguments))
        prepared = await calls.attempt(step, self.name, arguments, call_id)
        return self._message(await calls.box.execute(prepared, calls.answer(step, prepared)), call_id)

    def _message(self, result: Result, call_id: str | None) -> ToolMessage | str:
        if call_id is None:
            return result.text
        result = without_oversize(result)
        images = [
            {"type": "image", "base64": image.base64, "mime_type": image.media_type}
            for image in result.images
        ]
        return ToolMessage(
            [{"type": "text", "text": result.text}, *images] if images else result.text,
            tool_call_id=call_id,
            name=self.name,
            status="success" if result.ok else "error",
            artifact=result.to_dict(),
        )


def _as_answer(given: object) -> Answer:
    """Whatever is not plainly a yes is a no, and other text goes to the model."""
    fields = given if isinstance(given, dict) else {"answer": given}
    choice, message = fields.get("answer"), str(fields.get("message", ""))
    if choice is True:
        return Answer(Choice.ONCE)
    if choice in tuple(Choice):
        return Answer(Choice(str(choice)), message)
    return Answer(Choice.DENY, choice if isinstance(choice, str) else message)
