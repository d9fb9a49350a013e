"""The rules that an approver's `session`, `always` and `never` leave behind."""

from dataclasses import replace

from handrail.core.decision import Verdict
from handrail.core.effects import Execute
from handrail.core.paths import is_within
from handrail.policy.decide import Query, concluded, judged
from handrail.policy.effects.case import MOST_RULES, narrowly
from handrail.policy.facts import Lookups
from handrail.policy.patterns.paths import exact_path_pattern
from handrail.policy.policy import Policy
from handrail.policy.rules import ANSWERED, Rule


def grants_for(policy: Policy, query: Query, facts: Lookups) -> tuple[Rule, ...]:
    """Narrow allow rules that are proven to let this call run unasked, or none if there are no such rules."""
    # The input may be the program, and no rule can name it.
    if any(isinstance(effect, Execute) and effect.has_input for effect in query.effects):
        return ()
    rules = _narrow_rules(policy, query, facts)
    if any(_is_sweeping(policy, rule) for rule in rules):
        return ()
    return _proven(policy, query, facts, rules, Verdict.ALLOW)


def refusals_for(policy: Policy, query: Query, facts: Lookups) -> tuple[Rule, ...]:
    """Narrow deny rules that are proven to refuse this call."""
    rules = _narrow_rules(policy, query, facts)
    if not rules or any(_is_sweeping(policy, rule) for rule in rules):
        rules = [narrowly("script", e.command.strip()) for e in query.effects if isinstance(e, Execute)]
    return _proven(policy, query, facts, rules, Verdict.DENY)


def _narrow_rules(policy: Policy, query: Query, facts: Lookups) -> list[Rule]:
    case = judged(policy, query, facts)
    if concluded(case).verdict is not Verdict.ASK:
        return []
    rules = list(case.narrow_rules)
    if any(rule.kind == "script" for rule in rules):
        # It covers every command of its line.
        rules = [rule for rule in rules if rule.kind != "bash"]
    return rules if len(rules) <= MOST_RULES else []


def _is_sweeping(policy: Policy, rule: Rule) -> bool:
    """Whether a rule on one path would cover all of the workspace or of the home folder."""
    wholes = (policy.places.workspace, policy.places.home)
    return rule.kind in ("read", "write") and (
        rule.pattern == "." or any(is_within(exact_path_pattern(whole), rule.pattern) for whole in wholes)
    )


def _proven(
    policy: Policy, query: Query, facts: Lookups, rules: list[Rule], verdict: Verdict
) -> tuple[Rule, ...]:
    remembered = tuple(replace(rule, verdict=verdict, source=ANSWERED) for rule in rules)
    holds = rules and concluded(judged(policy.with_rules(remembered, facts), query, facts)).verdict is verdict
    return remembered if holds else ()
