"""Turns an ask into a yes or a no: by the classifier, by a person, or for want of anyone to ask."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from handrail.core.approval import Answer, ApprovalRequest, Choice
from handrail.core.decision import Confinement, Decision, Finding, Layer, Verdict
from handrail.core.effects import Escalate, Execute
from handrail.core.errors import HandrailError
from handrail.core.offload import offload
from handrail.pipeline.approvals import first_answer
from handrail.pipeline.call import Call
from handrail.pipeline.schedule import Turn
from handrail.pipeline.session_policy import refusal_text
from handrail.policy.decide import Query, classifier_may_answer
from handrail.policy.grants import grants_for, refusals_for

QUICK_EFFECTS = 100
QUICK_COMMAND = 4000


@dataclass(frozen=True)
class Ruling:
    """A decision that is no longer an ask."""

    decision: Decision
    refusal: str = ""
    opened: Escalate | None = None

    @property
    def confinement(self) -> Confinement:
        return Confinement(self.decision.read_only, _joined(self.decision.granted, self.opened))


class Question:
    """One thing to decide for a call: its plan, or an effect that came to light while it ran."""

    def __init__(self, call: Call, query: Query, title: str, diff: Callable[[], str] | None = None) -> None:
        self._call = call
        self._policy = call.agent.policy
        self._approvals = call.session.approvals
        self._query = query
        self._title = title
        self._diff = diff

    @classmethod
    def about(cls, call: Call) -> "Question":
        return cls(call, call.query, call.plan.title, call.plan.diff)

    async def decide(self) -> Decision:
        effects = self._query.effects
        slow = len(effects) > QUICK_EFFECTS or any(
            isinstance(effect, Execute) and len(effect.command) > QUICK_COMMAND for effect in effects
        )
        return await offload(lambda: self._policy.decide(self._query), slow=slow)

    async def request(self, decision: Decision) -> ApprovalRequest:
        call, query, policy = self._call, self._query, self._policy

        def build() -> ApprovalRequest:
            grants = tuple(map(str, policy.facts.settle(partial(grants_for, policy.current, query))))
            diff = self._diff() if self._diff else ""
            # A command can write a .env, and so choose what is masked. What may be code is shown whole.
            is_input = any(isinstance(effect, Execute) and effect.has_input for effect in query.effects)
            diff = diff if query.protected or is_input else call.masker.hide(diff)
            effects, reasons, label = tuple(query.effects), tuple(decision.reasons), call.agent.label
            return ApprovalRequest(
                call.name, self._title, diff, effects, query.arguments, reasons, grants, call.id, label
            )

        return await offload(build)

    async def without_a_person(self, decision: Decision) -> Ruling | None:
        """The ruling, unless it takes a person."""
        if decision.verdict is not Verdict.ASK:
            return Ruling(decision, refusal_text(decision) if decision.verdict is Verdict.DENY else "")
        policy = self._policy.current
        if not (self._approvals.classifier and classifier_may_answer(policy, self._query, decision)):
            return None
        opinion = await self._approvals.classify(await self.request(decision), self._call.agent.user_request)
        if opinion is None:
            return None
        reason = f"The classifier {'allowed' if opinion else 'refused'} it."
        return self._ruled(decision, opinion, Layer.CLASSIFIER, reason)

    async def ask(self, decision: Decision, turn: Turn | None = None) -> Ruling:
        """Put it to the approvers, giving up the call's turn meanwhile."""
        if self._call.approver or self._approvals.approvers:
            return await (turn.aside(self._prompt) if turn else self._prompt())
        return self.unanswered(decision)

    def unanswered(self, decision: Decision) -> Ruling:
        reason = "That needs approval, and there is no one to ask."
        return self._ruled(decision, False, Layer.APPROVER, reason)

    async def answered(self, decision: Decision, answer: Answer, shown: ApprovalRequest | None) -> Ruling:
        choice = Choice(answer.choice)
        if choice not in (Choice.ONCE, Choice.DENY):
            await offload(lambda: self._remember(choice, shown.grants if shown else ()))
        if choice.approves:
            ruling = self._ruled(decision, True, Layer.APPROVER, f"The user approved it ({choice}).")
            return replace(ruling, opened=decision.opens)
        reason = f"The user said no: {answer.message}" if answer.message else "The user said no."
        refusal = f"Denied. {reason}\nDo not try it another way; ask the user how to go on."
        return replace(self._ruled(decision, False, Layer.APPROVER, reason), refusal=refusal)

    async def _prompt(self) -> Ruling:
        async with self._approvals.one_at_a_time:
            # The answer to an earlier prompt may have settled this one.
            decision = await self.decide()
            if decision.verdict is not Verdict.ASK:
                return await self.without_a_person(decision) or self.unanswered(decision)
            approvers = list(filter(None, (self._call.approver, *self._approvals.approvers)))
            if not approvers:
                return self.unanswered(decision)
            request = await self.request(decision)
            return await self.answered(decision, await first_answer(approvers, request), request)

    def _remember(self, choice: Choice, shown: tuple[str, ...]) -> None:
        rules_for = grants_for if choice.approves else refusals_for
        rules = self._policy.facts.settle(partial(rules_for, self._policy.current, self._query))
        # A job may have aimed a link elsewhere during the prompt, and the yes was not for that place.
        if not rules or (choice.approves and not set(map(str, rules)) <= set(shown)):
            return
        try:
            self._policy.live.remember(rules, choice, self._policy.facts)
        except HandrailError as error:
            self._call.notes.append(f"The answer holds for this session only. {error}")

    def _ruled(self, asked: Decision, allowed: bool, layer: Layer, reason: str) -> Ruling:
        verdict = Verdict.ALLOW if allowed else Verdict.DENY
        findings = (*asked.findings, Finding(verdict, layer, self._title, reason))
        refusal = "" if allowed else refusal_text(asked, reason)
        return Ruling(asked._replace(verdict=verdict, findings=findings), refusal)


def _joined(first: Escalate | None, second: Escalate | None) -> Escalate | None:
    if first is None or second is None:
        return first or second
    pairs: Iterable[tuple[Any, Any]] = zip(first, second, strict=True)
    return Escalate._make(tuple(dict.fromkeys(a + b)) if isinstance(a, tuple) else a or b for a, b in pairs)
