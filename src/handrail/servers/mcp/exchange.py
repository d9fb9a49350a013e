"""One tool call as an MCP client sees it: progress, questions, and in the end a result."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from handrail.core.approval import Answer, ApprovalRequest, Approver
from handrail.core.events import Event, EventKind
from handrail.core.result import Result
from handrail.toolbox import Toolbox

PROGRESS_INTERVAL = 0.1
LONGEST_PROGRESS = 2000
_SHOWN_AS_PROGRESS = (EventKind.TITLE, EventKind.OUTPUT, EventKind.PROGRESS)


@dataclass(frozen=True)
class OpenQuestion:
    request: ApprovalRequest
    answer: asyncio.Future[Answer]


class Exchange:
    """The call runs in a task of its own, so that it can outlast one request, and clean up when cancelled."""

    def __init__(
        self, box: Toolbox, name: str, arguments: dict[str, Any] | None, with_progress: bool
    ) -> None:
        self.name = name
        self.arguments = arguments
        self._box = box
        self._id = f"mcp-{secrets.token_hex(4)}"
        self._listener = self._note if with_progress else None
        self._news = asyncio.Event()
        self._progress = ""
        self._questions: list[OpenQuestion] = []
        self._task: asyncio.Task[Result]

    def start(self, approver: Approver | None) -> None:
        """For a client that answers within the request, or not at all."""
        call = self._box.call(
            self.name, self.arguments, call_id=self._id, on_event=self._listener, approver=approver
        )
        self._begin(call)

    def start_in_rounds(self) -> None:
        """For a client that answers by sending the request again. `next` hands out the questions."""

        async def rounds() -> Result:
            prepared = await self._box.attempt(
                self.name, self.arguments, call_id=self._id, on_event=self._listener, approver=self._ask
            )
            try:
                # Asked outside the pipeline, a question that the client drops holds up no other call.
                answer = await self._ask(prepared.request) if prepared.request else None
                return await self._box.execute(prepared, answer)
            finally:
                if not prepared.result:
                    self._box.discard(prepared)

        self._begin(rounds())

    async def next(self, report: Callable[[str], Awaitable[None]]) -> Result | OpenQuestion:
        try:
            while not self._task.done():
                if self._questions:
                    return self._questions.pop(0)
                if progress := self._progress:
                    self._progress = ""
                    await report(progress)
                    await asyncio.wait([self._task], timeout=PROGRESS_INTERVAL)
                else:
                    await self._news.wait()
                    self._news.clear()
        except BaseException:
            self.cancel()
            raise
        return self._task.result()

    def cancel(self) -> None:
        if not self._box.cancel(self._id):
            self._task.cancel()

    def _begin(self, call: Awaitable[Result]) -> None:
        self._task = asyncio.ensure_future(call)
        self._task.add_done_callback(lambda task: self._news.set())

    async def _ask(self, request: ApprovalRequest) -> Answer:
        question = OpenQuestion(request, asyncio.get_running_loop().create_future())
        self._questions.append(question)
        self._news.set()
        return await question.answer

    def _note(self, event: Event) -> None:
        if event.kind in _SHOWN_AS_PROGRESS:
            text = event.text if event.kind is EventKind.OUTPUT else f"{event.text}\n"
            self._progress = (self._progress + text)[-LONGEST_PROGRESS:]
            self._news.set()
