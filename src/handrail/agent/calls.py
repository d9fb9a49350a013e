"""Runs the calls of one reply, and sees that each gets exactly one result."""

import asyncio
import time

from handrail.agent.budget import Run
from handrail.agent.endings import not_run
from handrail.agent.model import CallDelta, Reply, ToolCall, ToolMessage
from handrail.agent.offered import OfferedTools
from handrail.agent.shared import Tools
from handrail.agent.threads import Thread
from handrail.agent.updates import Stop, Stopped, UpdateKind
from handrail.core.events import Event, EventKind
from handrail.core.offload import outlast
from handrail.core.ports.shell import Ending
from handrail.core.result import Result, Status
from handrail.core.wording import clipped
from handrail.pipeline.drafts import Draft

HALTED = "A hook ended the turn: "


class Calls:
    def __init__(self, tools: Tools, run: Run, thread: Thread, offered: OfferedTools) -> None:
        self._tools = tools
        self._run = run
        self._thread = thread
        self._offered = offered
        self._fail_fast = run.budget.limits.fail_fast
        self._drafts: dict[str, Draft] = {}
        self._results: dict[str, Result] = {}
        self._tasks: list[asyncio.Task[None]] = []
        self._stopped: Stopped | None = None

    async def draft(self, delta: CallDelta | None) -> None:
        """Show a call whose arguments are still arriving. None forgets all such calls."""
        if delta is None:
            self._drafts.clear()
        elif self._run.watcher:
            if delta.id not in self._drafts:
                self._emit(EventKind.TITLE, delta, delta.name, draft=True)
                call_id, listener = self._shown_id(delta.id), self._run.pass_on
                self._drafts[delta.id] = self._tools.draft(delta.name, call_id=call_id, on_event=listener)
            await self._drafts[delta.id].feed(delta.arguments)

    async def run(self, reply: Reply) -> list[Result]:
        """They start together, and the pipeline keeps their order. Raises `Stopped` if the turn is to end."""
        calls = reply.calls
        self._tasks = [asyncio.create_task(self._answer(reply, place)) for place in range(len(calls))]
        try:
            await asyncio.wait(self._tasks)
        finally:
            self._cancel_from(0)
            for task in self._tasks:
                await outlast(task)
            for task in self._tasks:
                if not task.cancelled():
                    task.result()
            for call in calls:
                if call.id not in self._results:
                    why = self._stopped or "The turn was stopped first."
                    self._record(call, self._skip(call, Result(f"Not run. {why}", status=Status.CANCELLED)))
            self._thread.settle()
        if self._stopped:
            raise self._stopped
        return [self._results[call.id] for call in calls]

    async def _answer(self, reply: Reply, place: int) -> None:
        call = reply.calls[place]
        if self._fail_fast and place:
            await asyncio.wait(self._tasks[:place])
        try:
            self._run.budget.take_call()
        except Stopped as stopped:
            self._stop(stopped, place)
            return
        result = (
            await self._call(call) if reply.ending == "complete" else self._skip(call, not_run(reply.ending))
        )
        self._record(call, result)
        if halt := result.data.get("halt"):
            self._stop(Stopped(Stop.HALTED, f"{HALTED}{halt}"), place)
        elif self._fail_fast and (fault := _fault(result)):
            reason = f"Stopped at the first failure (--fail-fast), in {clipped(call.name, 80)}: {fault}"
            self._stop(Stopped(Stop.FAIL_FAST, reason), place)

    async def _call(self, call: ToolCall) -> Result:
        call_id = self._shown_id(call.id)
        announced: list[Result] = []

        def listen(event: Event) -> None:
            if event.kind is EventKind.RESULT:
                announced.append(Result(event.text, event.data["data"], event.data["status"]))
            self._run.pass_on(event)

        self._run.tell(UpdateKind.CALL, call_id=call_id, tool=call.name, arguments=call.arguments)
        try:
            return await self._tools.call(call.name, call.arguments or {}, call_id=call_id, on_event=listen)
        except asyncio.CancelledError:
            # A cancelled call raises, and only its last event holds the output so far.
            for result in announced:
                self._record(call, result)
            raise

    def _skip(self, call: ToolCall, result: Result) -> Result:
        self._emit(EventKind.RESULT, call, result.text, status=result.status.value, data={})
        return result

    def _emit(self, kind: EventKind, call: ToolCall | CallDelta, text: str, **data: object) -> None:
        """For what the pipeline never hears of."""
        agent = {"agent": self._run.label} if self._run.label else {}
        self._run.pass_on(Event(kind, self._shown_id(call.id), call.name, text, agent | data, time.time()))

    def _record(self, call: ToolCall, result: Result) -> None:
        self._results[call.id] = result
        loaded = self._offered.newcomers()
        self._thread.add(ToolMessage(call.id, call.name, result.status, result.text, result.images, loaded))

    def _stop(self, stopped: Stopped, place: int) -> None:
        self._stopped = self._stopped or stopped
        self._cancel_from(place + 1)

    def _cancel_from(self, place: int) -> None:
        for task in self._tasks[place:]:
            if not task.cancelling():
                task.cancel()

    def _shown_id(self, call_id: str) -> str:
        """Agents that run side by side may be given the same ids by their models."""
        return f"{self._thread.id}/{call_id}" if self._run.label else call_id


def _fault(result: Result) -> str:
    """Nothing for a clean result. A command that fails is an `ok` call, so its exit code counts too."""
    if not result.ok:
        return clipped(result.text, 300) or result.status
    if (code := result.data.get("exit_code")) and result.data.get("state") != Ending.KILLED:
        return f"The command exited with code {code}."
    return ""
