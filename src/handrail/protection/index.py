"""An index of the entries that need a mask or a guard, kept current without walking everything again."""

import os
import stat
from collections.abc import Callable, Iterable, Mapping

from handrail.core.paths import holder_in, join, lineage, name_of, outermost, parent_of
from handrail.core.places import Places
from handrail.files.disk import link_target, look
from handrail.files.walk import walk
from handrail.policy.compile import PathMask
from handrail.policy.protected import AGENT_SETTINGS, GIT_CONTROLS, is_protected
from handrail.policy.secret_files import secret_kind
from handrail.protection.repository import SHAPE_NAMES, has_git_shape

MaskFor = Callable[[str, bool], PathMask | None]
"""What the policy wants for a path, given whether it is a folder."""

_GIT_BULK = frozenset({"objects", "refs", "logs", "lfs"})
_MOST_IN_DOUBT = 10_000


class ProtectionIndex:
    """`changed` and `touched` gather news for the user of the index, who resets them."""

    def __init__(self, places: Places, mask_for: MaskFor, is_plain: Callable[[str], bool]) -> None:
        self._places = places
        self._mask_for = mask_for
        self._is_plain = is_plain
        self.masked: dict[str, PathMask] = {}
        """What rules hide or make read-only."""
        self.guarded: set[str] = set()
        """Protected paths. What lies under one is not listed."""
        self.git_folders: set[str] = set()
        self.links: set[str] = set()
        """The symbolic links among all these."""
        self.twins: dict[str, str] = {}
        """Hard links to a masked or guarded file, each with that file."""
        self.unlistable: set[str] = set()
        self.sources: frozenset[str] = frozenset()
        """Paths to guard because git or a protected link leads to them."""
        self._settings = [join(places.workspace, name) for name in AGENT_SETTINGS]
        self.approaches = _folders_above([*self._settings, *places.protected])
        """A link in the place of one of these would lead a guarded path elsewhere."""
        self.changed = False
        self.touched: set[str] = set()
        """The guarded paths that may have changed."""
        self.in_doubt: set[str] = set()
        """Where it has looked. Its user clears this once it is sure that no folder moved meanwhile."""
        self.telling: set[str] = set()
        """The outermost entries that are not plain. One that has no mask may need one elsewhere.

        Also each whose name allows a secret.
        """
        self._inodes: dict[int, str] = {}
        self._holders: set[str] = set()
        self._seek_twins = False

    def update(self, paths: Iterable[str], visit: Callable[[str], bool] | None = None) -> None:
        """Look again at these paths and all under them. `visit` may keep the walk out of a folder."""
        tops = outermost(map(self._scope, outermost(paths)))
        self._forget(tops)
        self._doubt(tops)
        for path in tops:
            if (found := look(path)) is None:
                continue
            self._note(path, stat.S_ISDIR(found.st_mode), found.st_ino)
            if stat.S_ISDIR(found.st_mode):
                self._walk(path, visit)
        if self._seek_twins:
            self._seek_twins = False
            self._doubt([self._places.workspace])
            self._walk(self._places.workspace, None)

    def follow_moves(self, paths: Iterable[str], moves: Mapping[str, str]) -> None:
        """As `update`, but in a folder that moved it looks only at what it knew there.

        `moves` has old paths with their new ones. Nothing in these folders has changed, and what was plain
        in them still is.
        """
        unknown, partly_unknown = self.in_doubt | self.unlistable, _folders_above(self.in_doubt)
        sure = {
            old: new
            for old, new in moves.items()
            if not (holder_in(unknown, old) or old in partly_unknown or new in self.approaches)
        }
        known = (*self.telling, *self.guarded, *self.git_folders, *self.twins, *self.unlistable)
        carried = [sure[old] + path[len(old) :] for path in known if (old := holder_in(sure, path))]
        arrived = set(sure.values())
        self.update([*paths, *moves, *moves.values()], lambda folder: folder not in arrived)
        self.update(carried)

    def guard_also(self, sources: frozenset[str]) -> frozenset[str]:
        """Make these the sources, and give those that came or went, with the links above them."""
        approaches = _folders_above([*self._settings, *self._places.protected, *sources])
        differing = (sources ^ self.sources).union(filter(link_target, approaches ^ self.approaches))
        self.sources, self.approaches = sources, approaches
        self.update(differing)
        return differing

    def is_bare(self, git_folder: str) -> bool:
        return "/.git/" not in f"{git_folder}/" and git_folder not in self._places.git_folders

    def _scope(self, path: str) -> str:
        """How much must be looked at when this path changes."""
        parent = parent_of(path)
        may_reshape = name_of(path) in SHAPE_NAMES and not self._is_in_bulk(parent)
        if may_reshape and _is_git_folder(parent) != (parent in self.git_folders):
            path = parent
        return holder_in(self.guarded, parent) or path

    def _is_in_bulk(self, folder: str) -> bool:
        """Whether it is among git's objects or refs. Nothing there runs, but a secret can be moved there."""
        tops = (above for above in lineage(folder) if name_of(above) in _GIT_BULK)
        return any(git in self.git_folders and not self.is_bare(git) for git in map(parent_of, tops))

    def _doubt(self, tops: Iterable[str]) -> None:
        self.in_doubt.update(tops)
        if len(self.in_doubt) > _MOST_IN_DOUBT:
            self.in_doubt = {self._places.workspace}

    def _forget(self, tops: Iterable[str]) -> None:
        if not (held := self._holders.intersection(tops)):
            return
        self.changed = True
        starts = tuple(f"{top}/" for top in held)
        gone = held | {path for path in self._holders if path.startswith(starts)}
        self.touched |= self.guarded & gone
        for paths in (
            self.guarded,
            self.git_folders,
            self.links,
            self.unlistable,
            self.telling,
            self._holders,
        ):
            paths.difference_update(gone)
        self.masked = {path: mask for path, mask in self.masked.items() if path not in gone}
        self.twins = {path: file for path, file in self.twins.items() if path not in gone}
        self._inodes = {inode: path for inode, path in self._inodes.items() if path not in gone}

    def _walk(self, top: str, visit: Callable[[str], bool] | None) -> None:
        is_plain, sources, inodes = self._is_plain, self.sources | self.approaches, self._inodes
        base = join(top, "")

        def enter(prefix: str) -> bool:
            folder = (base + prefix)[:-1] or "/"
            return folder not in self._places.own and (visit is None or visit(folder))

        def on_error(prefix: str, error: OSError) -> None:
            if isinstance(error, PermissionError):
                self.unlistable.add(self._keep((base + prefix)[:-1] or "/"))

        # A place outside the workspace may be named through a link.
        for listing in walk(os.path.realpath(top), enter, on_error):
            start = base + listing.prefix
            folder = start[:-1] or "/"
            may_be_git = folder.endswith("/.git") or "HEAD" in [entry.name for entry in listing.entries]
            is_bulk = self._is_in_bulk(folder)
            if may_be_git and not is_bulk and _is_git_folder(folder):
                self.git_folders.add(self._keep(folder))
            is_git = folder in self.git_folders
            for entry in listing.entries:
                path = start + entry.name
                notable = (
                    is_git or (not is_bulk and "/.git" in path) or path in sources or entry.inode() in inodes
                )
                if notable or not is_plain(path):
                    self._note(path, entry.is_dir(follow_symlinks=False), entry.inode())

    def _note(self, path: str, is_folder: bool, inode: int) -> None:
        if not self._is_plain(path) and (self._is_plain(parent_of(path)) or secret_kind(path)):
            self.telling.add(self._keep(path))
        mask = self._mask_for(path, is_folder)
        by_name = mask is not None and (is_protected(self._places, path) or name_of(path) == ".git")
        in_git = "/.git/" in f"{path}/"
        # Inside .git a name does not tell: a submodule may be called `hooks`.
        guarded = path in self.sources or (by_name and not in_git) or self._controls_git(path, is_folder)
        guarded = guarded or (path in self.approaches and link_target(path) is not None)
        if (guarded or mask) and self._is_in_bulk(parent_of(path)):
            guarded, mask = False, mask if mask and mask.hidden else None
        if guarded and holder_in(self.guarded, parent_of(path)) is None:
            self.guarded.add(path)
            self.touched.add(path)
        if mask and (mask.hidden or not by_name):
            self.masked[path] = mask
        if guarded or path in self.masked:
            self._keep(path)
            self._note_file(path)
        elif (file := self._inodes.get(inode)) and not is_folder and _same_file(path, file):
            self.twins[self._keep(path)] = file

    def _controls_git(self, path: str, is_folder: bool) -> bool:
        name = name_of(path)
        if name in GIT_CONTROLS and parent_of(path) in self.git_folders:
            return True
        return not is_folder and (name == ".git" or ("/.git/" in path and link_target(path) is not None))

    def _note_file(self, path: str) -> None:
        found = look(path)
        if found and stat.S_ISLNK(found.st_mode):
            self.links.add(path)
        elif found and stat.S_ISREG(found.st_mode) and found.st_ino not in self._inodes:
            self._inodes[found.st_ino] = path
            self._seek_twins |= found.st_nlink > 1

    def _keep(self, path: str) -> str:
        self.changed = True
        for above in lineage(path):
            if above in self._holders:
                break
            self._holders.add(above)
        return path


def absolute(workspace: str, relative_paths: set[str] | None) -> list[str]:
    """A feed's news as paths for `ProtectionIndex.update`."""
    if relative_paths is None or not relative_paths.isdisjoint(("", ".")):
        return [workspace]
    return [join(workspace, path) for path in relative_paths]


def _folders_above(paths: Iterable[str]) -> frozenset[str]:
    return frozenset(folder for path in paths for folder in lineage(parent_of(path)))


def _is_git_folder(folder: str) -> bool:
    return folder.endswith("/.git") or has_git_shape(folder)


def _same_file(one: str, other: str) -> bool:
    first, second = look(one), look(other)
    return one != other and first is not None and second is not None and os.path.samestat(first, second)
