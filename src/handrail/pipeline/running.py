"""Carries out an approved plan: checkpoint, commit, run, post-hooks and diagnostics."""

import logging
from collections.abc import Awaitable
from contextlib import nullcontext
from functools import partial
from typing import TypeVar

from handrail.core.decision import Decision
from handrail.core.effects import Connect, Effect, Execute, External, Read, Undeclared
from handrail.core.errors import HandrailError
from handrail.core.offload import offload
from handrail.core.result import Result
from handrail.core.tool import Kind
from handrail.pipeline.call import Call
from handrail.pipeline.context import CallContext
from handrail.pipeline.hooks.runner import run_after
from handrail.pipeline.masking import RealValues, masked_result
from handrail.pipeline.protected_writes import announce_writes
from handrail.pipeline.schedule import Turn
from handrail.pipeline.shown import note_shown
from handrail.pipeline.steps import checkpointed, commit, scan_from_now, swept_afterwards

log = logging.getLogger(__name__)

T = TypeVar("T")


def changes_by_itself(call: Call) -> bool:
    """Whether running it may change the workspace behind the committer's back."""
    return call.plan.writes_directly or any(
        isinstance(effect, External | Undeclared)
        or (isinstance(effect, Execute) and not (effect.preview or call.confinement.read_only))
        for effect in call.plan.effects
    )


def only_reads(call: Call, decision: Decision) -> bool:
    """Whether it can overlap with reads. A command that is merely kept from writing may still fill /tmp."""
    effects = call.plan.effects
    if not effects:
        return call.tool.kind is not Kind.EXECUTE  # What is sent to a job has its order too.
    harmless = (Read, Connect, Execute) if decision.commands_only_read else (Read, Connect)
    return not changes_by_itself(call) and all(isinstance(effect, harmless) for effect in effects)


async def run_plan(call: Call, turn: Turn) -> Result:
    changes = call.plan.changes
    hooks = call.session.hooks.matching("post_tool", call.name, call.agent.depth)
    reviewer = call.agent.reviewer if changes and not (call.by_person or call.variant) else None
    if reviewer:
        await _reviewing(reviewer.before_change(changes))
    direct = changes_by_itself(call)
    # What a formatting hook does to an edited file belongs to the edit's step.
    is_step = direct or (hooks and changes)
    step = (
        checkpointed(call, list_changes=direct and not (call.attachment or call.tool.for_people))
        if is_step
        else nullcontext()
    )
    # What a person's undo puts back is their own.
    swept = call.writes and (changes or not call.by_person)
    async with step as checkpoint, swept_afterwards(call) if swept else nullcontext():
        if checkpoint and direct:
            if any(isinstance(effect, External) for effect in call.plan.effects):
                call.session.history.attend_servers()
            if not _is_listened(call):
                await scan_from_now(call, checkpoint)
        if call.protected:
            await offload(lambda: announce_writes(call))
        if changes:
            call.notes += await commit(call, changes)
        result = await run_keeping_real_values(call, turn)
        await note_shown(call, result)
        if hooks and (result.ok or call.runs_commands):
            if checkpoint and not (call.session.hooks.are_sandboxed(hooks) and _has_listener(call)):
                await scan_from_now(call, checkpoint)
            call.heed(
                await run_after(
                    hooks, call.hook_input("post_tool", result=masked_result(result, call.masker))
                )
            )
            if changes and not call.variant:
                call.agent.view.note_reformatted(call.writes)
    if reviewer:
        call.notes.append(await _reviewing(reviewer.after_change(changes)) or "")
    return result


def _has_listener(call: Call) -> bool:
    return call.session.runner.is_listened(call.confinement)


def _is_listened(call: Call) -> bool:
    """Whether all that it changes is changed by sandboxed processes, under a listener."""
    servers = call.session.settings.mcp

    def runs_outside(effect: Effect) -> bool:
        if isinstance(effect, External):
            return not (effect.server in servers and servers[effect.server].sandbox)
        return isinstance(effect, Undeclared)

    return not (call.plan.writes_directly or any(map(runs_outside, call.plan.effects))) and _has_listener(
        call
    )


async def run_keeping_real_values(call: Call, turn: Turn) -> Result:
    real_values = RealValues(call)
    try:
        return await _run(call, turn)
    finally:
        for put, note in real_values.to_put_back():
            await offload(partial(call.session.history.land, (put,), None))
            call.notes.append(note)


async def _run(call: Call, turn: Turn) -> Result:
    context = CallContext(call, turn)
    call.running = True
    try:
        return await call.plan.run(context)
    except HandrailError as error:
        return error.to_result()
    finally:
        context.close()


async def _reviewing(review: Awaitable[T]) -> T | None:
    try:
        return await review
    except Exception as error:
        log.warning("Diagnostics failed: %r", error)
        return None
