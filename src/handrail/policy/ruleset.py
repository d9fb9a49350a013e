"""The rules of one verdict, arranged for quick look-up."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from handrail.core.decision import Verdict
from handrail.core.places import Places
from handrail.policy.claude.tools import mcp_spelling
from handrail.policy.facts import Lookups
from handrail.policy.patterns.commands import CommandIndex
from handrail.policy.patterns.hosts import parse_host_pattern
from handrail.policy.patterns.keys import key_matches
from handrail.policy.patterns.paths import PathIndex, PathPattern, parse_path_pattern
from handrail.policy.patterns.tools import McpPattern, ToolPattern
from handrail.policy.rules import Rule


@dataclass(frozen=True)
class PathRule:
    rule: Rule
    pattern: PathPattern
    base: str
    """The absolute path of the pattern's literal part."""


def path_index(rules: Iterable[PathRule]) -> PathIndex[PathRule]:
    return PathIndex((placed.base, placed.pattern, placed) for placed in rules)


class RuleSet:
    def __init__(self, verdict: Verdict, rules: Iterable[Rule], places: Places, facts: Lookups) -> None:
        by_kind: dict[str, list[Rule]] = {}
        # Sorted, so that not even the rule that a message cites depends on the order given.
        for rule in sorted(rule for rule in rules if rule.verdict is verdict):
            by_kind.setdefault(rule.kind, []).append(rule)
        reads = [placed for rule in by_kind.get("read", ()) for placed in _place(rule, places, facts)]
        writes = [placed for rule in by_kind.get("write", ()) for placed in _place(rule, places, facts)]
        self.verdict = verdict
        self.paths = reads + writes
        # Who may write may read, and who may not read may not write.
        self.reads = path_index(self.paths if verdict is Verdict.ALLOW else reads)
        self.writes = path_index(writes if verdict is Verdict.ALLOW else self.paths)
        self.commands = CommandIndex(
            (pattern, rule) for rule in by_kind.get("bash", ()) for pattern in _readings(rule)
        )
        self.scripts = {rule.pattern: rule for rule in by_kind.get("script", ())}
        self.hosts = [(parse_host_pattern(rule.pattern), rule) for rule in by_kind.get("net", ())]
        self._keys = [*by_kind.get("sign", ()), *by_kind.get("ssh", ())]
        self._servers = [(McpPattern(rule.pattern), rule) for rule in by_kind.get("mcp", ())]
        self._tools = [(ToolPattern(rule.pattern), rule) for rule in by_kind.get("tool", ())]

    def for_host(self, host: str, port: int | None, *, by_name: bool = False) -> Rule | None:
        """`host` is comparable. With `by_name`, wildcards do not count."""
        for pattern, rule in self.hosts:
            if pattern.matches(host, port) and not (by_name and pattern.host != host):
                return rule
        return None

    def for_key(self, kind: str, text: str) -> Rule | None:
        return next((r for r in self._keys if r.kind == kind and key_matches(r.pattern, text)), None)

    def for_mcp(self, server: str, tool: str) -> Rule | None:
        names = [(server, tool)]
        if self._servers and self.verdict is not Verdict.ALLOW:
            # Claude Code writes `my.db` as `my_db`, and an imported limit cannot tell which is meant.
            names.append((mcp_spelling(server), mcp_spelling(tool)))
        return next((r for pattern, r in self._servers if any(pattern.matches(*n) for n in names)), None)

    def for_respelled_mcp(self, server: str, tool: str) -> Rule | None:
        return next(
            (rule for pattern, rule in self._servers if pattern.matches_respelled(server, tool)), None
        )

    def for_tool(self, name: str, arguments: Mapping[str, object]) -> Rule | None:
        return next((rule for pattern, rule in self._tools if pattern.matches(name, arguments)), None)


def _readings(rule: Rule) -> Iterator[str]:
    """Claude Code writes `git push *` as `git push:*`. Pasted into a deny list, it must not stop nothing."""
    yield rule.pattern
    if rule.verdict is not Verdict.ALLOW and rule.pattern.endswith(":*") and "\\" not in rule.pattern[-3:]:
        yield f"{rule.pattern[:-2].rstrip()} *"


def _place(rule: Rule, places: Places, facts: Lookups) -> Iterator[PathRule]:
    """A deny or ask rule holds where it is spelled and wherever its links lead. An allow rule holds once."""
    pattern = parse_path_pattern(rule.pattern)
    spelled = pattern.absolute_base(places.workspace, places.home)
    if rule.verdict is not Verdict.ALLOW:
        bases = sorted({spelled, facts.real_path(spelled)})
    else:
        bases = [spelled if rule.remembered else facts.outer_path(spelled)]
    return (PathRule(rule, pattern, base) for base in bases)
