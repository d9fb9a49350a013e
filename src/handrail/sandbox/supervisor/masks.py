"""Holes in a view, made with mounts. The kernel is asked what is mounted, as the host changes that too."""

import errno
import os

from . import mounts

Mask = tuple[str, tuple[str, ...]]
"""Its kind (`hidden`, `read_only` or `pinned`), and the paths under it that stay as they are."""

_DENIED_FILE, _DENIED_FOLDER = "/dev/.denied-file", "/dev/.denied-folder"
_NOT_THAT_FILE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES)


def make_covers() -> None:
    """Make what hidden paths are covered with. Without capabilities, root cannot open these either."""
    mounts.make_point(_DENIED_FILE, folder=False)
    mounts.make_point(_DENIED_FOLDER, folder=True, mode=0)


class Masker:
    """Keeps the masks of one view. Use it only while in that view's mount namespace."""

    def __init__(self) -> None:
        self._unmasked_points = mounts.points()
        self._cover_devices = {os.stat(_DENIED_FILE).st_dev}
        self._made: dict[str, Mask] = {}
        self._names: set[str] = set()
        self._stand_ins: dict[str, str] = {}

    def apply(self, wanted: dict[str, Mask], stand_ins: dict[str, str]) -> None:
        # A stand-in that cannot be mounted must not pass for a file that is gone, and so needs no mask.
        self._stand_ins = {
            path: source
            for path, source in stand_ins.items()
            if os.path.isfile(source) and os.path.isfile(path)
        }
        # New masks come first, so that a running job finds no gap.
        self._add_missing(wanted)
        while self._remove_unwanted(wanted):
            self._add_missing(wanted)

    def _add_missing(self, wanted: dict[str, Mask]) -> None:
        points = mounts.points()
        for path, mask in sorted(wanted.items()):
            try:
                if not self._holds(path, mask[0], points):
                    self._add(path, mask)
                    self._made[path] = mask
                elif path not in self._unmasked_points:
                    self._made.setdefault(path, mask)  # It came here with a renamed folder.
            except OSError as error:
                if error.errno not in _NOT_THAT_FILE:
                    raise

    def _holds(self, path: str, kind: str, points: set[str]) -> bool:
        with mounts.Opened(path) as fd:
            if kind == "hidden" and path in self._stand_ins:
                return os.path.samestat(os.fstat(fd), os.stat(self._stand_ins[path]))
            if kind == "hidden":
                return os.fstat(fd).st_dev in self._cover_devices
            return path in points and (kind == "pinned" or bool(os.fstatvfs(fd).f_flag & os.ST_RDONLY))

    def _add(self, path: str, mask: Mask) -> None:
        kind, spared = mask
        kept = {inner: mounts.clone(inner) for inner in spared if os.path.lexists(inner)}
        if kind != "hidden":
            mounts.attach(mounts.clone(path, mounts.READ_ONLY if kind == "read_only" else 0), path)
        elif kept:
            self._cover_with_passage(path, kept)
        elif path in self._stand_ins:
            mounts.attach(mounts.clone(self._stand_ins[path], mounts.READ_ONLY), path)
        else:
            mounts.attach(mounts.clone(_DENIED_FOLDER if os.path.isdir(path) else _DENIED_FILE), path)
        for inner, tree in kept.items():
            mounts.attach(tree, inner)

    def _cover_with_passage(self, path: str, kept: dict[str, int]) -> None:
        with mounts.Opened(path) as fd:
            mounts.mount_new("tmpfs", mounts.name_of(fd), "mode=0111")
        for inner, tree in kept.items():
            mounts.make_point(inner, mounts.is_folder(tree), mode=0o111)
        mounts.set_read_only(path, True)
        self._cover_devices.add(os.stat(path).st_dev)

    def _remove_unwanted(self, wanted: dict[str, Mask]) -> bool:
        """Take off one layer of what is not wanted, and say whether there was any."""
        points = mounts.points()
        removed = False
        for path in sorted(self._renamed_by_host(points, wanted) | self._made.keys(), reverse=True):
            if path not in wanted or wanted[path] != self._made[path]:
                # Otherwise it is kept in mind, since a copy of its mount may lie under that of a folder.
                if path not in points or path in wanted or path in self._unmasked_points:
                    self._made.pop(path, None)
                removed |= path in points and self._remove(path, wanted)
        return removed

    def _renamed_by_host(self, points: set[str], wanted: dict[str, Mask]) -> set[str]:
        """A command can rename the folder of a masked file, which must keep its mask, but not the file."""
        for path, (_, spared) in wanted.items():
            self._names.update(os.path.basename(each) for each in (path, *spared))
        return {path for path in points - self._unmasked_points if os.path.basename(path) not in self._names}

    def _remove(self, path: str, wanted: dict[str, Mask]) -> bool:
        try:
            if any(other.startswith(path + "/") for other in wanted) and not self._holds(
                path, "hidden", set()
            ):
                # Unmounting would lift the masks under it for a moment, so it stays, as a mere pin.
                mounts.set_read_only(path, wanted.get(path, ("",))[0] == "read_only")
                return False
            mounts.detach(path)
        except OSError:
            return False  # It lies under another mount. A mask too many errs on the safe side.
        return True
