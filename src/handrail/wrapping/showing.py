"""What of the user's own files a wrapped agent can read, and what it cannot although they are near."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from handrail.core.paths import is_within, outermost, within_any
from handrail.core.places import Places
from handrail.files.trusted import is_out_of_reach
from handrail.protection.code_files import named_files
from handrail.protection.installations import parts_of
from handrail.wrapping import tables
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.users_files import UsersFiles, is_a_file


class Showing:
    def __init__(self, users: UsersFiles, with_secrets: Collection[str]) -> None:
        """`with_secrets` are the names of the settings that hold one."""
        self._users, self._workspace = users, users.workspace
        self._closed = [
            *(name for name in (*with_secrets, *users.recipe.env_files) if not name.startswith("./")),
            *(name for pattern in users.recipe.closed for name, _ in users.matching(pattern)),
        ]
        own = [pattern for pattern in users.recipe.read if not pattern.startswith("./")]
        self._links = dict(found for pattern in own for found in users.matching(pattern))
        self._above = [path for each in {*users.recipe.read} - {*own} for path in users.project.above(each)]
        self._above += map(users.project.locate, users.project.tables)
        self._scripts = list(self._scripts_of_hooks())
        self._links |= {
            os.path.relpath(path, users.home): path for path in self._scripts if is_within(path, users.home)
        }
        self.replaced: Mapping[str, str] = dict(self._copies_for_project(with_secrets))
        """The workspace's settings with a key or a switch for hooks, each with what is shown instead."""

    def in_places(self, program: str, places: Places) -> Places:
        """The user's settings may lie in the workspace, as in a repository of dotfiles."""
        shown = map(
            os.path.realpath, filter(self._may_show, (*self._links.values(), *self._scripts, *self._above))
        )
        added = [path for path in shown if not within_any(path, places.readable)]
        installed = parts_of(program) if self._may_show(program) else ()
        return replace(
            places,
            readable=outermost((*places.readable, *added, *installed)),
            searched=(*places.searched, *filter(os.path.isdir, added)),
            secrets=(*places.secrets, *filter(os.path.exists, self._real(self._closed)), *self.replaced),
            protected=(*places.protected, *self._real((*self._users.tables, *self._closed))),
        )

    def link(self, home: PrivateHome) -> None:
        for name in outermost(self._links):
            home.link(name, os.path.realpath(self._links[name]))

    def _real(self, names: Iterable[str]) -> list[str]:
        return [os.path.realpath(self._users.locate(name)) for name in names if is_a_file(name)]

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

    def _copies_for_project(self, with_secrets: Collection[str]) -> Iterator[tuple[str, str]]:
        for name, table in self._users.project.tables.items():
            patterns = self._users.project.files[name].switches
            found = [
                keys for each in patterns for keys, value in tables.find(table, each) if value is not True
            ]
            for keys in found:
                tables.drop(table, keys)
            if found or name in with_secrets:
                yield self._users.project.locate(name), tables.render(name, table).decode()
