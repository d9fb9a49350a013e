"""Reads and writes: those of file tools, and what commands share with them."""

from handrail.core.decision import Layer, Mode, Verdict
from handrail.core.effects import Read, Write
from handrail.core.paths import Target, is_within, shown_from
from handrail.policy.effects.case import Case, narrowly
from handrail.policy.limits import (
    PROTECTED,
    Limit,
    Zone,
    allowance,
    is_named,
    is_plain,
    limit_by_name,
    limit_on,
    rule_on,
    zone_of,
)
from handrail.policy.patterns.paths import exact_path_pattern
from handrail.policy.rules import Rule
from handrail.policy.ruleset import PathRule
from handrail.policy.secret_files import DEPENDENCY_FOLDERS

GIT_REMOVAL = Limit(Verdict.ASK, Layer.BUILT_IN, "it holds a repository's whole history")
EDITING_MODES = (Mode.ACCEPT_EDITS, Mode.AUTO, Mode.BYPASS)


def judge_read(case: Case, effect: Read) -> None:
    target, subject = effect.target, str(effect)
    if limit := find_limit(case, target, writes=False):
        report_limit(case, limit, subject, target, writes=False)
    elif zone(case, target) != "outside":
        case.allow(subject, f"No rule stands against this, and reading is free: {subject}.")
    elif allowed := find_allowance(case, target, writes=False):
        case.cite(allowed.rule, subject)
    else:
        _ask_outside(case, subject, target, writes=False)


def judge_write(case: Case, effect: Write, removed_repositories: tuple[str, ...]) -> None:
    """`removed_repositories` are the `.git` entries that the call deletes, each with a final slash."""
    target, subject = effect.target, str(effect)
    if effect.action == "delete" and is_within(case.policy.places.home, target.path):
        case.floor(subject, "that would remove the home folder")
        return
    if case.ceiling and not case.query.by_person:
        case.cap(subject, case.ceiling)
    limit = find_limit(case, target, writes=True)
    is_vouched = case.query.protected.get(target.path)
    is_denied = limit and limit.verdict is Verdict.DENY
    if not is_denied and (is_vouched is not None or case.facts.feeds_git(target.path)):
        limit = PROTECTED
    if limit is PROTECTED and is_vouched:
        limit = rule_on(case.policy, target.path, True, False)
    elif effect.action == "delete" and f"{target.path}/".startswith(removed_repositories):
        limit = limit_on_removing_git(case, target, limit)
    if limit:
        report_limit(case, limit, subject, target, writes=True)
    elif allowed := find_allowance(case, target, writes=True):
        case.cite(allowed.rule, subject)
    elif zone(case, target) in ("workspace", "private"):
        _judge_edit(case, subject, target)
    else:
        _ask_outside(case, subject, target, writes=True)


def find_limit(case: Case, target: Target, writes: bool) -> Limit | None:
    """The strictest limit on where the path leads, or on how it was spelled."""
    policy, strictest = case.policy, None
    for path in (target.path,) if target.named == target.path else (target.path, target.named):
        if not is_plain(policy, path):
            limit = limit_on(policy, case.facts, path, writes, _is_folder(case, target))
            if limit and (strictest is None or limit.verdict.strictness > strictest.verdict.strictness):
                strictest = limit
    return strictest


def limit_on_stored(case: Case, target: Target) -> Limit | None:
    """On the versions that git has. Of a file that is gone, only the name is left to go by."""
    if (limit := find_limit(case, target, writes=False)) or case.facts.exists(target):
        return limit
    is_dependency = not set(DEPENDENCY_FOLDERS).isdisjoint(target.shown.split("/"))
    return None if is_dependency else limit_by_name(case.policy, target.path, writes=False)


def limit_on_removing_git(case: Case, target: Target, limit: Limit | None) -> Limit | None:
    """A `.git` that goes as a whole takes its protected files along: nothing is left there to run."""
    if limit is PROTECTED:
        limit = rule_on(case.policy, target.path, True, _is_folder(case, target))
    if limit or not target.path.endswith("/.git"):
        return limit
    named = is_named(case.policy, target.path, True, lambda placed: ".git" in placed.rule.pattern.split("/"))
    return None if named else GIT_REMOVAL


def report_limit(case: Case, limit: Limit, subject: str, target: Target, writes: bool) -> None:
    if limit.layer is Layer.FLOOR:
        case.floor(subject, limit.why)
    elif limit is PROTECTED:
        reason = f"It needs a person's approval to {subject}: {limit.why}."
        if sum(not is_vouched for is_vouched in case.query.protected.values()) > 2:
            reason = f"It needs a person's approval to change each of these files: {limit.why}."
        case.ask(Layer.BUILT_IN, subject, reason, None)
    elif limit.rule:
        case.cite(limit.rule, subject, rule_for(case, target, writes))
    else:
        reason = f"A built-in rule asks first, because {limit.why}: {subject}."
        if is_plain(case.policy, target.path):
            target = target._replace(path=target.named, real=target.named)
        case.ask(Layer.BUILT_IN, subject, reason, rule_for(case, target, writes))


def find_allowance(case: Case, target: Target, writes: bool) -> PathRule | None:
    allowed = allowance(case.policy, target.path, writes, is_folder=False)
    if allowed is None and (as_folder := allowance(case.policy, target.path, writes, is_folder=True)):
        return None if _is_folder(case, target) is False else as_folder
    return allowed


def zone(case: Case, target: Target) -> Zone:
    return zone_of(case.policy.places, target.real)


def rule_for(case: Case, target: Target, writes: bool) -> Rule | None:
    """The narrowest rule on this path. There is none in the private /tmp: a rule would mean the host's."""
    if target.real != target.path:
        return None
    shown = shown_from(case.policy.places.workspace, target.path)
    pattern = exact_path_pattern(shown if shown.startswith("/") or shown == "." else f"./{shown}")
    kind = "write" if writes else "read"
    # A rule for a folder above it will do, unless a built-in ask wants the name spelled out.
    if is_plain(case.policy, target.path):
        for earlier in case.narrow_rules:
            if earlier.kind == kind and is_within(pattern, earlier.pattern):
                return earlier
    return narrowly(kind, pattern)


def _judge_edit(case: Case, subject: str, target: Target) -> None:
    policy = case.policy
    if policy.settings.allow_changes:
        case.allow(subject, f"The setting allow_changes allows this: {subject}.")
    elif policy.mode in EDITING_MODES:
        case.allow(subject, f"The {policy.mode} mode allows this: {subject}.")
    elif not case.is_vouched_for(subject):
        reason = f"The {policy.mode} mode needs approval to {subject}."
        case.ask(Layer.MODE, subject, reason, rule_for(case, target, True), "use the mode accept_edits")


def _ask_outside(case: Case, subject: str, target: Target, writes: bool) -> None:
    # Not a default ask: neither `bypass` nor the classifier opens a path.
    if not case.is_vouched_for(subject, by_tool_rule=False):
        reason = f"It needs approval to {subject}, which is outside the workspace."
        case.ask(Layer.BUILT_IN, subject, reason, rule_for(case, target, writes))


def _is_folder(case: Case, target: Target) -> bool | None:
    return case.facts.is_folder(target) if case.facts.exists(target) else None
