"""The policy as it stands in a session, with the answers that have been remembered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce

from handrail.core.approval import Choice
from handrail.core.decision import Decision, Mode
from handrail.core.settings import ProfileSettings
from handrail.policy.compile import Reach, reach
from handrail.policy.decide import Query, is_hidden, may_read
from handrail.policy.policy import Policy
from handrail.policy.rules import Rule
from handrail.protection.facts import FactCollector


class LivePolicy:
    """The one thing about the policy that changes: which immutable `Policy` is current."""

    def __init__(self, policy: Policy, store: Callable[[Sequence[Rule]], object]) -> None:
        self.current = policy
        self._store = store

    def set_mode(self, mode: Mode) -> None:
        self.current = self.current.with_mode(mode)

    def remember(self, rules: Sequence[Rule], choice: Choice, facts: FactCollector) -> None:
        self.current = facts.settle(partial(self.current.with_rules, rules))
        if choice is not Choice.SESSION:
            self._store(rules)


@dataclass(eq=False)
class SessionPolicy:
    """Decides for one agent: by the session's policy, under its own profile and those of its parents."""

    live: LivePolicy
    facts: FactCollector
    profiles: tuple[ProfileSettings, ...] = ()
    _derived: tuple[Policy, Policy] | None = None

    @property
    def current(self) -> Policy:
        base = self.live.current
        if not self._derived or self._derived[0] is not base:
            self._derived = (base, reduce(Policy.under, self.profiles, base))
        return self._derived[1]

    def under(self, profile: ProfileSettings) -> "SessionPolicy":
        return SessionPolicy(self.live, self.facts, (*self.profiles, profile))

    def decide(self, query: Query) -> Decision:
        return self.facts.decide(self.current, query)

    def may_read(self, path: str, is_folder: bool = False) -> bool:
        return self.facts.settle(lambda facts: may_read(self.current, facts, path, is_folder))

    def is_hidden(self, path: str, is_folder: bool) -> bool:
        return self.facts.settle(lambda facts: is_hidden(self.current, facts, path, is_folder))

    def reach(self) -> Reach:
        return self.facts.settle(partial(reach, self.current))


def refusal_text(decision: Decision, answer: str = "") -> str:
    """Why the answer is no, and how to get a yes. `answer` is what became of an ask."""
    lines = (*decision.reasons[:8], answer, *decision.remedies[:4])
    return "Denied. " + "\n".join(filter(None, lines))
