"""The one function that says yes, no or ask. The strictest verdict on any part of a call wins."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from handrail.core.decision import Decision, Finding, Layer, Mode, Verdict
from handrail.core.effects import (
    Connect,
    ConnectInside,
    Effect,
    Escalate,
    Execute,
    External,
    GitOverSsh,
    JobInput,
    Read,
    Restore,
    Sign,
    Spawn,
    Undeclared,
    Write,
)
from handrail.core.paths import is_within
from handrail.policy.effects import outward
from handrail.policy.effects.case import Case, Query, narrowly
from handrail.policy.effects.commands import judge_execute, judge_job_input
from handrail.policy.effects.files import judge_read, judge_write
from handrail.policy.effects.reversals import judge_restore, without_whole_repositories
from handrail.policy.facts import Facts, Lookups, Need
from handrail.policy.limits import allowance, is_plain, limit_on, zone_of
from handrail.policy.policy import Policy

__all__ = ["Query"]


class Judgement(NamedTuple):
    decision: Decision
    needs: Mapping[Need, object]
    """The facts that were missing, each with what was assumed for it. The answers may lead to more."""


def decide(policy: Policy, query: Query, facts: Facts) -> Judgement:
    """Judge a call by these three values alone. It never raises: an error denies, as a missing fact does."""
    case = judged(policy, query, lookups := Lookups(facts, policy.places.workspace))
    if lookups.missed:
        case.give_up(f"a fact is missing: {' of '.join(filter(None, next(iter(lookups.missed))))}.")
    return Judgement(concluded(case), lookups.missed)


def is_default_ask(decision: Decision) -> bool:
    """Whether only the mode asks: no rule, hook or built-in ask has a say."""
    return decision.verdict is Verdict.ASK and all(f.layer is Layer.MODE for f in decision.deciding)


def classifier_may_answer(policy: Policy, query: Query, decision: Decision) -> bool:
    escalates = any(isinstance(effect, Escalate) for effect in query.effects)
    return policy.mode is Mode.AUTO and not escalates and is_default_ask(decision)


def may_read(policy: Policy, facts: Lookups, path: str, is_folder: bool = False) -> bool:
    """Whether a resolved path can be read without asking."""
    if is_hidden(policy, facts, path, is_folder):
        return False
    return (
        is_within(path, policy.places.workspace)
        or zone_of(policy.places, path) != "outside"
        or allowance(policy, path, False, is_folder) is not None
        or (is_within(path, "/tmp") and facts.resolve(path).real != path)
    )


def is_hidden(policy: Policy, facts: Lookups, path: str, is_folder: bool = False) -> bool:
    """Whether a path stays withheld even from a search that was approved for a folder above it."""
    return not is_plain(policy, path) and limit_on(policy, facts, path, False, is_folder) is not None


def judged(policy: Policy, query: Query, facts: Lookups) -> Case:
    """The findings on every part of a call."""
    case = Case(policy, query, facts)
    try:
        _judge_tool(case)
        _judge_effects(case, _to_judge(case))
    except Exception as error:
        case.give_up(f"{type(error).__name__}: {error}")
    if not case.findings:
        case.allow(f"call {query.tool}", f"This call of {query.tool} does nothing that needs approval.")
    return case


def _judge_tool(case: Case) -> None:
    query = case.query
    case.tool_rule = case.policy.allow.for_tool(query.tool, query.arguments)
    if query.hook:
        case.add(query.hook)
    for rules in case.policy.limiting:
        if rule := rules.for_tool(query.tool, query.arguments):
            case.cite(rule, f"call {query.tool}", None if query.effects else narrowly("tool", query.tool))


def _to_judge(case: Case) -> Sequence[Effect]:
    effects = case.query.effects
    kinds = set(map(type, effects))
    if Restore in kinds:
        effects = without_whole_repositories(case.policy.places.workspace, effects)
    # Input to a job comes last, when it is known which sandbox the commands belong in.
    return sorted(effects, key=lambda effect: type(effect) is JobInput) if JobInput in kinds else effects


def _judge_effects(case: Case, effects: Sequence[Effect]) -> None:
    removed_repositories = tuple(
        f"{effect.target.path}/"
        for effect in effects
        if type(effect) is Write and effect.action == "delete" and effect.target.path.endswith("/.git")
    )
    for effect in effects:
        match effect:
            case Execute():
                judge_execute(case, effect, any(type(e) is Escalate and e.unsandboxed for e in effects))
            case Read():
                judge_read(case, effect)
            case Write():
                judge_write(case, effect, removed_repositories)
            case Restore():
                judge_restore(case, effect)
            case JobInput():
                judge_job_input(case, effect)
            case _:
                _judge_outward(case, effect)


def _judge_outward(case: Case, effect: Effect) -> None:
    match effect:
        case ConnectInside():
            outward.judge_connect_inside(case, effect)
        case Connect():
            outward.judge_connect(case, effect)
        case Sign() | GitOverSsh():
            outward.judge_key_use(case, effect)
        case External():
            outward.judge_external(case, effect)
        case Spawn():
            outward.judge_spawn(case, effect)
        case Escalate():
            outward.judge_escalate(case, effect)
        case Undeclared():
            outward.judge_undeclared(case, effect)
        case _:
            raise TypeError(f"{effect!r} is not an effect")


def concluded(case: Case) -> Decision:
    findings = case.findings
    if case.query.by_person or not case.policy.prompts:
        findings = [_without_a_prompt(case, f) if f.verdict is Verdict.ASK else f for f in findings]
    verdicts = {finding.verdict for finding in findings}
    if Verdict.DENY in verdicts:
        return Decision(Verdict.DENY, tuple(findings))
    asks = Verdict.ASK in verdicts
    return Decision(
        Verdict.ASK if asks else Verdict.ALLOW,
        tuple(findings),
        read_only=case.runs_commands and not case.needs_writable_sandbox,
        opens=case.opens.gathered() if asks else None,
        granted=case.granted.gathered(),
        commands_only_read=case.commands_only_read,
    )


def _without_a_prompt(case: Case, ask: Finding) -> Finding:
    if case.query.by_person:
        reason = f"A person makes this call, so no one is asked: {ask.subject}."
        return Finding(Verdict.ALLOW, Layer.APPROVER, ask.subject, reason)
    who = "The dont_ask mode" if case.policy.mode is Mode.DONT_ASK else "This agent's profile"
    return ask._replace(verdict=Verdict.DENY, reason=f"{ask.reason} {who} never asks, so it is denied.")
