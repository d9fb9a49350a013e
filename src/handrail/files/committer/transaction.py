"""The few moves that every change is made of. Each is journalled first, and can be taken back."""

import errno
import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress

from handrail.files import nofollow
from handrail.files.committer.content import Fill, copy_content
from handrail.files.committer.journal import TEMPORARY_PREFIX, Journal, Record, identity
from handrail.files.nofollow import Parent, status_in
from handrail.files.walk import entries_under

Make = Callable[[int, str], object]
"""Creates an entry that is not a folder, given a folder's descriptor and a free name."""

_NEW_FILE = os.O_RDWR | os.O_CREAT | os.O_EXCL
# The owner is another, the folder is read-only, or the file is a mount of its own.
_CANNOT_REPLACE = (errno.EPERM, errno.EACCES, errno.EINVAL, errno.EBUSY, errno.EXDEV, errno.EROFS)


class Stale(OSError):
    """A path is no longer as it was when the change was planned."""

    def __init__(self, path: str) -> None:
        super().__init__(0, "it has changed since the call was planned", path)


def new_file(*fills: Fill, permissions: int = 0o600) -> Make:
    def make(folder: int, name: str) -> None:
        file = os.open(name, _NEW_FILE, permissions, dir_fd=folder)
        try:
            for fill in fills:
                fill(file)
        finally:
            os.close(file)

    return make


def new_symlink(points_to: str) -> Make:
    return lambda folder, name: os.symlink(points_to, name, dir_fd=folder)


def new_node(mode: int) -> Make:
    """A FIFO, or a socket that no one listens on."""

    def make(folder: int, name: str) -> None:
        os.mknod(name, mode, dir_fd=folder) if stat.S_ISSOCK(mode) else os.mkfifo(name, dir_fd=folder)
        nofollow.change_mode(folder, name, stat.S_IMODE(mode))

    return make


def new_hard_link(existing: str) -> Make:
    def make(folder: int, name: str) -> None:
        with Parent(existing) as (source_folder, source):
            os.link(source, name, src_dir_fd=source_folder, dst_dir_fd=folder, follow_symlinks=False)

    return make


class ChangeObserver:
    """Is told of a transaction's moves. This one takes no notice."""

    def see(self, path: str) -> None:
        """The path is about to be touched."""

    def takes_whole(self, path: str) -> bool:
        """Whether to hear of its move through `moved`, and not as of two paths that are touched."""
        return True

    def moved(self, source: str, target: str) -> None:
        """It has been renamed, with all that is in it."""

    def left(self, path: str, status: os.stat_result, content: bytes) -> None:
        """The file that has just been put there holds this."""

    def look_last_under(self, folder: str) -> None:
        """The folder is about to lose the permission to enter it."""


class Transaction:
    """Paths are absolute and resolved."""

    def __init__(self, journal: Journal, observer: ChangeObserver) -> None:
        self.token = os.urandom(6).hex()
        self.observer = observer
        self._journal = journal
        self._prefix = f"{TEMPORARY_PREFIX}{self.token}-"
        self._names = 0
        self.hold = journal.hold
        journal.open(self.token)

    def place(self, path: str, make: Make, replacing: os.stat_result | None = None) -> os.stat_result:
        """Put a new entry where nothing is, or in place of `replacing`. Readers see the one or the other."""
        self.observer.see(path)
        with Parent(path) as (folder, name):
            staged_path, staged = self._beside(path)
            self._journal.note(Record("staged", staged_path), folder)
            try:
                make(folder, staged)
                made = os.stat(staged, dir_fd=folder, follow_symlinks=False)
                if not (replacing and self._swap(path, folder, staged, identity(made), replacing)):
                    self._journal.note(Record("created", path, detail=identity(made)), folder)
                    nofollow.rename_to_free(folder, staged, folder, name)
            except OSError:
                # The caller may go on in another way, and then nothing is rolled back.
                with suppress(OSError):
                    os.unlink(staged, dir_fd=folder)
                raise
        return made

    def write(
        self, path: str, fill: Fill, dress: Fill, replacing: os.stat_result, names: int = 1
    ) -> os.stat_result | None:
        """Replace a regular file. `dress` gives the new one its owner and mode.

        Where that is not permitted, the file is overwritten instead and the answer is None, unless it
        has more hard links than the `names` that may change with it.
        """
        try:
            return self.place(path, new_file(fill, dress), replacing)
        except OSError as error:
            if error.errno not in _CANNOT_REPLACE or replacing.st_nlink > names:
                raise
        self.overwrite(path, fill)
        return None

    def make_folder(self, path: str, permissions: int = 0o777) -> None:
        self.observer.see(path)
        with Parent(path) as (folder, name):
            if status_in(folder, name):
                raise Stale(path)
            # Staged, so that the journal knows its inode before anyone can rename it.
            staged_path, staged = self._beside(path)
            self._journal.note(Record("staged", staged_path), folder)
            os.mkdir(staged, permissions, dir_fd=folder)
            inode = os.stat(staged, dir_fd=folder, follow_symlinks=False).st_ino
            self._journal.note(Record("made folder", path, detail=str(inode)), folder)
            nofollow.rename_to_free(folder, staged, folder, name)

    def change_mode(self, path: str, permissions: int) -> None:
        self.observer.see(path)
        with Parent(path) as (folder, name):
            mode = os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode
            if (old := stat.S_IMODE(mode)) != permissions:
                if stat.S_ISDIR(mode) and not permissions & stat.S_IXUSR:
                    self.observer.look_last_under(path)
                self._journal.note(Record("changed mode", path, detail=str(old)), folder)
                nofollow.change_mode(folder, name, permissions)

    def remove(self, path: str, contents: Iterable[str] = ()) -> None:
        self.announce((path, *(f"{path}/{entry}" for entry in contents)))
        with Parent(path) as (folder, name):
            self._set_aside(path, folder, name)

    def move(self, source: str, target: str, whole: bool = False) -> None:
        if not (whole := whole or self.observer.takes_whole(source)):
            self.announce((source, target))
        with Parent(source) as (source_folder, source_name), Parent(target) as (folder, name):
            inode = os.stat(source_name, dir_fd=source_folder, follow_symlinks=False).st_ino
            self._journal.note(Record("moved", source, target, str(inode)), source_folder, folder)
            nofollow.rename_to_free(source_folder, source_name, folder, name)
        if whole:
            self.observer.moved(source, target)

    def temporary_name(self, folder: str) -> str:
        return self._beside(f"{folder.rstrip('/')}/")[0]

    def announce(self, paths: Iterable[str]) -> None:
        """These are about to change along with another path."""
        for path in paths:
            self.observer.see(path)

    def entries_under(self, path: str) -> list[str]:
        """As `walk.entries_under`, less what this transaction has set aside."""
        return [entry for entry in entries_under(path) if self._prefix not in entry]

    def overwrite(self, path: str, fill: Fill) -> None:
        self.observer.see(path)
        with Parent(path) as (folder, name):
            file, _ = nofollow.open_regular(folder, name, os.O_RDWR)
            try:
                self._back_up(path, folder, file)
                # Cutting the file only afterwards keeps its blocks, which taking this back would need.
                fill(file)
                os.ftruncate(file, os.lseek(file, 0, os.SEEK_CUR))
            finally:
                os.close(file)

    def _back_up(self, path: str, folder: int, file: int) -> None:
        backup, _ = self._beside(self._journal.path)
        self._journal.note(Record("staged", backup + "~"))
        with open(backup + "~", "xb", opener=lambda at, flags: os.open(at, flags, 0o600)) as saved:
            copy_content(file, saved.fileno())
        self._journal.note(Record("overwritten", path, backup), folder)
        os.rename(backup + "~", backup)

    def _swap(self, path: str, folder: int, staged: str, made: str, replacing: os.stat_result) -> bool:
        """False if the file system has no hard links, and the old entry was only moved out of the way."""
        name = path.rpartition("/")[2]
        aside_path, aside = self._beside(path)
        try:
            if identity(status_in(folder, name)) != identity(replacing):
                raise Stale(path)
            self._journal.note(Record("replaced", path, aside_path, made), folder, folder)
            os.link(name, aside, src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.EMLINK):
                raise
            self._set_aside(path, folder, name)
            return False
        os.rename(staged, name, src_dir_fd=folder, dst_dir_fd=folder)
        return True

    def _set_aside(self, path: str, folder: int, name: str) -> None:
        aside_path, aside = self._beside(path)
        self._journal.note(Record("set aside", path, aside_path), folder, folder)
        os.rename(name, aside, src_dir_fd=folder, dst_dir_fd=folder)

    def _beside(self, path: str) -> tuple[str, str]:
        self._names += 1
        name = f"{self._prefix}{self._names}"
        return f"{path.rpartition('/')[0]}/{name}", name
