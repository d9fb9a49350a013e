"""Puts links into the private home and /tmp, so that commands find things by their usual paths.

Each download gets its own link in a writable folder, so that its tool can install another beside it.
Commands write these folders too, so nothing here follows a link.
"""

import os
from collections.abc import Iterable
from contextlib import suppress

from handrail.commands.pre_commit import CONFIG, adopt_hook_repositories
from handrail.core.paths import is_within, parent_of
from handrail.core.places import Places
from handrail.files.disk import link_target, real_path, signature
from handrail.files.nofollow import Parent, make_folders
from handrail.files.state import locked
from handrail.protection.downloads import DOWNLOADERS, PRE_COMMIT, downloads_in
from handrail.protection.survey import Looks


class Furnishing:
    def __init__(self, places: Places, workspace_links: Iterable[str], scratch: str) -> None:
        """What cannot be put in place is left out: its tool then downloads it again."""
        home = places.private_home
        links = {f"{home}/{place}": folder for place, folder in places.downloads}
        # A link elsewhere is among the sandbox's mounts.
        links |= {
            places.private_tmp + name.removeprefix("/tmp"): places.workspace
            for name in workspace_links
            if is_within(name, "/tmp")
        }
        clones = [folder for place, folder in places.downloads if parent_of(place) == PRE_COMMIT.usual]
        self._config = f"{places.workspace}/{CONFIG}" if clones else ""
        self._configured = signature(self._config)
        # Sessions on one workspace share its home.
        with locked(parent_of(home)):
            _remove_stale_links(home, links)
            for link, target in links.items():
                with suppress(OSError):
                    make_folders(parent_of(link))
                    with Parent(link) as (folder, name):
                        os.symlink(target, name, dir_fd=folder)
            if clones:
                adopt_hook_repositories(clones, self._config, f"{home}/{PRE_COMMIT.usual}", scratch)
        self._placed = list(filter(os.path.lexists, links))

    def is_as_new(self) -> bool:
        return all(map(os.path.lexists, self._placed)) and signature(self._config) == self._configured


def _remove_stale_links(home: str, wanted: dict[str, str]) -> None:
    """A link to a download that is gone would be in the way of installing it."""
    for tool in DOWNLOADERS:
        top = f"{home}/{tool.usual}"
        for path in (
            downloads_in(top, tool, Looks()) if os.path.lexists(top) and real_path(top) == top else ()
        ):
            target = link_target(path)
            if target and (target != wanted[path] if path in wanted else not os.path.exists(path)):
                with suppress(OSError), Parent(path) as (folder, name):
                    os.unlink(name, dir_fd=folder)
