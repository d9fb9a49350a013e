"""Which changes to protected files need no question: harmless settings, and versions of the user's own."""

import stat
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice

from handrail.core.changes import Version
from handrail.core.errors import SandboxError
from handrail.core.paths import is_within, name_of, parent_of, shown_from, within_any
from handrail.core.places import Places
from handrail.files.session_folders import SessionFolders
from handrail.policy.protected import GIT_CONFIGS, is_protected
from handrail.protection.git_objects import GitObjects, StartGit, TreeEntry, object_id, running_git
from handrail.protection.git_settings import risky_changes
from handrail.protection.led_to import UNREADABLE, files_behind, readable_version
from handrail.protection.repository import POINTERS, find_repository, has_git_shape
from handrail.protection.tips import AGENT, USER, Tips

MOST_COMMITS = 10_000

Edit = tuple[Version | None, Version | None]
"""Before and after."""
Stored = tuple[str, Version | None]
"""A path, and what a commit is to hold there."""


class Vouching:
    def __init__(self, places: Places, folders: SessionFolders, start_git: StartGit) -> None:
        self._places, self._folders, self._start_git = places, folders, start_git
        self._tips: Tips | None = None
        self.may_have_moved = True
        """Whether a ref in the workspace may have changed since the tips were recorded."""
        self._passed: dict[str, list[Version | None]] = {}
        """What a path has held since the user last changed it, which `git stash pop` may bring back."""

    def record_tips(self, by_user: bool) -> None:
        places = self._places
        if self.may_have_moved:
            repository = find_repository(places.workspace, places.home, places.own)
            if repository != (self._tips and self._tips.repository):
                self._tips = Tips(repository, self._folders, self._start_git) if repository else None
        if self._tips and (self.may_have_moved or places.git_folders):
            self.may_have_moved = not self._tips.record(USER if by_user else AGENT)
        else:
            self.may_have_moved = False

    def vouched(self, edits: Mapping[str, Edit], whole: frozenset[str]) -> frozenset[str]:
        """`whole` are the files that were replaced as git replaces its config. It may run git."""
        edits = {path: edit for path, edit in edits.items() if not _widens_rights(*edit)}
        found = {path for path in edits if self._is_harmless(path, *edits[path], path in whole)}
        tracked = {
            path: edit for path, edit in edits.items() if path not in found and self._may_be_tracked(path)
        }
        found |= {path for path, (old, new) in tracked.items() if self._was_passed(path, old, new)}
        # A file may go only if it is tracked: every commit lacks one that is not.
        needed: dict[str, list[Stored]] = {
            path: [] if path in found else [(path, after)] if after else [(path, before), (path, None)]
            for path, (before, after) in tracked.items()
        }
        for path, (_, after) in tracked.items():
            needed[path] += self._brought_by(path, after)
        committed = self._committed_by_user({each for wanted in needed.values() for each in wanted})
        return frozenset(found - needed.keys()).union(
            path for path in needed if committed.issuperset(needed[path])
        )

    def note_landed(self, path: str, edit: Edit, by_user: bool = False) -> None:
        """What the user takes back must not return unasked."""
        before, after = edit
        passed = self._passed.get(path, [])
        self._passed[path] = (
            [after] if by_user else [*(passed if passed[-1:] == [before] else [before]), after]
        )

    def risky_settings(self, path: str, before: Version | None, after: Version | None) -> list[str] | None:
        """None if it is not a git config that can be read."""
        is_file = all(each is None or stat.S_ISREG(each.mode) for each in (before, after))
        if not (is_file and name_of(path) in GIT_CONFIGS and has_git_shape(parent_of(path))):
            return None
        old, new = (each.content if each else b"" for each in (before, after))
        return risky_changes(old, new, path, self._places)

    def _is_harmless(self, path: str, before: Version | None, after: Version | None, is_whole: bool) -> bool:
        if all(each is None or stat.S_ISDIR(each.mode) for each in (before, after)):
            return name_of(path) != ".git" and bool(before or after)
        name, own = name_of(path), self._tips and self._tips.repository
        if name in GIT_CONFIGS:
            is_replaced = is_whole if after else name != "config"
            return is_replaced and self.risky_settings(path, before, after) == []
        if name in POINTERS:
            # As when a worktree is removed.
            return after is None and not (own and parent_of(path) in (own.top, own.folder))
        is_sample = name.endswith(".sample") and name_of(parent_of(path)) == "hooks"
        holder = parent_of(parent_of(path))
        # `git init` copies the samples before it gives the folder its shape.
        is_new = holder.endswith(".git") and not is_protected(self._places, holder)
        return is_sample and (is_new or has_git_shape(holder))

    def _may_be_tracked(self, path: str) -> bool:
        places = self._places
        is_ours = is_within(path.lower(), f"{places.workspace.lower()}/.handrail")
        is_of_git = "/.git/" in f"{path.lower()}/" or within_any(path, places.git_folders)
        return is_within(path, places.workspace) and not (is_ours or is_of_git)

    def _was_passed(self, path: str, before: Version | None, after: Version | None) -> bool:
        passed = self._passed.get(path, [])
        return passed[-1:] == [before] and after in passed

    def _brought_by(self, path: str, version: Version | None) -> Iterator[Stored]:
        """What a link leads to was an ordinary file while the link was away."""
        for file in files_behind(path, None, version):
            if is_within(file, self._places.workspace) and not is_protected(self._places, file):
                yield file, readable_version(file)
            elif within_any(file, self._places.own):
                yield path, UNREADABLE

    def _committed_by_user(self, wanted: set[Stored]) -> set[Stored]:
        found: set[Stored] = set()
        if not (wanted and (tips := self._tips)):
            return found
        git = running_git(self._start_git, tips.repository.folder, "cat-file", "--batch")
        with suppress(OSError, SandboxError), git as batch:
            objects, ordered = GitObjects(batch), tips.in_order()

            def holds(tree: str, stored: Stored) -> bool:
                with suppress(LookupError):
                    return _is_stored_as(
                        stored[1], objects.entry_at(tree, shown_from(tips.repository.top, stored[0]))
                    )
                return False

            # A commit of the user's inherits what a command has committed below it.
            first: dict[Stored, int] = {}
            for tree, place in _agents_trees(ordered, objects):
                first |= {each: place for each in wanted - first.keys() if holds(tree, each)}
            for tree, place in islice(_users_trees(ordered, objects), MOST_COMMITS):
                found |= {
                    each
                    for each in wanted - found
                    if place < first.get(each, place + 1) and holds(tree, each)
                }
                if found == wanted:
                    break
        return found


def _agents_trees(tips: list[tuple[str, str]], objects: GitObjects) -> Iterator[tuple[str, int]]:
    """Each with the place of its tip in the record."""
    for place, (by, tip) in enumerate(tips):
        with suppress(LookupError):
            if by == AGENT and (tree := objects.links_of(tip)[0]):
                yield tree, place


def _users_trees(tips: list[tuple[str, str]], objects: GitObjects) -> Iterator[tuple[str, int]]:
    """The nearest to a tip first. The way back from a tip ends at what a command had brought in before it."""
    agents = {tip: place for place, (by, tip) in enumerate(tips) if by == AGENT}
    waiting = deque((tip, place) for place, (by, tip) in reversed(list(enumerate(tips))) if by == USER)
    seen: dict[str, int] = {}
    while waiting:
        commit, place = waiting.popleft()
        if seen.get(commit, len(tips)) <= place or agents.get(commit, place) < place:
            continue
        seen[commit] = place
        with suppress(LookupError):
            tree, parents = objects.links_of(commit)
            waiting += ((parent, place) for parent in parents)
            yield from [(tree, place)] if tree else []


def _is_stored_as(version: Version | None, entry: TreeEntry | None) -> bool:
    if version is None or entry is None:
        return version is None and entry is None
    if version is UNREADABLE:
        return False
    is_link, may_run = stat.S_ISLNK(version.mode), version.mode & stat.S_IXUSR
    # Git may have turned its line ends round on the way out.
    contents = {version.content, version.content.replace(b"\r\n", b"\n")}
    mode = b"120000" if is_link else b"100755" if may_run else b"100644"
    return entry[0] == mode and any(object_id(b"blob", each, entry[1]) == entry[1] for each in contents)


def _widens_rights(before: Version | None, after: Version | None) -> bool:
    return bool(after and after.mode & stat.S_IWOTH and not (before and before.mode & stat.S_IWOTH))
