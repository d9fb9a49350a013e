"""The policy as the sandbox needs it: the trees that are open, and the holes in them."""

from dataclasses import dataclass
from posixpath import normpath

from handrail.core.paths import is_within
from handrail.policy.facts import Lookups
from handrail.policy.limits import (
    ACCOUNTS,
    ENV_FILE,
    KEY_FILE,
    PROTECTED,
    floor_on,
    is_plain,
    limit_on,
    rule_on,
)
from handrail.policy.patterns.hosts import LOOPBACK
from handrail.policy.policy import Policy
from handrail.policy.protected import is_own, is_protected, names_of
from handrail.policy.ruleset import PathRule


@dataclass(frozen=True)
class Reach:
    readable: tuple[str, ...]
    writable: tuple[str, ...]
    sockets: tuple[str, ...]
    host_ports: tuple[int, ...]


@dataclass(frozen=True)
class PathMask:
    hidden: bool
    """If not, it is read-only."""
    tied_to_place: bool
    """Renaming a folder above it would take it out from under its rule."""
    by_default: bool = False
    """It is hidden for its name or content, and by no rule."""


def reach(policy: Policy, facts: Lookups) -> Reach:
    """What places and allow rules open. A rule with a wildcard opens only what a command names."""
    places = policy.places
    readable, writable = list(places.readable), [places.workspace, *places.git_folders]
    for placed in policy.allow.paths:
        if opens_sandbox(policy, facts, placed):
            writes = placed.rule.kind == "write" and not _is_ruled_out(policy, placed.base, writes=True)
            (writable if writes else readable).append(placed.base)
    ports = {
        pattern.port
        for pattern, _ in policy.allow.hosts
        if pattern.host == LOOPBACK
        and pattern.port
        and not any(rules.for_host(LOOPBACK, pattern.port) for rules in policy.limiting)
    }
    return Reach(_unique(readable), _unique(writable), _sockets(policy, facts), tuple(sorted(ports)))


def opens_sandbox(policy: Policy, facts: Lookups, placed: PathRule) -> bool:
    """Whether an allow rule is a whole tree outside the workspace, which the sandbox can simply open."""
    return not (
        placed.pattern.below
        or is_within(placed.base, policy.places.workspace)
        or _is_ruled_out(policy, placed.base, writes=False)
        or facts.real_path(placed.base) != placed.base
    )


def mask_for(policy: Policy, facts: Lookups, path: str, is_folder: bool) -> PathMask | None:
    """The mask that an existing entry needs. A deny or an ask on reading hides; on writing, it freezes."""
    if is_plain(policy, path):
        return None
    limit = limit_on(policy, facts, path, False, is_folder)
    if limit is ACCOUNTS and path.endswith("/passwd"):
        # No call may name it, but programs look users up there.
        limit = rule_on(policy, path, False, is_folder)
    if limit:
        return PathMask(True, limit.tied_to_place, limit in (ENV_FILE, KEY_FILE))
    limit = limit_on(policy, facts, path, True, is_folder)
    if limit is None or limit is ACCOUNTS:
        return None
    is_nested = is_within(path, policy.places.workspace) and ".git" in names_of(policy.places, path)[1:]
    return PathMask(False, limit.tied_to_place and not (limit is PROTECTED and is_nested))


def mask_roots(policy: Policy, facts: Lookups) -> tuple[str, ...]:
    """The open places outside the workspace at or under which a mask may be needed."""
    places, opened = policy.places, reach(policy, facts)
    trees = (*opened.readable, *opened.writable)
    by_rule = [placed.base for placed in policy.allow.paths if opens_sandbox(policy, facts, placed)]
    roots = [*by_rule, *places.git_folders, *places.searched]
    for base in (*policy.ruled_places, *places.secrets, *places.protected, *places.own):
        for tree in trees:
            if is_within(base, tree):
                roots.append(base)
            elif is_within(tree, base):
                roots.append(tree)
    return _unique([root for root in roots if not is_within(root, places.workspace)])


def _sockets(policy: Policy, facts: Lookups) -> tuple[str, ...]:
    places = policy.places

    def place(socket: str) -> str:
        return facts.outer_path(normpath(places.home + socket[1:] if socket.startswith("~") else socket))

    refused = {place(p.socket) for rules in policy.limiting for p, _ in rules.hosts if p.socket}
    wanted = [place(pattern.socket) for pattern, _ in policy.allow.hosts if pattern.socket]
    limited = {s for s in wanted if s in refused or is_own(places, s) or rule_on(policy, s, True, False)}
    return _unique([s for s in wanted if s not in limited])


def _is_ruled_out(policy: Policy, path: str, writes: bool) -> bool:
    is_limited = floor_on(policy.places, path, writes) or rule_on(policy, path, writes, True)
    return bool(is_limited or (writes and is_protected(policy.places, path)))


def _unique(paths: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(paths))
