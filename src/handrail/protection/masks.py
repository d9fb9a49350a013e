"""Follows the disk and the policy, and says which masks should be in force. Its user does the locking."""

import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from handrail.core.effects import Escalate
from handrail.core.paths import is_within, join, parent_of, within_any
from handrail.core.ports.sandbox import Masks
from handrail.files.disk import real_path, signature
from handrail.files.session_folders import SessionFolders
from handrail.files.watcher import WorkspaceFeed
from handrail.policy.compile import PathMask, Reach, mask_for, mask_roots, reach
from handrail.policy.limits import is_plain, stays_plain
from handrail.policy.policy import Policy
from handrail.policy.protected import is_protected
from handrail.protection import mask_paths
from handrail.protection.committed import Committed
from handrail.protection.facts import FactCollector
from handrail.protection.guard import Guard
from handrail.protection.index import ProtectionIndex, absolute
from handrail.protection.outside import OutsidePlaces
from handrail.protection.repository import Repository, pointer_target
from handrail.protection.vouching import Vouching
from handrail.protection.workspace_secrets import WorkspaceSecrets

_QUICK_NEWS = 50


class MaskTracker:
    def __init__(
        self,
        policy: Policy,
        facts: FactCollector,
        committed: Committed,
        folders: SessionFolders,
        feed: WorkspaceFeed,
        vouching: Vouching,
        secrets: WorkspaceSecrets,
        has_seen_all: Callable[[float, bool], bool],
    ) -> None:
        self.policy = policy
        self.reach: Reach = facts.settle(partial(reach, policy))
        self.masks = Masks()
        self.busy = False
        """Commands that can write have run since the last sweep, so what changes is not the user's."""
        self._places = policy.places
        self._facts = facts
        self._committed = committed
        self._folders = folders
        self._feed = feed
        self._vouching = vouching
        self.secrets = secrets
        self._drained_at = 0.0
        self._listened: frozenset[str] = frozenset()
        self.index = ProtectionIndex(self._places, self._mask_for, lambda path: is_plain(self.policy, path))
        self.guard = Guard(self._places, folders, self.index, has_seen_all)
        self._outside = OutsidePlaces(self.index, self._places.workspace)
        self._covered: frozenset[str] = frozenset()
        self._lingering: frozenset[str] = frozenset()
        self._opened: set[str] = set()
        self._single_paths: dict[str, bool] = {}
        self._link_targets: dict[str, object] = {}

    def open(self) -> None:
        self._feed.drain()
        self.index.update([self._places.workspace])
        self._cover_outside(afresh=True)
        self._vouching.record_tips(by_user=True)  # While a killed session is still on record.
        self.guard.recover()
        self.guard.adopt()

    def follow(self, policy: Policy) -> None:
        self.catch_up()
        before, self.policy, self.reach = self.policy, policy, self._facts.settle(partial(reach, policy))
        if _path_rules(before) != _path_rules(policy):
            self._covered = frozenset()
            self.index.update([self._places.workspace])
            self._take_in_outside(afresh=True)

    def include(self, widen: Escalate) -> None:
        """Rules hold in what an escalation opens, too."""
        self.catch_up(thorough=True)
        known = (self._places.workspace, *self._outside.trees)
        opened = (*widen.read, *widen.write, *(self.policy.ruled_places if widen.write_all else ()))
        if new := {path for path in opened if not within_any(path, known)} - self._opened:
            self._opened |= new
            self._take_in_outside(afresh=False)
        self.guard.writable = tuple({*self.guard.writable, *widen.write})

    def look_outside_next(self) -> None:
        self._outside.make_due()

    def is_slow(self) -> bool:
        pending = self._feed.pending()
        return pending is None or pending > _QUICK_NEWS or self._outside.is_slow()

    def catch_up(self, final: bool = False, thorough: bool = False) -> None:
        """Take in what has changed. With `final`, a command has just ended."""
        self.guard.news_since, self._drained_at = self._drained_at, time.monotonic()
        # Only what the listener knew before the oldest of the news.
        self.guard.listened, self._listened = self._listened & self.masks.protected, self.masks.protected
        index, (news, moves) = self.index, self._feed.drain_with_moves()
        paths = absolute(self._places.workspace, news)
        self._vouching.may_have_moved |= any(
            "/.git" in path or path == self._places.workspace for path in paths
        )
        outdated = self._committed.forget_outdated()
        for top in [parent_of(path) for path in paths if path.endswith("/.git")]:
            outdated += self._committed.forget(top)
        if outdated:
            self._committed.fetch(outdated)
            paths += outdated
        if moves:
            index.follow_moves(paths, self._plain_moves(moves))
        elif paths:
            index.update(paths)
        if not final or len(self.guard.writable) > 1:
            self._outside.poll(thorough or final)
        if not index.changed and self._find_link_targets() != self._link_targets:
            index.changed = True
        self.guard.recheck()
        if not self.busy:
            if index.changed or index.touched:
                self.guard.adopt()
        elif index.changed or index.touched or self.guard.unsettled or (final and index.unlistable):
            self.guard.sweep(final)

    def new_masks(self) -> Masks | None:
        """The masks to put in force, unless those in force are still good."""
        index = self.index
        if not index.changed:
            return None
        self._follow_sources()
        self._link_targets = self._find_link_targets()
        found = mask_paths.compose(self._places, index, self.guard, self._single_paths)
        # A job can move a folder away and back around the index, so no cover comes off while one runs.
        self._lingering = self._covered - found.hidden if self.busy else frozenset()
        self._covered = found.hidden | self._lingering
        stand_ins = self.secrets.follow(index, self._covered)
        self.masks, index.changed = replace(found, hidden=self._covered, stand_ins=stand_ins), False
        return self.masks

    def compare_with_commits(self) -> None:
        """Ask again what could not be asked before there was a sandbox to run git in."""
        self._committed.fetch(paths := self._committed.forget("/"))
        self.index.update([path for path in paths if self._committed.content(path) is not None])

    def set_busy(self, busy: bool) -> None:
        if busy:
            self.guard.save()
        if busy != self.busy:
            self._vouching.record_tips(by_user=busy)
            self.busy = busy
            self._folders.mark(busy)
            # Only now can no command be halfway through a move, whose event the kernel has yet to send.
            if self.index.in_doubt and self._feed.pending() == 0:
                self.index.in_doubt.clear()
            if not busy:
                self.guard.writable = self.reach.writable
                self.guard.note_idle()
                self.index.changed |= bool(self._lingering)

    def protect_until_idle(self, paths: Iterable[str]) -> None:
        workspace = self._places.workspace
        self._add_sources(frozenset(path for path in paths if is_within(parent_of(path), workspace)))
        self.index.changed = True

    def searched_in_part(self) -> list[str]:
        return sorted(self._outside.cut_short)

    def read_only_by_rule(self) -> list[str]:
        """What only a mask keeps from being written. A protected path can be restored instead."""
        ruled = self.masks.read_only & self.index.masked.keys()
        return [path for path in ruled if within_any(path, self.reach.writable)]

    def working_trees(self, repository: Repository | None) -> dict[str, str]:
        """The top of each working tree, with its git folder."""
        trees = {parent_of(path): path for path in self.index.git_folders if path.endswith("/.git")}
        for path in self.index.guarded:
            if path.endswith("/.git") and (target := pointer_target(path)):
                trees[parent_of(path)] = os.path.realpath(target)
        return trees | ({repository.top: repository.folder} if repository else {})

    def _plain_moves(self, moves: dict[str, str]) -> dict[str, str]:
        workspace = self._places.workspace
        placed = ((join(workspace, old), join(workspace, new)) for old, new in moves.items())
        return {old: new for old, new in placed if stays_plain(self.policy, old, new)}

    def _find_link_targets(self) -> dict[str, object]:
        """A link's mask lies on its target, which can be replaced with no news of the link."""
        targets = {link: real_path(link) for link in self.index.links}
        return {link: (path, signature(path)) for link, path in targets.items()}

    def _follow_sources(self) -> None:
        index = self.index
        sources = mask_paths.sources_of(self._places, index, self.guard)
        if self.busy:
            self._add_sources(sources)
        else:
            self.guard.adopt_only(index.guard_also(sources))

    def _add_sources(self, sources: frozenset[str]) -> None:
        """A command can swap a link just as it is read. That must neither free a path nor vouch for one."""
        added = self.index.guard_also(sources | self.index.sources) - self.guard.ledger.kept.keys()
        self.guard.adopt_only(
            path for path in added if "/.git/" not in f"{path}/" and not is_protected(self._places, path)
        )

    def _mask_for(self, path: str, is_folder: bool) -> PathMask | None:
        return self._facts.settle(lambda facts: mask_for(self.policy, facts, path, is_folder))

    def _take_in_outside(self, afresh: bool) -> None:
        """What is found in a place that no command could reach before is the user's."""
        known = (self._places.workspace, *self._outside.trees)
        self._cover_outside(afresh)
        index = self.index
        self.guard.adopt_only([path for path in index.touched if not within_any(path, known)])
        self.guard.ledger.bare.update(
            path for path in index.git_folders if index.is_bare(path) and not within_any(path, known)
        )

    def _cover_outside(self, afresh: bool) -> None:
        places = self._places
        shown = (*self.reach.readable, *self.reach.writable, *self._opened)
        singles = dict.fromkeys(places.protected, False) | dict.fromkeys(places.secrets, True)
        for path in (*singles, *self.policy.ruled_places, f"{places.home}/.ssh"):
            singles.pop(path, None)
            if not is_within(path, places.workspace) and (found := self._mask_for(path, os.path.isdir(path))):
                singles[path] = found.hidden
        closed = [*places.own, places.workspace, *(path for path in singles if singles[path])]
        roots = {*self._facts.settle(partial(mask_roots, self.policy)), *self._opened}
        roots -= {*places.protected} - {*places.searched}
        trees = [root for root in roots if not within_any(root, closed)]
        self._single_paths = singles
        self._outside.cover(trees, [path for path in singles if within_any(path, shown)], afresh)
        self.guard.writable = tuple({*self.guard.writable, *self.reach.writable})
        self.index.changed = True


def _path_rules(policy: Policy) -> set[tuple[str, str]]:
    return {(rule.verdict, str(rule)) for rule in policy.rules if rule.kind in ("read", "write")}
