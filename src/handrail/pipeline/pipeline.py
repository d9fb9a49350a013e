"""look up → validate → pre-hooks → plan → decide → ask → recheck → run → bound the output."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager

from handrail.core.cutting import cutting_by
from handrail.core.decision import Decision, Finding, Layer, Verdict
from handrail.core.errors import Denied, Failed, HandrailError
from handrail.core.events import EventKind
from handrail.core.offload import offload
from handrail.core.result import Result, Status
from handrail.core.tool import Kind, Tool
from handrail.core.wording import listed
from handrail.pipeline.asking import Question, Ruling
from handrail.pipeline.beside import may_run_beside_others, run_beside_others
from handrail.pipeline.bounding import bounded
from handrail.pipeline.call import Call
from handrail.pipeline.deciding import announce, confirm, decide
from handrail.pipeline.hooks.runner import run_after
from handrail.pipeline.hosts import HostGate
from handrail.pipeline.masking import masked_result
from handrail.pipeline.planning import (
    accept_arguments,
    apply_pre_hooks,
    apply_pre_hooks_unchanged,
    failure_from,
    kept_shell,
    make_plan,
    take_our_name,
)
from handrail.pipeline.running import changes_by_itself, run_plan
from handrail.pipeline.schedule import Access, Turn
from handrail.pipeline.spans import end_span, in_span
from handrail.policy.availability import withholding

log = logging.getLogger(__name__)

_ACCESS = {
    Kind.READ: Access.SHARED,
    Kind.SEARCH: Access.SHARED,
    Kind.FETCH: Access.NONE,
    Kind.SESSION: Access.NONE,
    Kind.AGENT: Access.NONE,
    Kind.EXECUTE: Access.UNDECIDED,
    Kind.OTHER: Access.UNDECIDED,
}


class Pipeline:
    """Every call that enters gets exactly one result, and both are audited."""

    def __init__(self, hosts: HostGate, await_tool: Callable[[str, bool], Awaitable[None]]) -> None:
        """`await_tool` waits for the server of a tool, and is told whether it may start that."""
        self._await_tool = await_tool
        self._hosts = hosts
        self._under_way: dict[Call, asyncio.Task[object]] = {}
        self._idle = asyncio.Event()

    async def call(self, call: Call) -> Result:
        return self.conclude(call, await self.attempt(call, lambda: self.take_steps(call)))

    async def take_steps(
        self,
        call: Call,
        pauses: Callable[[Ruling | None], bool] = lambda ruling: False,
        answered: Callable[[Decision], Awaitable[Ruling]] | None = None,
    ) -> Result | None:
        """The way of every call, whoever makes it. The tenth step is `conclude`, however these end."""
        call.tool = await self._look_up(call)  # 1
        with turn_for(call) as turn:
            await accept_arguments(call)  # 2
            await turn.wait()  # 3
            await apply_pre_hooks(call)  # 4
            call.plan = await make_plan(call)  # 5
            decision = await decide(call)  # 6
            question = Question.about(call)
            unasked = await (answered or question.without_a_person)(decision)
            if pauses(unasked):
                return None
            ruling = unasked or await question.ask(decision, turn)  # 7
            await confirm(call, turn, ruling, stale=not unasked)  # 8
            return await self.run(call, turn)  # 9

    async def check(self, call: Call) -> Decision:
        """The policy's decision. It runs nothing, hooks included, and asks no one."""
        try:
            call.tool = await self._look_up(call, may_start=False)
            await accept_arguments(call)
            call.plan = await make_plan(call, only_to_judge=True)
            return await Question.about(call).decide()
        except Exception as error:
            reason = _result_of(call, error).text
            return Decision(Verdict.DENY, (Finding(Verdict.DENY, Layer.CEILING, str(call.name), reason),))

    async def admit(self, call: Call, may_ask: Callable[[Decision], bool]) -> Result | None:
        """For a call that another agent carries out itself, and that comes with its tool and its arguments.

        A result is a no. An ask is left standing if `may_ask` says that the agent can put it to the user.
        """

        async def steps() -> None:
            if denial := withholding(call.agent.policy.current, call.tool, is_set_up=True):
                call.decision = denial
                raise Denied(denial.reasons[0])
            await apply_pre_hooks_unchanged(call)
            call.plan = await make_plan(call)
            decision, question = await decide(call), Question.about(call)
            ruling = await question.without_a_person(decision)
            await announce(
                call, ruling or (Ruling(decision) if may_ask(decision) else question.unanswered(decision))
            )

        result = await self.attempt(call, steps)
        return result and self.conclude(call, result)

    async def heed_post_hooks(self, call: Call, outcome: Result) -> None:
        """For an admitted call, once its agent has told how it went. `conclude` then ends it."""
        hooks = call.session.hooks.matching("post_tool", call.name, call.agent.depth)
        if hooks and (outcome.ok or call.runs_commands):
            with _keeping_secrets_whole(call):
                call.heed(await run_after(hooks, call.hook_input("post_tool", result=outcome)))

    def cancel(self, chosen: Callable[[Call], bool]) -> int:
        calls = [call for call in self._under_way if chosen(call) and not call.cancelled.is_set()]
        for call in calls:
            call.cancelled.set()
            # Not at once: a listener may ask from within the call's own task.
            asyncio.get_running_loop().call_soon(self._interrupt, call)
        return len(calls)

    async def close(self) -> None:
        self._hosts.withdraw()
        self.cancel(lambda call: True)
        while any(task is not asyncio.current_task() for task in self._under_way.values()):
            self._idle.clear()
            await self._idle.wait()

    async def _look_up(self, call: Call, *, may_start: bool = True) -> Tool:
        await self._await_tool(call.name, may_start)
        take_our_name(call)
        tool = call.agent.catalog.find(call.name)
        if denial := call.agent.catalog.denial_of(tool, call.by_person):
            call.decision = denial
            raise Denied(denial.reasons[0])
        return call.variant or tool

    async def run(self, call: Call, turn: Turn) -> Result:
        if may_run_beside_others(call):
            with self._hosts.beside_others():
                return await run_beside_others(call, turn)
        commands = call.runs_commands and changes_by_itself(call)
        with self._hosts.serving(call) if commands else self._hosts.opened_by(call):
            result = await run_plan(call, turn)
        if call.resumed and call.writes:
            await offload(call.resumed.note_changes)
        return result

    async def attempt(self, call: Call, steps: Callable[[], Awaitable[Result | None]]) -> Result | None:
        """Every way in which the steps can end becomes a result, but the cancelling of the caller's task."""
        task = asyncio.current_task()
        assert task
        self._under_way[call] = task
        cancellations = task.cancelling()
        try:
            with _keeping_secrets_whole(call):
                result = await in_span(call, steps)
        except asyncio.CancelledError:
            call.cancelled.set()
            result = cancelled(call)
        except (Exception, SystemExit) as error:
            result = _result_of(call, error)
        finally:
            del self._under_way[call]
            self._idle.set()
        if call.interrupted:
            task.uncancel()
        if call.cancelled.is_set() and task.cancelling() > cancellations:
            self.conclude(call, result or cancelled(call))
            raise asyncio.CancelledError
        return result

    def _interrupt(self, call: Call) -> None:
        if task := self._under_way.get(call):
            call.interrupted = True
            task.cancel()

    def conclude(self, call: Call, result: Result | None) -> Result:
        assert result
        session = call.session
        # No one may ever read a cancelled call's result.
        keeps_notices = call.agent.depth or call.cancelled.is_set() or result.status is Status.CANCELLED
        # Nor is there any text in what `read_bytes` and `write_bytes` give.
        keeps_notices = keeps_notices or bool(call.variant and call.variant.kind is not Kind.EXECUTE)
        notices = [] if keeps_notices else [session.notices.popleft() for _ in range(len(session.notices))]
        result = masked_result(result.extended(*call.notes, *notices, **call.data), call.masker)
        try:
            if not call.audited:
                session.audit.record_decision(call.caller, str(call.name), call.arguments, call.decision)
            session.audit.record_outcome(call.caller, result, time.monotonic() - call.started)
        except HandrailError as error:
            result = result if str(error) in result.text else result.extended(str(error))
        end_span(call, result)
        most = session.settings.limits.result_characters
        result = bounded(result, most, session.outputs, call.most_characters)
        call.emit(EventKind.RESULT, result.text, status=result.status.value, data=result.data)
        return result


def _keeping_secrets_whole(call: Call) -> AbstractContextManager[None]:
    secrets = call.session.secrets  # Its masker is replaced whenever a hidden file changes.
    return cutting_by(lambda text, position: secrets.masker.whole_length(text, position))


def turn_for(call: Call) -> Turn:
    # Even a `cd`, which only reads, must be over before the next command of its shell is planned.
    access = Access.EXCLUSIVE if kept_shell(call) else _ACCESS.get(call.tool.kind, Access.EXCLUSIVE)
    return Turn(call.session.scheduler, access)


def cancelled(call: Call) -> Result:
    said = "The call was stopped by the user."
    if (call.committed or call.running) and call.writes:
        paths = listed([target.shown for target in call.writes], 20)
        said += f" It {'had already' if call.committed else 'may already have'} changed {paths}."
    said += " Its output so far:" if call.output else ""
    return Result(f"{said}\n{call.output}".strip(), status=Status.CANCELLED)


def _result_of(call: Call, error: BaseException) -> Result:
    if isinstance(error, HandrailError):
        return error.to_result()
    if isinstance(error, OSError):
        return failure_from(error).to_result()
    log.error("The call to %s failed", call.name, exc_info=error)
    return Failed(f"`{call.name}` failed: {type(error).__name__}: {error}").to_result()
