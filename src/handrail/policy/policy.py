"""Everything that a decision depends on, apart from the call and the machine."""

from collections.abc import Iterable
from copy import copy

from handrail.core.decision import Mode, Verdict
from handrail.core.effects import Connect
from handrail.core.paths import is_within
from handrail.core.places import Places
from handrail.core.settings import ProfileSettings, Settings
from handrail.policy.facts import Lookups
from handrail.policy.patterns.hosts import comparable
from handrail.policy.protected import SYSTEM_ACCOUNTS
from handrail.policy.rules import Rule, parse_rule
from handrail.policy.ruleset import RuleSet, path_index


class Policy:
    """Immutable: each change gives a new one."""

    def __init__(self, settings: Settings, places: Places, grants: Iterable[Rule], facts: Lookups) -> None:
        self.settings = settings
        self.places = places
        self.mode = Mode(settings.mode)
        self.profiles: tuple[ProfileSettings, ...] = ()
        """The ceilings of a sub-agent and of its ancestors."""
        self.special = (
            *places.own,
            *places.secrets,
            *places.protected,
            *places.git_folders,
            *SYSTEM_ACCOUNTS,
        )
        """Where a path can be limited without a rule or a telling name."""
        self._take((*(parse_rule(r.verdict, r.text, r.source) for r in settings.rules), *grants), facts)

    def with_mode(self, mode: Mode | str) -> "Policy":
        changed = copy(self)
        changed.mode = Mode(mode)
        return changed

    def with_rules(self, rules: Iterable[Rule], facts: Lookups) -> "Policy":
        changed = copy(self)
        changed._take((*self.rules, *rules), facts)
        return changed

    def under(self, profile: ProfileSettings) -> "Policy":
        """The policy of a sub-agent. It only ever tightens."""
        changed = copy(self)
        changed.profiles = (*self.profiles, profile)
        return changed

    def denies_tool(self, name: str) -> bool:
        """Whether a rule denies the tool whatever its arguments, so that listing it is pointless."""
        return self.deny.for_tool(name, {}) is not None

    def names_path(self, path: str) -> bool:
        """Whether an absolute allow rule names a path under /tmp, which then means the host's."""
        return self._in_host_tmp.find(path, True) is not None

    def names_host(self, destination: Connect) -> bool:
        """Whether an allow rule names this very host, as a private address requires."""
        return self.allow.for_host(comparable(destination.host), destination.port, by_name=True) is not None

    @property
    def prompts(self) -> bool:
        return self.mode is not Mode.DONT_ASK and all(profile.prompts for profile in self.profiles)

    def _take(self, rules: tuple[Rule, ...], facts: Lookups) -> None:
        self.rules = tuple(dict.fromkeys(rules))
        self.deny = RuleSet(Verdict.DENY, self.rules, self.places, facts)
        self.ask = RuleSet(Verdict.ASK, self.rules, self.places, facts)
        self.allow = RuleSet(Verdict.ALLOW, self.rules, self.places, facts)
        self.limiting = tuple(
            rules for rules in (self.deny, self.ask) if any(r.verdict is rules.verdict for r in self.rules)
        )
        """The deny rules and then the ask rules, as far as there are any."""
        self.ruled_places = [placed.base for rules in self.limiting for placed in rules.paths]
        """Where those on paths start."""
        self._in_host_tmp = path_index(p for p in self.allow.paths if is_within(p.base, "/tmp"))
