"""What stands against reading or writing a path.

Tool calls, search hits and the sandbox's masks all ask here, which is why they agree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from handrail.core.decision import Layer, Verdict
from handrail.core.paths import is_within, name_of, within_any
from handrail.core.places import Places
from handrail.policy.facts import Lookups
from handrail.policy.policy import Policy
from handrail.policy.protected import (
    AGENT_SETTINGS,
    SYSTEM_ACCOUNTS,
    is_own,
    is_protected,
    names_of,
)
from handrail.policy.rules import Rule
from handrail.policy.ruleset import PathRule, path_index
from handrail.policy.secret_files import SecretKind, secret_kind, secret_kind_in

Zone = Literal["workspace", "private", "readable", "outside"]

_TELLING_NAMES = {f"/{name.partition('/')[0]}" for name in (".env", ".ssh", ".git", *AGENT_SETTINGS)}


@dataclass(frozen=True)
class Limit:
    verdict: Verdict
    layer: Layer
    why: str = ""
    """What kind of path it is, if no rule set the limit."""
    rule: Rule | None = None
    tied_to_place: bool = True


ACCOUNTS = Limit(Verdict.DENY, Layer.FLOOR, "the system's account files may not be named")
OWN = Limit(Verdict.DENY, Layer.FLOOR, "Handrail's own config and state are out of reach")
PROTECTED = Limit(Verdict.ASK, Layer.BUILT_IN, "it is protected, as it decides what runs outside the sandbox")
ENV_FILE = Limit(Verdict.ASK, Layer.BUILT_IN, ".env files hold secrets", tied_to_place=False)
KEY_FILE = Limit(Verdict.ASK, Layer.BUILT_IN, "it holds a key or a login", tied_to_place=False)
SSH = Limit(Verdict.ASK, Layer.BUILT_IN, ".ssh folders hold keys", tied_to_place=False)
SECRET = Limit(Verdict.ASK, Layer.BUILT_IN, "it holds credentials")


def is_plain(policy: Policy, path: str) -> bool:
    """A quick proof that nothing limits the path, which is the usual case."""
    if path.startswith(policy.special) or secret_kind(path):
        return False
    workspace = policy.places.workspace
    tail = path[len(workspace) - 1 :] if is_within(path, workspace) else path
    if "/." in tail or ".json" in tail.lower():
        tail = tail.lower().replace("/.git/objects/", "/")
        for name in _TELLING_NAMES:
            if name in tail:
                return False
    return not policy.limiting or not (
        policy.deny.writes.find(path, True) or policy.ask.writes.find(path, True)
    )


def stays_plain(policy: Policy, old: str, new: str) -> bool:
    """A proof that all that is plain in a plain folder is still so once the folder has this new path."""
    if any("/.git/" in f"{folder.lower()}/" or not is_plain(policy, folder) for folder in (old, new)):
        return False
    if any(is_within(place, new) for place in (*policy.special, *policy.ruled_places)):
        return False
    over = (placed for rules in policy.limiting for placed in rules.paths if is_within(new, placed.base))
    return all(placed.pattern.by_one_name and is_within(old, placed.base) for placed in over)


def limit_on(policy: Policy, facts: Lookups, path: str, writes: bool, is_folder: bool | None) -> Limit | None:
    """The strictest limit. `is_folder` is None for a path that does not exist, and so may become either."""
    other = floor_on(policy.places, path, writes) or rule_on(policy, path, writes, is_folder)
    if writes and protects(policy.places, path, is_folder) and not (other and other.verdict is Verdict.DENY):
        return PROTECTED
    return other or _built_in_on(policy, facts, path, writes, is_folder)


def protects(places: Places, path: str, is_folder: bool | None) -> bool:
    # A .git that is a file points to the repository, and so to its config.
    return is_protected(places, path) or (not is_folder and path.lower().endswith("/.git"))


def floor_on(places: Places, path: str, writes: bool) -> Limit | None:
    if path in SYSTEM_ACCOUNTS:
        return ACCOUNTS
    if is_own(places, path) or (writes and places.outputs and is_within(path, places.outputs)):
        return OWN
    return None


def rule_on(policy: Policy, path: str, writes: bool, is_folder: bool | None) -> Limit | None:
    for rules in policy.limiting:
        if found := (rules.writes if writes else rules.reads).find(path, is_folder is not False):
            return Limit(rules.verdict, Layer.RULE, rule=found.rule, tied_to_place=not found.pattern.floats)
    return None


def allowance(policy: Policy, path: str, writes: bool, is_folder: bool | None) -> PathRule | None:
    return (policy.allow.writes if writes else policy.allow.reads).find(path, is_folder is not False)


def is_named(policy: Policy, path: str, writes: bool, names_it: Callable[[PathRule], bool]) -> bool:
    """Whether an allow rule names the path, and does not merely cover it as `read(**)` would."""
    naming = (p for p in policy.allow.paths if (p.rule.kind == "write" or not writes) and names_it(p))
    return path_index(naming).find(path, True) is not None


def zone_of(places: Places, path: str) -> Zone:
    if is_within(path, places.workspace) or within_any(path, places.git_folders):
        return "workspace"
    if any(folder and is_within(path, folder) for folder in (places.private_tmp, places.private_home)):
        return "private"
    if any(folder and is_within(path, folder) for folder in (places.outputs, *places.readable)):
        return "readable"
    return "outside"


def _built_in_on(
    policy: Policy, facts: Lookups, path: str, writes: bool, is_folder: bool | None
) -> Limit | None:
    names = names_of(policy.places, path)
    if ".ssh" in names and not is_named(policy, path, writes, lambda p: ".ssh" in p.rule.pattern.split("/")):
        return SSH
    for secret in policy.places.secrets:
        if is_within(path, secret) and not _names_secret(policy, path, writes, secret):
            return SECRET
    limit = None if is_folder else limit_by_name(policy, path, writes)
    if limit is None or not facts.holds_secret(path):
        return None
    # What is committed is no secret from someone who can read the repository.
    return None if is_folder is False and facts.matches_commit(path) else limit


def limit_by_name(policy: Policy, path: str, writes: bool) -> Limit | None:
    """The limit on a file of this name if it holds a secret."""
    kind, name = secret_kind_in(policy.places, path), name_of(path).lower()

    def names_it(placed: PathRule) -> bool:
        last = placed.rule.pattern.rpartition("/")[2].lower()
        return (
            ".env" in last if kind is SecretKind.DOTENV else bool(last.strip("*")) and fnmatchcase(name, last)
        )

    if kind is None or is_named(policy, path, writes, names_it):
        return None
    if kind is SecretKind.DOTENV:
        return ENV_FILE
    # Only its folder's name gives such a file away.
    return SECRET if name in ("config", "config.json") else KEY_FILE


def _names_secret(policy: Policy, path: str, writes: bool, secret: str) -> bool:
    return is_named(policy, path, writes, lambda placed: is_within(placed.base, secret))
