"""Opening a path to be created, replaced or removed, without opening the folder that it is in.

A mount needs something to mount on, and cannot be renamed over. So the command gets a temporary folder in
that one's place, and only what it did to the approved paths is carried over when it has ended.
"""

import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress

from handrail.core.errors import Failed
from handrail.core.paths import ancestors, is_within, within_any
from handrail.core.wording import listed, visible
from handrail.sandbox.layout import TemporaryFolder


class TemporaryFolders:
    def __init__(self, missing: Sequence[str], files: Sequence[str], scratch: str) -> None:
        self._scratch = scratch
        self._folders: dict[str, str] = {}
        self._new = {path: self._place_for(path) for path in missing}
        self._linked: dict[str, tuple[str, os.stat_result]] = {}
        for path in files:
            with suppress(OSError):  # It is then mounted, and can still be written in place.
                self._link(path)
        self._lock = threading.Lock()

    def describe(self, hidden: Collection[str]) -> tuple[TemporaryFolder, ...]:
        return tuple(
            TemporaryFolder(folder, source, within_any(folder, hidden), tuple(self._linked_in(folder)))
            for folder, source in self._folders.items()
        )

    def land(self) -> None:
        """Raises `Failed`, once, for what could not be kept."""
        with self._lock:
            strays = [path for pair in self._folders.items() for path in self._strays(*pair)]
            new, linked = self._new, self._linked
            self._folders, self._new, self._linked = {}, {}, {}
            for path, made in new.items():
                if os.path.lexists(made) and _has_no_link_above(made):
                    _move(made, path)
            # A file may have been renamed or packed into a stray, and would be lost with it.
            withheld = [path for path, link in linked.items() if not _land_link(path, *link, bool(strays))]
        if strays or withheld:
            raise Failed(_not_kept(strays, withheld))

    def _place_for(self, path: str) -> str:
        folder = next(above for above in ancestors(path) if os.path.lexists(above))
        if folder not in self._folders:
            self._folders[folder] = tempfile.mkdtemp(prefix="new-", dir=self._scratch)
        return os.path.join(self._folders[folder], os.path.relpath(path, folder))

    def _link(self, path: str) -> None:
        # SQLite's log would be out of sight, and a second one would corrupt a database that is in use.
        if os.path.lexists(f"{path}-wal") or os.stat(path).st_dev != os.stat(self._scratch).st_dev:
            return
        link = self._place_for(path)
        os.link(path, link, follow_symlinks=False)
        self._linked[path] = (link, os.lstat(link))

    def _linked_in(self, folder: str) -> list[str]:
        return [path for path in self._linked if os.path.dirname(path) == folder]

    def _strays(self, folder: str, source: str) -> list[str]:
        """What was made there without approval. A mount point is empty, and the real folder has it too."""
        try:
            names = os.listdir(source)
        except OSError:
            return [folder]
        approved, strays = (*self._new, *self._linked), []
        for path, made in sorted((os.path.join(folder, name), f"{source}/{name}") for name in names):
            if path in approved:
                continue
            if not os.path.islink(made) and any(is_within(each, path) for each in approved):
                strays += self._strays(path, made)
            elif _has_content(made) or not os.path.lexists(path):
                strays.append(path)
        return strays


def _has_content(path: str) -> bool:
    found = os.lstat(path)
    return stat.S_ISREG(found.st_mode) and found.st_size > 0


def _land_link(path: str, link: str, original: os.stat_result, withhold: bool) -> bool:
    """Replace or remove the file, if the command did that to its link. False if that cannot be done."""
    try:
        now = os.lstat(link) if os.path.lexists(link) else None
        if now and os.path.samestat(now, original):
            os.unlink(link)
            return True
        is_untouched = _has_no_link_above(path) and os.path.samestat(os.lstat(path), original)
        if withhold or not is_untouched or (now and not stat.S_ISREG(now.st_mode)):
            return False
        if now:
            os.replace(link, path)
        else:
            os.unlink(path)
    except OSError:
        return False
    return True


def _not_kept(strays: list[str], withheld: list[str]) -> str:
    losses = [f"did not keep {listed(strays)}"] if strays else []
    losses += [f"did not replace or remove {listed(withheld)}"] if withheld else []
    return visible(
        f"The sandbox {' and '.join(losses)}: only the paths that were named are open, not their folder. "
        "To change more there, the folder must be allowed."
    )


def _has_no_link_above(path: str) -> bool:
    return os.path.realpath(os.path.dirname(path)) == os.path.dirname(path)


def _move(made: str, path: str) -> None:
    try:
        if os.path.lexists(path) or not _has_no_link_above(path):
            raise OSError("something else has taken its place")
        os.makedirs(os.path.dirname(path), exist_ok=True)
        shutil.move(made, path)
    except OSError as error:
        raise Failed(f"Could not create {path}: {error}. It is at {made} until the session ends.") from None


class Placeholders:
    """For backends without mounts: the path is made beforehand, as a file if its name has a suffix."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._made: dict[str, bool] = {}
        self._above = {above for path in paths for above in ancestors(path) if not os.path.lexists(above)}
        for path in paths:
            is_file = bool(os.path.splitext(path)[1])
            os.makedirs(os.path.dirname(path) if is_file else path, exist_ok=True)
            if is_file:
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o666))
            os.utime(path, ns=(0, 0))
            self._made[path] = is_file

    def land(self) -> None:
        """Remove those that the command did not touch, and the folders that were made for them."""
        made, above, self._made, self._above = self._made, self._above, {}, set()
        for path, is_file in made.items():
            with suppress(OSError):
                if os.lstat(path).st_mtime_ns == 0 and not (is_file and os.path.getsize(path)):
                    (os.unlink if is_file else os.rmdir)(path)
        for folder in sorted(above, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
