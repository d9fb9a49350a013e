"""The agent: ask the model, run its calls, give it the results, and go on until it is done."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence

from handrail.agent.asking import ask
from handrail.agent.budget import Budget, Run, current_run, limit_reached
from handrail.agent.calls import Calls
from handrail.agent.model import Model, Reply, Request, UserMessage
from handrail.agent.offered import OfferedTools
from handrail.agent.shared import Tools
from handrail.agent.threads import Thread
from handrail.agent.updates import Outcome, Stop, Stopped, Watcher
from handrail.agent.window import ContextWindow
from handrail.core.errors import HandrailError, Invalid
from handrail.core.result import Image
from handrail.core.wording import clipped, count


class AgentLoop:
    """One conversation. `Toolbox.loop` makes it, and each `run` answers one request of the user's."""

    def __init__(
        self,
        tools: Tools,
        model: Model,
        thread: Thread,
        system_prompt: Callable[[], Awaitable[str]],
        watcher: Watcher | None,
        independent: Collection[asyncio.Task[None]],
    ) -> None:
        self.thread = thread
        self.model = model
        self._tools = tools
        self._limits = tools.settings.agent
        self._system_prompt = system_prompt
        self._watcher = watcher
        self._independent = independent
        self._window = ContextWindow(lambda: self._limits.context_tokens or model.context_tokens)
        self._working: asyncio.Task[str] | None = None

    async def run(
        self, task: str | None = None, *, attached: str = "", images: Sequence[Image] = ()
    ) -> Outcome:
        """Without a task, go on from where the thread stopped. A limit or an error is an outcome too.

        `attached` is material for the model, such as a file. The classifier does not take it for a request.
        """
        message = UserMessage("\n\n".join(filter(None, (task, attached))), tuple(images), task or "")
        given = bool(message.text.strip() or images)
        if not given and not self.thread.unfinished:
            raise Invalid("There is nothing to go on with. Give a task.")
        self._tools.new_turn(task or self.thread.last_request)
        return await self.work(Run(Budget(self._limits), self._watcher), message if given else None)

    def cancel(self) -> None:
        """End the run under way, with its calls and sub-agents. Its outcome is `cancelled`."""
        if self._working and not self._working.cancelling():
            self._working.cancel()

    async def wait_for_threads(self) -> None:
        """Until those that `create_thread` started have ended. Closing the session would stop them."""
        while self._independent:
            await asyncio.wait(self._independent)

    async def work(self, run: Run, message: UserMessage | None) -> Outcome:
        """Not public. It is `run` on a given budget, and where a sub-agent starts."""
        if self._working:
            raise HandrailError("This agent is still at work. Wait for its outcome, or cancel it.")
        self._working = asyncio.create_task(self._within_time(run, message))
        try:
            return Outcome(Stop.DONE, await self._working, "", run.usage, self.thread.id)
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            stopped = Stopped(Stop.CANCELLED, "Interrupted.")
        except HandrailError as error:
            stopped = Stopped(Stop.ERROR, str(error))
        except Stopped as early:
            stopped = early
        finally:
            self._working = None
            self.thread.settle()
        return Outcome(stopped.stop, self.thread.last_words, str(stopped), run.usage, self.thread.id)

    async def _within_time(self, run: Run, message: UserMessage | None) -> str:
        current_run.set(run)
        if message:
            self.thread.add(message)
        try:
            async with asyncio.timeout(self._limits.max_seconds) as clock:
                return await self._take_turns(run)
        except TimeoutError:
            if not clock.expired():
                raise
            raise limit_reached(Stop.MAX_SECONDS, f"{self._limits.max_seconds:g} s") from None

    async def _take_turns(self, run: Run) -> str:
        system = await self._system_prompt()
        failures = 0
        while True:
            run.budget.take_turn()
            offered = OfferedTools(self._tools, self.thread)
            calls = Calls(self._tools, run, self.thread, offered)
            request = Request(system, self.thread.messages, offered.schemas)
            reply = await ask(self.model, request, self._window, run, calls.draft)
            self.thread.add(reply)
            if not reply.calls:
                return _conclusion(reply)
            results = await calls.run(reply)
            # The calls of one turn count once, since the model has had no chance to learn from them.
            failures = 0 if any(result.ok for result in results) else failures + 1
            if failures and failures >= self._limits.max_failures:
                raise Stopped(
                    Stop.MAX_FAILURES,
                    f"Stopped after {count(failures, 'failure')} in a row (--max-failures). "
                    f"The last: {clipped(results[-1].text, 300)}",
                )


def _conclusion(reply: Reply) -> str:
    if reply.ending == "length":
        raise Stopped(Stop.LENGTH, "The model's answer was cut off at its output limit. Ask it to go on.")
    if reply.ending == "refusal":
        raise Stopped(
            Stop.REFUSAL,
            "The model or its provider refused to answer. What it was last sent is left out from now on, "
            "so give the task again in other words.",
        )
    return reply.text
