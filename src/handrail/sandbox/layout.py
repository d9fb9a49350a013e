"""From a spec and a profile to what is where, and with which rights. All backends start from this."""

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from handrail.core.paths import ancestors, is_within, outermost, parent_of, within_any
from handrail.core.ports.sandbox import Masks, SandboxSpec
from handrail.sandbox.wsl import windows_drives

DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
Mask = tuple[str, tuple[str, ...]]
"""Its kind, named as in `Masks`, and the paths under it that stay as they are."""
_LONGEST_MASK = 4000 if sys.platform == "linux" else 1000
"""In bytes. Short of the kernel's limit on a path, since bwrap puts a folder of its own in front."""


@dataclass(frozen=True, order=True)
class TemporaryFolder:
    """A folder in which a path may be created, and the host folder that takes its place."""

    folder: str
    source: str
    was_hidden: bool
    linked: tuple[str, ...] = ()
    """The files of the folder that the temporary folder holds as hard links, so that they need no mount."""


@dataclass(frozen=True)
class Profile:
    """How one spawner differs from the spec. The default is the normal profile."""

    read_only: bool = False
    overlay: str | None = None
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    write_all: bool = False
    temporary_folders: tuple[TemporaryFolder, ...] = ()
    heeds_masks: bool = False

    @property
    def offline(self) -> bool:
        return self.read_only or self.overlay is not None


def follow(path: str) -> tuple[str, dict[str, str]] | None:
    """Where a path leads, and the links on the way. None if it leads nowhere."""
    links: dict[str, str] = {}
    reached, remaining = "/", path.split("/")[::-1]
    for _ in range(4096):
        if not remaining:
            return (reached, links) if os.path.lexists(reached) else None
        step = os.path.normpath(os.path.join(reached, remaining.pop()))
        try:
            links[step] = os.readlink(step)
        except OSError:
            reached = step
        else:
            remaining += links[step].split("/")[::-1]
            reached = "/" if links[step].startswith("/") else reached
    return None


def mask_point(path: str) -> str:
    """Where its mask goes: on the path, or if that is too long to name, on the nearest folder that is not."""
    while len(os.fsencode(path)) > _LONGEST_MASK:
        path = parent_of(path)
    return path


class Layout:
    """The trees that one profile reaches, resolved once."""

    def __init__(self, spec: SandboxSpec, profile: Profile) -> None:
        self.spec, self.profile = spec, profile
        self.own = tuple(os.path.realpath(path) for path in (*spec.own, spec.scratch))
        self.private = (spec.private_tmp, spec.private_home, spec.outputs)
        self.links: dict[str, str] = {}
        self._opened_to_read = self._resolve(profile.read)
        self.opened_to_write = self._resolve(profile.write)
        self.sockets = [] if profile.offline else self._resolve(spec.sockets)
        for real, links in filter(None, map(follow, spec.workspace_links)):
            self.links |= links if real == spec.workspace else {}
        everything = ["/"] if profile.write_all else []
        changeable = [spec.workspace, *self._resolve(spec.writable), *self.opened_to_write, *everything]
        exact = set(spec.exact)
        shown = (path for path in spec.readable if path not in exact or os.path.realpath(path) == path)
        self.readable = [*self._resolve(shown), *self._opened_to_read, *self.sockets, *self.private]
        self.writable = [spec.private_tmp] if profile.read_only else [spec.private_tmp, spec.private_home]
        (self.readable if profile.offline else self.writable).extend(changeable)
        if profile.overlay:
            self.writable.append(spec.workspace)

    def _resolve(self, paths: Iterable[str]) -> list[str]:
        """Leaves out what is missing, is Handrail's own, or goes through a link that a command could make."""
        changeable = (self.spec.workspace, *self.spec.writable, *self.private)
        resolved = []
        for real, links in filter(None, map(follow, paths)):
            planted = any(within_any(os.path.dirname(link), changeable) for link in links)
            is_own = within_any(real, self.own) and not within_any(real, self.private)
            if not planted and not is_own and real != "/dev" and not is_within(real, "/proc"):
                resolved.append(real)
                self.links |= links
        return resolved

    @property
    def has_private_tmp(self) -> bool:
        """Not if the spec names the host's."""
        return "/tmp" not in (self.spec.workspace, *self.spec.readable, *self.spec.writable)

    def own_mounts(self) -> list[str]:
        """Where a sandbox with mounts has scratch folders in place of the host's."""
        return ["/dev/shm", *(["/tmp"] if self.has_private_tmp else [])]

    def node_projects(self) -> list[str]:
        """Those above the workspace that are partly shown. Yarn has to list them to find their packages."""
        parts = ("package.json", "node_modules")
        above = ancestors(self.spec.workspace)
        return [top for top in above if all(f"{top}/{part}" in self.readable for part in parts)]

    def covered(self, mounts: bool) -> dict[str, bool]:
        """Of each tree, whether changes to it are saved. The innermost one decides."""
        own_tmp = ["/tmp"] if mounts and self.has_private_tmp else []
        trees = dict.fromkeys(() if self.profile.offline else (*self.writable, *self.profile.write), True)
        # Without mounts all of /dev/shm is open, so what guards a folder there has to take in the rest.
        shared = {
            "/dev/shm": not mounts
            and any(is_within(tree, "/dev/shm") for tree in trees if tree not in self.private)
        }
        return shared | trees | dict.fromkeys((*self.private, *own_tmp, "/dev", "/proc", "/sys"), False)

    def socket_folders(self) -> list[str]:
        """Where any Unix socket may be connected to. A workspace that is a whole home holds the user's."""
        if self.profile.offline:
            return []
        is_home = is_within(self.spec.private_home, self.spec.workspace)
        return [self.spec.private_tmp, self.spec.private_home, *([] if is_home else [self.spec.workspace])]

    def masks(self, masks: Masks) -> dict[str, Mask]:
        """Those that matter to this profile, less what it lifts."""
        writes = {*self.opened_to_write, *(each.folder for each in self.profile.temporary_folders)}
        opened = {*self._opened_to_read, *writes}
        uncovered = {path for path in self._opened_to_read if within_any(path, masks.hidden)}
        read_only = [
            path for path in (masks.read_only | uncovered) - writes if within_any(path, self.writable)
        ]
        pinned = masks.pinned.union(*map(ancestors, self.own))
        found: dict[str, Mask] = {}
        for kind, paths, spared in (
            ("pinned", filter(self._may_rename, pinned), set()),
            ("read_only", read_only, writes),
            ("hidden", self._hidden(masks, opened), {*opened, *self.private, self.spec.workspace}),
        ):
            # What is too long for a mask of its own may hold the very path that a mask above stands for.
            spared = {at for at in spared if at == mask_point(at)}
            for path in map(mask_point, paths):
                found[path] = (kind, outermost(at for at in spared if at != path and is_within(at, path)))
        return {path: mask for path, mask in found.items() if not is_masked(path, found, "hidden")}

    def _hidden(self, masks: Masks, opened: set[str]) -> Iterator[str]:
        trees = {*self.readable, *self.writable}.difference(self.private)
        above_trees = {folder for tree in trees for folder in ancestors(tree)}
        drives = windows_drives() if self.profile.write_all else ()
        sockets = self.spec.sockets if self.profile.offline else ()
        for path in (*(masks.hidden.union(drives, sockets) - opened), *self.own):
            is_in_view = path in trees or path in above_trees or not trees.isdisjoint(ancestors(path))
            if is_in_view and path not in self.private:
                yield path

    def _may_rename(self, path: str) -> bool:
        is_temporary = within_any(path, (each.folder for each in self.profile.temporary_folders))
        is_in_writable = path != "/" and within_any(os.path.dirname(path), self.writable)
        return is_in_writable and not is_temporary and not self._is_replaced(path)

    def _is_replaced(self, path: str) -> bool:
        """Whether it lies where commands see the private /tmp, and not the host's."""
        inside = [tree for tree in self.writable if is_within(tree, "/tmp")]
        return self.has_private_tmp and is_within(path, "/tmp") and not within_any(path, inside)


def is_masked(path: str, masks: dict[str, Mask], *kinds: str) -> bool:
    """Whether a folder above it has a mask of such a kind, which does not spare it."""
    covers = (masks[above] for above in ancestors(path) if above in masks)
    return any(kind in kinds and not within_any(path, spared) for kind, spared in covers)
