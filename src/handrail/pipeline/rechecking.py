"""After a wait, the files or the rules may no longer be those that a call was planned and decided on."""

from dataclasses import replace

from handrail.core.decision import Decision, Verdict
from handrail.core.errors import Failed
from handrail.core.offload import offload
from handrail.core.plan import Plan
from handrail.pipeline.asking import Question, Ruling
from handrail.pipeline.call import Call
from handrail.pipeline.planning import follow_kept_shell, make_plan
from handrail.pipeline.schedule import Turn


async def plan_again(call: Call, turn: Turn, ruling: Ruling) -> Ruling:
    """No one was shown the prepared plan, so the call should act on the files as they are now."""
    await turn.wait()
    await follow_kept_shell(call)
    prepared, call.plan = call.plan, await make_plan(call)
    if call.plan.effects == prepared.effects:
        return ruling
    question = Question.about(call)
    decision = await question.decide()
    return await question.without_a_person(decision) or await question.ask(decision, turn)


async def recheck(call: Call, ruling: Ruling) -> Ruling:
    """A yes holds only for what was shown, and only while no rule has come to forbid it."""
    question = Question.about(call)
    now = await question.decide()
    if now.verdict is Verdict.DENY or (now.verdict is Verdict.ASK and not _was_asked(now, ruling)):
        return await question.without_a_person(now) or question.unanswered(now)
    if call.plan.changes:
        approved, call.plan = call.plan, await make_plan(call)
        # A plan that now fails says why itself, and has only read what the approved one did.
        fails = not call.plan.changes and set(call.plan.effects) <= set(approved.effects)
        if not fails and not await offload(lambda: _same_change(approved, call.plan)):
            raise Failed(
                "Nothing was changed: the files changed while the call waited. Read them, and try again."
            )
    # The mode may have become `plan` meanwhile.
    read_only = now.read_only or ruling.decision.read_only
    return replace(ruling, decision=ruling.decision._replace(read_only=read_only))


def _was_asked(now: Decision, ruling: Ruling) -> bool:
    asked = {finding.subject for finding in ruling.decision.findings if finding.verdict is Verdict.ASK}
    return all(finding.subject in asked for finding in now.deciding)


def _same_change(approved: Plan, current: Plan) -> bool:
    """An edit elsewhere in the file moves a change without making it another one."""
    if approved.effects != current.effects:
        return False
    return approved.changes == current.changes or changed_lines(approved) == changed_lines(current) != []


def changed_lines(plan: Plan) -> list[str]:
    lines = plan.diff().split("\n") if plan.diff else []
    return [line for line in lines if line.startswith(("+", "-"))]
