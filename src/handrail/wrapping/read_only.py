"""The agent itself needs a network and a home, so it cannot run in the read-only sandbox of `plan`."""

from dataclasses import replace

from handrail.core.decision import Mode, Verdict
from handrail.core.settings import RuleText, Settings


def held_to_reading(settings: Settings) -> Settings:
    """Where the settings allow no change, with rules that have the kernel refuse each."""
    if settings.mode is not Mode.PLAN and settings.allow_changes is not False:
        return settings
    source = "the plan mode" if settings.mode is Mode.PLAN else "the setting allow_changes"
    rules = (
        replace(rule, text=rule.text.replace("write", "read", 1))
        if rule.verdict is Verdict.ALLOW and rule.text.strip().startswith("write")
        else rule
        for rule in settings.rules
    )
    return replace(settings, rules=(*rules, RuleText(Verdict.DENY, "write(.)", source)))
