"""From a plan to a decision that is final, told to listeners and recorded."""

from handrail.core.decision import Decision, Verdict
from handrail.core.errors import Denied
from handrail.core.events import EventKind
from handrail.core.offload import offload
from handrail.pipeline.asking import Question, Ruling
from handrail.pipeline.call import Call
from handrail.pipeline.hooks.runner import run_after
from handrail.pipeline.rechecking import recheck
from handrail.pipeline.running import changes_by_itself, only_reads
from handrail.pipeline.schedule import Turn
from handrail.policy.decide import is_default_ask


async def decide(call: Call) -> Decision:
    call.decision = await Question.about(call).decide()
    call.emit(EventKind.TITLE, call.plan.title, tool_kind=call.tool.kind.value)
    # Any other ask may be about a file that the diff quotes, and a listener is not the one who is asked.
    if is_default_ask(call.decision) or call.decision.verdict is Verdict.ALLOW:
        await _emit_diff(call)
    return call.decision


async def _emit_diff(call: Call) -> None:
    if call.watched and call.plan.diff and not call.diff_emitted:
        call.diff_emitted = True
        call.emit(EventKind.DIFF, await offload(call.plan.diff))


async def confirm(call: Call, turn: Turn, ruling: Ruling, *, stale: bool) -> None:
    """Take the workspace, and decide again if other calls or people may have acted since the plan."""
    call.confinement = ruling.confinement
    if not ruling.refusal:
        if turn.undecided and only_reads(call, ruling.decision):
            turn.share()
        elif turn.undecided or changes_by_itself(call) or call.plan.changes:
            stale |= await turn.exclude_others()
        if stale:
            ruling = await recheck(call, ruling)
            call.confinement = ruling.confinement
            if call.resumed and not ruling.refusal:
                await offload(call.resumed.ensure_as_shown)
    await announce(call, ruling)


async def announce(call: Call, ruling: Ruling) -> None:
    """Record the final decision before anything runs. A no ends the call here."""
    decision = call.decision = ruling.decision
    if not ruling.refusal:
        await _emit_diff(call)
    call.session.audit.record_decision(call.caller, call.name, call.arguments, decision)
    call.audited = True
    if call.watched:
        call.emit(EventKind.DECISION, " ".join(decision.reasons), verdict=decision.verdict.value)
    if hooks := call.session.hooks.matching("post_decision", call.name, call.agent.depth):
        call.heed(await run_after(hooks, call.hook_input("post_decision", decision=decision)))
    if ruling.refusal:
        raise Denied(ruling.refusal)
