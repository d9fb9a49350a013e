"""The agent itself needs a network and a home, so it cannot run in the read-only sandbox of `plan`."""

from dataclasses import replace

from handrail.core.decision import Mode, Verdict
from handrail.core.effects import Effect, Write
from handrail.core.settings import RuleText, Settings
from handrail.policy.limits import rule_on, zone_of
from handrail.policy.policy import Policy


def held_to_reading(settings: Settings) -> Settings:
    """Where the settings allow no change, with rules that have the kernel refuse each."""
    if not _allows_no_change(settings):
        return settings
    source = "the plan mode" if settings.mode is Mode.PLAN else "the setting allow_changes"
    rules = (
        replace(rule, text=rule.text.replace("write", "read", 1))
        if rule.verdict is Verdict.ALLOW and rule.text.strip().startswith("write")
        else rule
        for rule in settings.rules
    )
    return replace(settings, rules=(*rules, RuleText(Verdict.DENY, "write(.)", source)))


def is_spared(policy: Policy, effect: Effect) -> bool:
    """Its private home and /tmp stay open to its commands. Its tools need them too, as for a plan file."""
    return (
        _allows_no_change(policy.settings)
        and isinstance(effect, Write)
        and zone_of(policy.places, effect.target.real) == "private"
        and not rule_on(policy, effect.target.path, writes=True, is_folder=False)
    )


def _allows_no_change(settings: Settings) -> bool:
    return settings.mode is Mode.PLAN or settings.allow_changes is False
