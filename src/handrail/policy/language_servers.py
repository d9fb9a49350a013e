"""Whether a language server may run. It runs project code, and no one is asked first."""

from handrail.core.decision import Mode
from handrail.policy.decide import is_hidden
from handrail.policy.facts import Lookups
from handrail.policy.policy import Policy


def objection_to_server(policy: Policy, facts: Lookups, name: str) -> str:
    """Empty if the user has configured it, if the sandbox contains it, or if any command may run unasked."""
    settings = policy.settings
    if name in settings.lsp:
        return ""
    if settings.allow_execution is False:
        why = "allow_execution is false"
    elif policy.mode is Mode.BYPASS or (settings.allow_execution and policy.mode is not Mode.PLAN):
        return ""
    elif not facts.backend().confines:
        why = "no sandbox confines it"
    elif not settings.sandbox.accept_weaker and _exposes_hidden_files(policy, facts):
        why = f"the {facts.backend().name} backend cannot hide files from it"
    else:
        return ""
    return (
        f"{name} is off, since it may run project code and {why}. "
        f"To have it, the user can name it under [lsp.{name}] in the config."
    )


def _exposes_hidden_files(policy: Policy, facts: Lookups) -> bool:
    return any(
        is_hidden(policy, facts, path, facts.is_folder(facts.resolve(path))) for path in facts.unmasked()
    )
