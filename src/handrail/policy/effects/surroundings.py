"""The sandbox around a command, and whether it takes the place of a prompt."""

from handrail.core.decision import Finding, Layer, Mode, Verdict
from handrail.core.effects import Execute
from handrail.core.paths import shown_from
from handrail.core.ports.sandbox import Backend
from handrail.core.wording import listed
from handrail.policy.effects.case import Case
from handrail.policy.effects.files import find_limit
from handrail.policy.rules import Rule

_NO_SANDBOX = Backend("off", False, False, False, False, False)
_LIFTING_MODES = (Mode.ACCEPT_EDITS, Mode.AUTO, Mode.PLAN)


class Surroundings:
    def __init__(self, case: Case, effect: Execute, unsandboxed: bool) -> None:
        self._case = case
        self._effect = effect
        self._unsandboxed = unsandboxed

    @property
    def backend(self) -> Backend:
        return _NO_SANDBOX if self._unsandboxed else self._case.facts.backend()

    @property
    def is_preview(self) -> bool:
        return self._effect.preview and self.backend.overlays

    @property
    def is_tight(self) -> bool:
        """It confines, and hides all that the policy hides."""
        return self.backend.confines and not self._gaps

    def lets_run(self, subject: str) -> bool:
        """Whether something that is not read-only, and that no rule allows, runs without a prompt."""
        case, policy = self._case, self._case.policy
        if policy.settings.allow_execution:
            case.allow(subject, f"The setting allow_execution allows this: {subject}.")
        elif policy.mode is Mode.BYPASS:
            case.allow(subject, f"The bypass mode allows this: {subject}.")
        elif self._is_trusted_to_confine and self.is_tight and not self._unsaved:
            kind = "read-only sandbox" if case.ceiling and not self.is_preview else "sandbox"
            case.allow(subject, f"The {kind} confines this, so it needs no approval: {subject}.")
        else:
            return case.is_vouched_for(subject)
        return True

    def refuse_unenforced_denials(self, subject: str) -> None:
        """A person is never asked, so nothing else would stand between their command and a denied file."""
        case = self._case
        for path in self._gaps if case.query.by_person else ():
            limit = find_limit(case, case.facts.resolve(path), writes=True)
            if limit and (rule := limit.rule) and limit.verdict is Verdict.DENY:
                shown = shown_from(case.policy.places.workspace, path)
                reason = f"The {self.backend.name} backend cannot enforce the {rule.cited} on {shown} here."
                remedy = "See `handrail doctor`, or set sandbox.accept_weaker = true to run it all the same."
                case.add(Finding(Verdict.DENY, Layer.RULE, subject, reason, remedy, rule.brief, rule.source))
                return

    def ask(self, subject: str, narrow: Rule | None) -> None:
        policy = self._case.policy
        reason = f"The {policy.mode} mode needs approval to {subject}"
        if not self.backend.confines:
            reason, other_way = f"{reason}, as no sandbox confines it", "use the mode bypass"
        elif policy.settings.sandbox.auto_allow is False:
            reason, other_way = f"{reason}, as sandbox.auto_allow is off", "remove that setting"
        elif not self._is_trusted_to_confine:
            other_way = "use the mode accept_edits"
        else:
            gaps = listed(
                [shown_from(policy.places.workspace, path) for path in self._gaps or self._unsaved], 3
            )
            lack = f"the {self.backend.name} backend cannot mask" if self._gaps else "undo has no copy of"
            reason = f"{reason}, as {lack} {gaps}"
            other_way = "set sandbox.accept_weaker = true" + ", or raise history.max_bytes" * (not self._gaps)
        self._case.ask(Layer.MODE, subject, f"{reason}.", narrow, other_way)

    @property
    def _is_trusted_to_confine(self) -> bool:
        policy = self._case.policy
        chosen = policy.settings.sandbox.auto_allow
        return (policy.mode in _LIFTING_MODES or self.is_preview) if chosen is None else chosen

    @property
    def _gaps(self) -> tuple[str, ...]:
        return () if self._case.policy.settings.sandbox.accept_weaker else self._case.facts.unmasked()

    @property
    def _unsaved(self) -> tuple[str, ...]:
        case = self._case
        is_moot = case.ceiling or self.is_preview or case.policy.settings.sandbox.accept_weaker
        return () if is_moot else case.facts.unsaved()
