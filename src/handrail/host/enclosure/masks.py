"""Turns what the survey found into the masks of the sandbox."""

import os

from handrail.core.paths import is_within
from handrail.core.places import Places
from handrail.core.ports.sandbox import Masks
from handrail.host.enclosure import gitconfig
from handrail.host.enclosure.disk import (
    entries,
    holder_in,
    lineage,
    name_of,
    outermost,
    parent_of,
    within_any,
)
from handrail.host.enclosure.guard import Guard
from handrail.host.enclosure.repository import code_sources, pointer_target
from handrail.host.enclosure.survey import Survey


def compose(places: Places, survey: Survey, guard: Guard, single_paths: dict[str, bool]) -> Masks:
    """`single_paths` lie outside what was surveyed, each with whether it is to be hidden."""
    hidden = {path for path, shield in survey.shields.items() if shield.hidden}
    read_only = {*survey.shields, *guard.ledger.kept, *guard.stuck} - hidden
    for twin, file in survey.twins.items():
        if file in hidden:
            hidden.add(twin)
        elif holder_in(read_only, file):
            read_only.add(twin)
    for link in survey.links:
        _replace_link(link, places.workspace, hidden, hidden)
        # A protected link's target is guarded in its own right, and a link within .git may lead to objects.
        _replace_link(link, places.workspace, read_only, read_only if link in survey.shields else set())
    for path, is_hidden in single_paths.items():
        if os.path.exists(path) and not (is_hidden and is_within(places.workspace, path)):
            (hidden if is_hidden else read_only).add(os.path.realpath(path))
    hidden |= guard.closed & survey.unlistable
    hidden = set(outermost(hidden))
    read_only = {path for path in outermost(read_only) if holder_in(hidden, path) is None}
    masked = hidden | read_only
    pinned = {folder for path in masked for folder in _pins(path, places, survey)}
    pinned = {folder for folder in pinned if holder_in(masked, folder) is None}
    return Masks(frozenset(hidden), frozenset(read_only), frozenset(pinned))


def sources_of(places: Places, survey: Survey, guard: Guard) -> frozenset[str]:
    """What the user's protected paths lead to: hooks and included files of any repository, and links."""
    found: set[str] = set()
    user_configs = gitconfig.user_files(places.home)
    for path in guard.ledger.kept:
        name, folder = name_of(path), parent_of(path)
        if name == "config" and folder.endswith("/.git") and parent_of(folder) != places.workspace:
            found |= code_sources(folder, parent_of(folder), user_configs)
        elif name == ".git" and "/modules/" in (target := pointer_target(path) or ""):
            found |= code_sources(os.path.realpath(target), folder, user_configs)
        elif name != ".git" and (name == "hooks" or "/.git/" not in path):
            links = [entry.path for entry in entries(path) if entry.is_symlink() and entry.is_file()]
            found.update(map(os.path.realpath, [*links, path] if path in survey.links else links))
    return frozenset(path for path in found if is_within(parent_of(path), places.workspace))


def _replace_link(link: str, workspace: str, masked: set[str], targets: set[str]) -> None:
    """A link cannot be masked, only what it leads to."""
    if link in masked:
        masked.remove(link)
        target = os.path.realpath(link)
        inner_folder = os.path.isdir(target) and is_within(parent_of(target), workspace)
        if inner_folder or (os.path.isfile(target) and not is_within(target, "/proc")):
            targets.add(target)


def _pins(path: str, places: Places, survey: Survey) -> list[str]:
    """The folders above a mask that must keep their names. Few, since a move across mounts is a copy."""
    above = [folder for folder in lineage(parent_of(path)) if not is_within(places.workspace, folder)]
    shield = survey.shields.get(path)
    if (shield and shield.tied_to_place) or path in survey.sources or path in places.protected:
        return above
    if path in survey.guarded:
        return [
            folder for folder in above if "/.git/" in f"{folder}/" or within_any(folder, places.git_folders)
        ]
    return []
