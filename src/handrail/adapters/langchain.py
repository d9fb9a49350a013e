"""Tools for LangChain and LangGraph. A call that needs approval pauses the graph with `interrupt()`."""

import asyncio
import threading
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
from handrail.core.approval import Answer, ApprovalRequest, Choice
from handrail.core.errors import HandrailError
from handrail.core.result import Result
from handrail.pipeline.pipeline import Prepared
from handrail.toolbox import Toolbox


def handrail_tools(box: Toolbox | BlockingToolbox, *, interrupts: bool = True) -> list[BaseTool]:
    """All the tools, since a graph binds them once. For `invoke` and not `ainvoke`, give a blocking toolbox.

    Resume with `Command(resume=ANSWER)`: True, False, an answer such as "always", or a dict of `answer`,
    `message` and `call_id`. Without `interrupts`, and outside a graph, the toolbox's approver is asked.
    """
    calls = _Calls(box, interrupts)
    return [
        _HandrailTool(
            name=each["name"], description=each["description"], args_schema=each["input_schema"], calls=calls
        )
        for each in box.schemas("anthropic", everything=True)
    ]


@dataclass
class _Task:
    """One run of a node, over all its repeats. LangGraph's nth answer is for the nth question."""

    questions: list[ApprovalRequest | None] = field(default_factory=list)
    answers: list[object] = field(default_factory=list)


class _Calls:
    """A resumed node runs again from its start, so each call is kept, and its effect happens once."""

    def __init__(self, box: Toolbox | BlockingToolbox, interrupts: bool) -> None:
        self.blocking = box if isinstance(box, BlockingToolbox) else None
        self.box = box.toolbox if isinstance(box, BlockingToolbox) else box
        self._interrupts = interrupts
        self._kept = KeptCalls(self.box)
        self._attempts: dict[Hashable, Any] = {}
        self._tasks: dict[str, _Task] = {}
        self._lock = threading.Lock()

    def task_of(self, config: RunnableConfig) -> str:
        return str(config.get("configurable", {}).get("checkpoint_ns", "")) if self._interrupts else ""

    async def attempt(self, task: str, tool: str, arguments: dict[str, Any], call_id: str | None) -> Prepared:
        if not task:
            return await self.box.prepare(tool, arguments, call_id=call_id)
        key = (task, call_key(call_id, tool, arguments))
        prepared = self._kept.get(key)
        if not prepared:
            # A pause elsewhere in the node abandons this coroutine, and the repeat must find the same call.
            if key not in self._attempts:
                self._attempts[key] = asyncio.ensure_future(
                    self.box.attempt(tool, arguments, call_id=call_id)
                )
            prepared = await asyncio.shield(self._attempts[key])
            self._kept.keep(key, prepared)
            self._attempts.pop(key, None)
        return prepared

    def answer(self, task_name: str, prepared: Prepared) -> Answer | None:
        """Pauses the graph until there is one. Calls of one node may come here in any order."""
        request = prepared.request
        if not task_name or not request or prepared.result:
            return None
        with self._lock:
            task = self._task(task_name)
            named = [each for each in task.answers if isinstance(each, dict) and "call_id" in each]
            if mine := [each for each in named if each["call_id"] == request.call_id]:
                return _as_answer(mine[-1])
            for question, given in zip(task.questions, task.answers, strict=False):
                if question is request and given not in named:
                    return _as_answer(given)
            if not any(question is request for question in task.questions[len(task.answers) :]):
                task.questions.append(request)
            oldest = task.questions[len(task.answers)] or request
        interrupt(request_to_dict(oldest))
        return Answer(Choice.DENY)

    def _task(self, name: str) -> _Task:
        task = self._tasks.setdefault(name, _Task())
        if len(self._tasks) > MOST_KEPT:
            del self._tasks[next(iter(self._tasks))]
        answers = []
        with suppress(GraphInterrupt):
            while True:
                answers.append(interrupt(None))
        task.answers = max(task.answers, answers, key=len)
        # An answer from before a restart was for a question that is no longer known.
        task.questions += [None] * (len(task.answers) - len(task.questions))
        return task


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
        task = calls.task_of(config)
        prepared = calls.blocking.run(calls.attempt(task, self.name, arguments, call_id))
        return self._message(calls.blocking.execute(prepared, calls.answer(task, prepared)), call_id)

    async def _arun(
        self, arguments: dict[str, Any], call_id: str | None, config: RunnableConfig
    ) -> ToolMessage | str:
        calls: _Calls = self.calls
        if calls.blocking:
            return await asyncio.to_thread(self._run, arguments, call_id, config)
        task = calls.task_of(config)
        prepared = await calls.attempt(task, self.name, arguments, call_id)
        return self._message(await calls.box.execute(prepared, calls.answer(task, prepared)), call_id)

    def _message(self, result: Result, call_id: str | None) -> ToolMessage | str:
        if call_id is None:
            return result.text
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
    choice, message = (
        (given.get("answer"), given.get("message", "")) if isinstance(given, dict) else (given, "")
    )
    if choice is True:
        return Answer(Choice.ONCE)
    if choice in tuple(Choice):
        return Answer(Choice(str(choice)), str(message))
    return Answer(Choice.DENY, choice if isinstance(choice, str) else str(message))
