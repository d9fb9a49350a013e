"""Turns a model's path into the place that it leads to, as a sandboxed command would find it."""

import os
from collections.abc import Callable
from contextlib import suppress

from handrail.core.errors import Failed, Invalid
from handrail.core.os_names import for_os, from_os
from handrail.core.paths import Target, is_within, join, shown_from
from handrail.files.disk import link_target

_LONGEST_PATH = 4096
_MOST_LINKS = 40


class Resolver:
    def __init__(self, root: str, private_tmp: Callable[[str], str | None]) -> None:
        self._root = root
        self._private_tmp = private_tmp

    def resolve(self, path: str, follow: bool = True) -> Target:
        target = self._resolve(spelled := for_os(path), follow)
        if spelled != path and not os.path.lexists(target.real):
            # It may be a name from a listing, in the locale's own encoding.
            with suppress(Invalid):
                if os.path.lexists((legacy := self._resolve(path, follow)).real):
                    return legacy
        return target

    def _resolve(self, path: str, follow: bool) -> Target:
        _check_spelling(path)
        if path == "~" or path.startswith("~/"):
            path = os.path.expanduser(path)
        absolute = "/" + path.lstrip("/") if path.startswith("/") else join(self._root, path)
        resolved = self._follow_links(absolute, follow)
        named = os.path.normpath(absolute)
        return Target(resolved, self._on_host(resolved), named, from_os(shown_from(self._root, resolved)))

    def _on_host(self, path: str) -> str:
        if not is_within(path, "/tmp") or is_within(path, self._root):
            return path
        private = self._private_tmp(path)
        return private + path.removeprefix("/tmp") if private else path

    def _follow_links(self, absolute: str, follow_last: bool) -> str:
        """`os.path.realpath`, except that a link may lead into the private /tmp, or out of it."""
        current = self._root if is_within(absolute, self._root) else "/"
        ahead = _steps(absolute[len(current) :])
        links = 0
        while ahead:
            step = ahead.pop()
            if step == "..":
                current = os.path.dirname(current)
                continue
            entry = join(current, step)
            points_to = self._link_at(entry) if ahead or follow_last else None
            if points_to is None:
                current = entry
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise Failed(f"{shown_from(self._root, absolute)} leads into a loop of symbolic links.")
            ahead += _steps(points_to)
            if points_to.startswith("/"):
                current = "/"
        return current

    def _link_at(self, path: str) -> str | None:
        # The workspace's own parents are resolved already, and the private /tmp must not stand in for them.
        if is_within(self._root, path):
            return None
        return link_target(self._on_host(path))


def follow_outer_links(path: str, workspace: str) -> str:
    """Resolve links, but none in the workspace: the agent could aim those, and so aim an allow rule."""
    reached, names = "/", path.split("/")
    while names and not is_within(reached, workspace):
        reached = os.path.join(reached, names.pop(0))
        if os.path.islink(reached):
            aim = os.path.normpath(os.path.join(os.path.dirname(reached), os.readlink(reached)))
            reached = aim if is_within(aim, workspace) else os.path.realpath(reached)
    return os.path.normpath(os.path.join(reached, *names))


def _steps(path: str) -> list[str]:
    """The components, last first."""
    return [step for step in reversed(path.split("/")) if step not in ("", ".")]


def _check_spelling(path: str) -> None:
    if not path:
        raise Invalid("The path is empty. Give one relative to the workspace, or `.` for the workspace.")
    if "\0" in path:
        raise Invalid("The path holds a NUL character, which no file name can. Remove it.")
    if len(path) > _LONGEST_PATH:
        raise Invalid(f"The path has {len(path):,} characters, and a path can have {_LONGEST_PATH:,}.")
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        raise Invalid("The path holds half of a surrogate pair. Send the whole character.") from None
