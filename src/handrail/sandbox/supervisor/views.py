"""The file system as one profile sees it: a mount namespace that the init builds, and can enter again."""

import os

from . import kernel, mounts
from .masks import Mask, Masker, make_covers

Mount = tuple[str, str, str]
"""A target, a kind and a source, as in the host's `Layout`."""

_FLAGS = {
    "read": mounts.READ_ONLY | mounts.NO_SUID | mounts.NO_DEVICES,
    "write": mounts.NO_SUID | mounts.NO_DEVICES,
    "device": mounts.READ_ONLY | mounts.NO_SUID,
}


class Views:
    """The init's views. It rests in a namespace of its own, from which it still sees the host's files."""

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._views: dict[int, tuple[int, Masker]] = {}
        for name in ("root", "merged", "layers", "shm", "pts"):
            os.makedirs(f"{scratch}/{name}", exist_ok=True)
        mounts.mount_new("tmpfs", f"{scratch}/shm", "mode=1777")
        mounts.mount_new("devpts", f"{scratch}/pts", "newinstance,ptmxmode=0666,mode=0620", mounts.NO_SUID)
        self.home = _current_namespace()

    def create(
        self, key: int, layout: list[Mount], masks: dict[str, Mask], stand_ins: dict[str, str]
    ) -> None:
        """Build a view and stay in it, until `leave`."""
        kernel.call("unshare", kernel.NEW_MOUNTS)
        self._build(layout)
        masker = Masker()
        masker.apply(masks, stand_ins)
        self._views[key] = (_current_namespace(), masker)

    def leave(self) -> None:
        kernel.call("setns", self.home, kernel.NEW_MOUNTS)

    def remask(self, key: int, masks: dict[str, Mask], stand_ins: dict[str, str]) -> None:
        if key in self._views:
            namespace, masker = self._views[key]
            kernel.call("setns", namespace, kernel.NEW_MOUNTS)
            try:
                masker.apply(masks, stand_ins)
            finally:
                self.leave()

    def drop(self, key: int) -> None:
        if key in self._views:
            os.close(self._views.pop(key)[0])

    def _build(self, layout: list[Mount]) -> None:
        trees: dict[str, int] = {}
        try:
            for target, kind, source in layout:
                if kind in _FLAGS:
                    trees[target] = mounts.clone(source, _FLAGS[kind])
                elif kind == "overlay":
                    trees[target] = self._overlay(target, source)
                elif kind == "throwaway":
                    trees[target] = self._overlay(target, self._layers_in_memory())
            root = f"{self._scratch}/root"
            if "/" in trees:
                mounts.attach(trees.pop("/"), root)
            else:
                mounts.mount_new("tmpfs", root, "mode=0755")
            mounts.become_root(root)
            _furnish(layout, trees)
        finally:
            for tree in trees.values():
                os.close(tree)

    def _layers_in_memory(self) -> str:
        folder = f"{self._scratch}/layers"
        mounts.mount_new("tmpfs", folder)
        for name in ("upper", "work"):
            os.mkdir(f"{folder}/{name}", 0o700)
        return folder

    def _overlay(self, lower: str, folder: str) -> int:
        merged = f"{self._scratch}/merged"
        # Named by descriptor, because a comma or colon in a path would be taken for syntax.
        with (
            mounts.Opened(lower) as below,
            mounts.Opened(f"{folder}/upper") as upper,
            mounts.Opened(f"{folder}/work") as work,
        ):
            layers = {"lowerdir": below, "upperdir": upper, "workdir": work}
            options = "".join(f"{name}={mounts.name_of(fd)}," for name, fd in layers.items())
            mounts.mount_new("overlay", merged, options + "userxattr")
        return mounts.clone(merged)


def _furnish(layout: list[Mount], trees: dict[str, int]) -> None:
    for target, kind, source in layout:
        if target in trees:
            mounts.make_point(target, mounts.is_folder(trees[target]))
            mounts.attach(trees.pop(target), target)
        elif kind == "link":
            mounts.make_point(os.path.dirname(target), folder=True)
            os.symlink(source, target)
        elif kind == "empty" and target != "/":
            mounts.make_point(target, folder=True)
            mounts.mount_new("tmpfs", target, "mode=0755")
        elif kind == "pin":
            mounts.make_point(target, folder=True)
            mounts.attach(mounts.clone(target), target)
    make_covers()
    for target, kind, _ in layout:
        if kind == "empty":
            mounts.set_read_only(target, True)


def _current_namespace() -> int:
    return os.open("/proc/self/ns/mnt", os.O_RDONLY)
