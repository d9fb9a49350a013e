"""Finds where a caller's path leads, as the kernel would for that caller."""

from __future__ import annotations

import errno
import os
import stat

from .. import mounts
from .place import Place, probe
from .stop import Stop, failure

CWD = -100
_MOST_LINKS = 40
_FOLDER = os.O_PATH | os.O_DIRECTORY
_OWN_FDS = "/proc/self/fd/"
_DOTS = ("", ".", "..")


class Resolver:
    def __init__(self, trees: dict[str, bool], shares_view: bool) -> None:
        """`trees` says of each folder whether it is covered. With `shares_view`, commands see our mounts."""
        self._trees = sorted(((path.rstrip("/") + "/", is_) for path, is_ in trees.items()), reverse=True)
        self._shares_view = shares_view
        self._root = -1

    def covers(self, path: str | None) -> bool:
        """Whether it is the host's own file at that path, and one that a person would miss."""
        if path is not None:
            path += "/"
            for tree, is_covered in self._trees:
                if path.startswith(tree):
                    return is_covered
        return False

    def find(
        self,
        stop: Stop,
        start: int,
        spelled: str,
        follow: bool,
        is_root: bool = False,
        holds_any: bool = False,
    ) -> Place:
        """`start` is the caller's descriptor, or `CWD`. With `is_root` it stands for `/` too.

        What lies in the caller's own mounts and is not covered is only named, unless `holds_any` is set.
        """
        if not spelled:
            raise failure(errno.ENOENT)
        is_open_file = spelled.startswith(_OWN_FDS) and (fd := spelled[len(_OWN_FDS) :]).isdecimal()
        if is_open_file and follow and not (is_root or self._shares_view):
            return self.find_open(stop, int(fd), errno.ENOENT)
        link = f"/proc/{stop.thread}/root" if spelled[0] == "/" and not is_root else _link_to(stop, start)
        place = None if is_root else self._find_plain(stop, link, spelled.rstrip("/"), follow, holds_any)
        if place is None:
            walk = _Walk(stop, link, is_root)
            try:
                place = walk.go(spelled, follow) or self._place(stop, walk.path, walk.ends_in_dots, holds_any)
            finally:
                walk.close()
            place.slash = walk.slash
        if spelled[-1] == "/":
            place.slash = "/"
        return place

    def spell(self, stop: Stop, start: int, name: str | None) -> str | None:
        """The covered path of an open file, or of a name from an open folder, were there no link in it."""
        if name is not None and (not _is_plain(name) or name[0] == "/"):
            return name if _is_plain(name) and self.covers(name) else None
        try:
            path = os.readlink(_link_to(stop, start))
        except OSError:
            return None
        path = path if name is None else f"{path}/{name}"
        return path if self.covers(path) else None

    def find_open(self, stop: Stop, fd: int, if_closed: int = errno.EBADF) -> Place:
        link = _link_to(stop, fd)
        try:
            pinned = os.open(link, os.O_PATH)
        except FileNotFoundError:
            raise failure(if_closed) from None
        try:
            if (path := _path_of(pinned))[0] != "/":
                return Place.nameless(pinned, link)
            place = self._place(stop, path, as_itself=False, holds_any=False)
            if place.folder < 0 or (place.status and os.path.samestat(place.status, os.fstat(pinned))):
                place.pinned = pinned
                return place
            place.close()
        except OSError:
            pass
        return Place.nameless(pinned, link)

    def _find_plain(self, stop: Stop, link: str, spelled: str, follow: bool, holds_any: bool) -> Place | None:
        """Most paths have neither a link nor `..` in them, and take no walk."""
        spelled = spelled.removeprefix("./")
        if not _is_plain(spelled):
            return None
        try:
            path = spelled if spelled[0] == "/" else f"{os.readlink(link).rstrip('/')}/{spelled}"
            if path[0] != "/" or path.startswith("/proc"):
                return None
            if self._shares_view or self.covers(path):
                place = Place.at(path)
            elif holds_any:
                place = Place.at(path, root=self._root_of(stop))
            else:
                is_plain = spelled[0] == "/" and probe(path[1:], self._root_of(stop)) in (0, errno.ENOENT)
                return Place(path) if is_plain else None
        except OSError:
            return None
        if follow and place.status and stat.S_ISLNK(place.status.st_mode):
            place.close()
            return None
        return place

    def _root_of(self, stop: Stop) -> int:
        """It is the same for all commands of a spawner."""
        if self._root < 0:
            self._root = os.open(f"/proc/{stop.thread}/root", _FOLDER)
        return self._root

    def _place(self, stop: Stop, path: str, as_itself: bool, holds_any: bool) -> Place:
        if self._shares_view or self.covers(path):
            try:
                return Place.at(path, as_itself)
            except FileNotFoundError:
                # Under an escalation, a new folder is not the host's until the command ends.
                if self._shares_view or path.endswith(" (deleted)"):
                    raise
        elif holds_any:
            return Place.at(path, as_itself, self._root_of(stop))
        return Place(path)


class _Walk:
    """Goes name by name through the caller's own mounts."""

    def __init__(self, stop: Stop, link: str, is_root: bool) -> None:
        self._stop = stop
        self._root = link if is_root else f"/proc/{stop.thread}/root"
        self._folder = -1
        self.ends_in_dots, self.slash = False, ""
        try:
            self._jump(link)
        except FileNotFoundError:
            raise failure(errno.EBADF) from None
        self._top = self.path if is_root else "/"

    def go(self, spelled: str, follow: bool) -> Place | None:
        """Leave the outcome in `path`, unless it is something without a name."""
        names, links = spelled.rstrip("/").split("/")[::-1], 0
        while names:
            name = names.pop()
            self.ends_in_dots = name in _DOTS
            if self.ends_in_dots:
                self._climb(name)
            elif (aim := self._aim_of(name) if names or follow else None) is None:
                self._enter(name, is_last=not names)
            elif (links := links + 1) > _MOST_LINKS:
                raise failure(errno.ELOOP)
            elif not self._is_of_a_process():
                self.slash = "/" if not names and aim[-1] == "/" else self.slash
                names += self._spell_out(aim)
            elif names:
                self._jump(f"{mounts.name_of(self._folder)}/{name}")
            else:
                return self._end_at_open_file(name)
        return None

    def close(self) -> None:
        if self._folder >= 0:
            os.close(self._folder)

    def _aim_of(self, name: str) -> str | None:
        if self.path == "/proc" and name in ("self", "thread-self"):
            process = self._stop.field(b"Tgid:").decode()
            return process if name == "self" else f"{process}/task/{self._stop.thread}"
        try:
            return os.readlink(name, dir_fd=self._folder)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG and self._is_of_a_process():
                return "?"
            if error.errno in (errno.EINVAL, errno.ENOENT):
                return None
            raise

    def _is_of_a_process(self) -> bool:
        """The links there lead to an open file, and not to what their text says."""
        return self.path.startswith("/proc/") and self.path.split("/")[2].isdigit()

    def _spell_out(self, aim: str) -> list[str]:
        if aim[0] == "/":
            self._jump(self._root)
        return aim.rstrip("/").split("/")[::-1]

    def _end_at_open_file(self, name: str) -> Place | None:
        pinned = os.open(name, os.O_PATH, dir_fd=self._folder)
        try:
            aim = _path_of(pinned)
        except OSError:
            aim = "?"
        if not self._is_named(pinned, aim):
            return Place.nameless(pinned, f"/proc/{self._stop.thread}/root{self.path}/{name}")
        os.close(pinned)
        self._reach(aim)
        return None

    def _is_named(self, fd: int, path: str) -> bool:
        try:
            return path[0] == "/" and os.path.samestat(
                os.lstat(f"/proc/{self._stop.thread}/root{path}"), os.fstat(fd)
            )
        except OSError as error:
            return error.errno == errno.ENAMETOOLONG

    def _climb(self, name: str) -> None:
        if name == ".." and self.path != self._top:
            self._hold(os.open("..", _FOLDER, dir_fd=self._folder))
            self._reach(self.path.rpartition("/")[0] or "/")

    def _enter(self, name: str, is_last: bool) -> None:
        if not is_last:
            self._hold(os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=self._folder))
        self._reach(f"{self.path.rstrip('/')}/{name}")

    def _jump(self, link: str) -> None:
        self._hold(os.open(link, _FOLDER))
        self._reach(_path_of(self._folder))
        is_root = link.endswith("/root")
        if not is_root and not self._is_named(self._folder, self.path) and os.fstat(self._folder).st_nlink:
            raise failure(errno.ESTALE)  # Its mount is gone, so there is no telling where it is.

    def _hold(self, folder: int) -> None:
        self.close()
        self._folder = folder

    def _reach(self, path: str) -> None:
        # The kernel lets a process at its own memory and descriptors, also on behalf of another.
        if path.startswith("/proc/") and path.split("/")[2] in os.listdir("/proc/self/task"):
            raise failure(errno.EACCES)
        self.path = path


def _is_plain(spelled: str) -> bool:
    whole = f"/{spelled}/"
    return bool(spelled) and "/./" not in whole and "/../" not in whole and "//" not in whole[1:]


def _link_to(stop: Stop, fd: int) -> str:
    return f"/proc/{stop.thread}/cwd" if fd == CWD else f"/proc/{stop.thread}/fd/{fd}"


def _path_of(fd: int) -> str:
    """The kernel spells out only so long a path. The rest of a folder's is looked up in its parents."""
    names: list[str] = []
    current = os.dup(fd)
    try:
        while True:
            try:
                return "/".join([os.readlink(mounts.name_of(current)), *reversed(names)])
            except OSError as error:
                if error.errno != errno.ENAMETOOLONG:
                    raise
            inode, child, current = os.fstat(current).st_ino, current, os.open("..", 0, dir_fd=current)
            os.close(child)
            with os.scandir(current) as entries:
                names.append(next(entry.name for entry in entries if entry.inode() == inode))
    finally:
        os.close(current)
