"""Finds, on this machine, the facts that the policy asks for."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import TypeVar

from handrail.core.decision import Decision
from handrail.core.effects import Execute
from handrail.core.paths import Target, holder_in, is_within, lineage, parent_of
from handrail.core.places import Places
from handrail.core.ports.sandbox import Backend, Masks
from handrail.core.settings import Settings
from handrail.files.disk import look, signature
from handrail.files.resolver import follow_outer_links
from handrail.files.walk import pass_over, walk
from handrail.policy.compile import reach
from handrail.policy.decide import Query, decide
from handrail.policy.facts import EntryKind, Fact, Facts, Lookups, Need
from handrail.policy.policy import Policy
from handrail.policy.rules import Rule
from handrail.protection.repository import code_sources, pointer_target

T = TypeVar("T")
Finders = Mapping[Fact, Callable[[str], object]]

MOST_MATCHES = 2000
MOST_SEARCHED = 100_000

_NO_FACTS = Facts()


class FactCollector:
    """It keeps no answer from one judgement to the next. The functions that it is given may block."""

    def __init__(
        self,
        places: Places,
        resolve: Callable[[str], Target],
        backend: Callable[[], Backend],
        masks: Callable[[], Masks],
        unmasked: Callable[[], list[str]],
        matches_commit: Callable[[str], bool],
        unsaved: Callable[[], tuple[str, ...]],
        holds_secret: Callable[[str], bool],
        stored_as: Callable[[str, str], tuple[str, ...]],
    ) -> None:
        self.resolve = resolve
        self._places = places
        self._masks = masks
        self._sources: dict[str, tuple[object, set[str]]] = {}
        self._finders: Finders = {
            **_link_finders(places),
            Fact.TARGET: resolve,
            Fact.ENTRY: _entry_at,
            Fact.MATCHES: self._expand,
            Fact.COMMITTED: matches_commit,
            Fact.SECRET: holds_secret,
            Fact.STAND_IN: lambda path: path in masks().stand_ins,
            Fact.STORED: lambda asked: stored_as(*asked.split("\0")),
            Fact.FEEDS_GIT: self._feeds_git,
            Fact.HIDDEN: self.hidden_under,
            Fact.LINKS: _links_under,
            Fact.BACKEND: lambda _: backend(),
            Fact.UNMASKED: lambda _: tuple(unmasked()),
            Fact.UNSAVED: lambda _: unsaved(),
        }

    def decide(self, policy: Policy, query: Query) -> Decision:
        """The policy's decision, once no fact is missing."""
        # No assumption about the backend is ever right, so finding it first saves a pass.
        runs_commands = any(isinstance(effect, Execute) for effect in query.effects)
        facts = Facts(_find(self._finders, [(Fact.BACKEND, "")] * runs_commands))
        while (judgement := decide(policy, query, facts)).needs:
            facts = Facts({**facts.answers, **_find(self._finders, judgement.needs)})
        return judgement.decision

    def settle(self, judge: Callable[[Lookups], T]) -> T:
        """What another pure function of the policy gives, once it has its facts."""
        return _settle(self._finders, self._places, judge)[0]

    def hidden_under(self, folder: str) -> tuple[str, ...]:
        return tuple(sorted(path for path in self._masks().hidden if is_within(path, folder)))

    def _expand(self, pattern: str) -> tuple[str, ...]:
        # Under /tmp, the host has these entries in another folder.
        folder = re.split(r"[*?[]", pattern, maxsplit=1)[0].rpartition("/")[0]
        rest = pattern[len(folder) + 1 :].replace("[^", "[!")
        matches = glob.iglob(rest, root_dir=self.resolve(folder or "/").real)
        return tuple(sorted(f"{folder}/{match}" for match in islice(matches, MOST_MATCHES)))

    def _feeds_git(self, path: str) -> bool:
        tops = (top for top in lineage(parent_of(path)) if is_within(top, self._places.workspace))
        return any(holder_in(self._code_sources(top), path) for top in tops if look(f"{top}/.git"))

    def _code_sources(self, top: str) -> set[str]:
        folder = os.path.realpath(named) if (named := pointer_target(f"{top}/.git")) else f"{top}/.git"
        state = (signature(f"{folder}/config"), signature(f"{folder}/hooks"))
        if top not in self._sources or self._sources[top][0] != state:
            self._sources[top] = (state, code_sources(folder, top, self._places.git_configs))
        return self._sources[top][1]


class PlacedRules:
    """The policy with its rules placed where their links lead now. That takes no sandbox."""

    def __init__(self, settings: Settings, places: Places, grants: Sequence[Rule] = ()) -> None:
        self._finders = _link_finders(places)
        self.policy, links = _settle(self._finders, places, partial(Policy, settings, places, grants))
        opened, self._links = _settle(self._finders, places, partial(reach, self.policy), links)
        self._inodes = {path: _inode(path) for path in (*opened.readable, *opened.writable, *opened.sockets)}

    def have_moved(self) -> bool:
        """Whether a link leads elsewhere now, or a place that they open has come or been replaced."""
        replaced = (_inode(path) != before for path, before in self._inodes.items())
        return any(replaced) or _find(self._finders, self._links.answers) != self._links.answers


def _inode(path: str) -> int | None:
    return (found := look(path)) and found.st_ino


def _settle(
    finders: Finders, places: Places, judge: Callable[[Lookups], T], facts: Facts = _NO_FACTS
) -> tuple[T, Facts]:
    """The result, and the facts that it rests on. It runs for each file, and most need none."""
    while True:
        result = judge(lookups := Lookups(facts, places.workspace))
        if not lookups.missed:
            return result, facts
        found = _find(finders, lookups.missed)
        facts = Facts({**facts.answers, **found})
        if found == lookups.missed:
            return result, facts


def _find(finders: Finders, wanted: Iterable[Need]) -> dict[Need, object]:
    found: dict[Need, object] = {}
    for need in wanted:
        try:
            found[need] = finders[need[0]](need[1])
        except Exception as error:
            found[need] = error
    return found


def _link_finders(places: Places) -> Finders:
    return {
        Fact.REAL_PATH: os.path.realpath,
        Fact.OUTER_PATH: lambda path: follow_outer_links(path, places.workspace),
    }


def _entry_at(path: str) -> EntryKind:
    return "folder" if os.path.isdir(path) else "other" if os.path.lexists(path) else None


def _links_under(folder: str) -> tuple[str, ...] | None:
    """Relative to the folder, and none followed. None if there is too much to search."""
    links: list[str] = []
    seen = 0
    for listing in walk(folder, on_error=pass_over):
        if (seen := seen + len(listing.entries)) > MOST_SEARCHED:
            return None
        links += (listing.prefix + entry.name for entry in listing.entries if entry.is_symlink())
    return tuple(sorted(links))
