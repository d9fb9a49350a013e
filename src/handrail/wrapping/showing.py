"""What of the user's own files a wrapped agent can read, and what it cannot although they are near."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from handrail.core.paths import is_within, outermost, within_any
from handrail.core.places import Places
from handrail.files.disk import read_small
from handrail.files.trusted import is_out_of_reach
from handrail.protection.code_files import named_files
from handrail.protection.installations import parts_of
from handrail.wrapping import tables
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.users_files import UsersFiles


class Showing:
    def __init__(self, users: UsersFiles, workspace: str, with_secrets: Iterable[str]) -> None:
        """`with_secrets` are the names of the settings files that hold one."""
        self._users, self._workspace = users, workspace
        self._closed = [
            *with_secrets,
            *(name for name in users.recipe.env_files if not name.startswith("./")),
        ]
        self._links = dict(found for pattern in users.recipe.read for found in users.matching(pattern))
        self._scripts = list(self._scripts_of_hooks())
        self._links |= {
            os.path.relpath(path, users.home): path for path in self._scripts if is_within(path, users.home)
        }
        self.switched: Mapping[str, str] = dict(self._without_switches())
        """The files of the workspace that could turn its hooks off, each with what it is shown instead."""

    def in_places(self, program: str, places: Places) -> Places:
        """The user's settings may lie in the workspace, as in a repository of dotfiles."""
        shown = map(os.path.realpath, filter(self._may_show, (*self._links.values(), *self._scripts)))
        added = [path for path in shown if not within_any(path, places.readable)]
        installed = parts_of(program) if self._may_show(program) else ()
        return replace(
            places,
            readable=outermost((*places.readable, *added, *installed)),
            searched=(*places.searched, *filter(os.path.isdir, added)),
            secrets=(*places.secrets, *filter(os.path.exists, self._real(self._closed)), *self.switched),
            protected=(*places.protected, *self._real((*self._users.tables, *self._closed))),
        )

    def link(self, home: PrivateHome) -> None:
        for name in outermost(self._links):
            home.link(name, os.path.realpath(self._links[name]))

    def _real(self, names: Iterable[str]) -> list[str]:
        return [os.path.realpath(self._users.locate(name)) for name in names if not name.startswith("$")]

    def _scripts_of_hooks(self) -> Iterator[str]:
        """A guard of the user's that cannot start would let every call through."""
        commands = (text for keys, text in tables.texts(self._users.tables) if keys[-1] == "command")
        files = (file for command in commands for file in named_files(command, self._users.folder))
        return (file.path for file in files if file.is_started and os.path.isfile(file.path))

    def _may_show(self, path: str) -> bool:
        """A command could aim a link in the workspace anywhere."""
        real = os.path.realpath(path)
        is_wide = is_within(self._users.home, real) or is_within(self._workspace, real)
        return os.path.exists(real) and not is_wide and is_out_of_reach(path, [self._workspace])

    def _without_switches(self) -> Iterator[tuple[str, str]]:
        for name, patterns in self._users.recipe.switches.items():
            if not is_within(path := os.path.realpath(f"{self._users.folder}/{name}"), self._workspace):
                continue
            with suppress(ValueError):  # The agent cannot read it either.
                table = tables.parse(name, read_small(path) or b"")
                found = [
                    keys for each in patterns for keys, value in tables.find(table, each) if value is not True
                ]
                for keys in found:
                    tables.drop(table, keys)
                yield from [(path, tables.render(name, table).decode())] * bool(found)
