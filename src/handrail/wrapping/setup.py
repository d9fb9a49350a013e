"""What a wrapped agent is given in place of the user's setup: copies, links, variables and rules."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from handrail.core.decision import Verdict
from handrail.core.paths import is_within, outermost, within_any
from handrail.core.places import Places
from handrail.core.settings import AgentFileSettings, RuleText, Settings
from handrail.core.wording import listed
from handrail.files.disk import read_small
from handrail.files.trusted import is_out_of_reach
from handrail.protection.code_files import named_files
from handrail.protection.installations import parts_of
from handrail.secrets.lent import LentKeys
from handrail.secrets.signs import names_a_secret
from handrail.secrets.stand_ins import is_harmless
from handrail.wrapping import tables
from handrail.wrapping.concealing import Concealer
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.providers import Providers
from handrail.wrapping.servers import remote_servers, take_servers
from handrail.wrapping.tables import Table
from handrail.wrapping.users_files import UsersFiles

_OF_THE_TERMINAL = (
    "TERM_PROGRAM*", "TERMINFO*", "COLORFGBG", "FORCE_COLOR", "CLICOLOR*", "VTE_VERSION", "KITTY_WINDOW_ID",
    "WT_SESSION", "TMUX", "TMUX_PANE", "EDITOR", "VISUAL",
)  # fmt: skip


class AgentSetup:
    """It reads all of the user's setup when it is made. `furnish` writes the agent's."""

    def __init__(self, users: UsersFiles, workspace: str, settings: Settings, lent: LentKeys) -> None:
        self.users, self._workspace, self._recipe = users, workspace, users.recipe
        for name, file in self._recipe.files.items():
            _narrow(users.tables[name], file, workspace)
        as_read = {name: tables.texts(table) for name, table in users.tables.items()}
        self.remote_servers = dict(remote_servers(users))
        self.servers = take_servers(users)
        providers = Providers(users, lent, settings.secrets)
        providers.lend_keys()
        self.hosts = tuple(dict.fromkeys(lent.hosts))
        concealer, passed = Concealer(lent), self._passed_variables()
        self.env = concealer.conceal("$", passed | providers.env, self.hosts)
        self._lift_variables({*self.env, *settings.secrets})
        self._tables = {name: concealer.conceal(name, table) for name, table in users.tables.items()}
        self._with_secrets = [name for name in as_read if tables.texts(self._tables[name]) != as_read[name]]
        self._links = dict(self._to_read())
        self.switched = dict(self._without_switches())
        """The files of the workspace that could turn its hooks off, each with what it is shown instead."""
        self.notices = providers.notices
        if concealer.unsent:
            self.notices.append(
                f"The agent gets stand-ins for {listed(concealer.unsent)} in its settings. To have one sent, "
                'add [secrets.NAME] with hosts = ["HOST"] to Handrail\'s config.'
            )

    @property
    def variables(self) -> dict[str, str]:
        """Where Handrail looks for the values of its own secrets."""
        of_servers = {key: value for each in self.servers.values() for key, value in (each.env or {}).items()}
        return of_servers | self.users.variables

    def allowing_hosts(self, settings: Settings) -> Settings:
        rules = (RuleText(Verdict.ALLOW, f"net({host})", "the agent's recipe") for host in self.hosts)
        return replace(settings, rules=(*settings.rules, *rules))

    def in_places(self, program: str, places: Places) -> Places:
        """The user's own files may lie in the workspace, as in a repository of dotfiles."""
        users = self.users
        real = {name: os.path.realpath(users.locate(name)) for name in self._tables if name[0] != "$"}
        shown = [os.path.realpath(path) for path in self._links.values() if self._may_show(path)]
        shown = [path for path in shown if not within_any(path, places.readable)]
        installed = parts_of(program) if self._may_show(program) else ()
        hidden = [real[name] for name in self._with_secrets if name in real]
        hidden += (
            os.path.realpath(users.locate(name)) for name in self._recipe.env_files if name[:2] != "./"
        )
        return replace(
            places,
            readable=outermost((*places.readable, *shown, *installed)),
            searched=(*places.searched, *filter(os.path.isdir, shown)),
            secrets=(*places.secrets, *filter(os.path.exists, hidden), *self.switched),
            protected=(*places.protected, *real.values()),
        )

    def furnish(self, home: PrivateHome, names: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """Gives the agent's first arguments and its variables. `names` fill the recipe's blanks."""
        arguments, env = tables.filled(self._recipe.arguments, names), dict(self.env)
        for name, file in self._recipe.files.items():
            ours = tables.filled(file.set, names)
            table = self._at_home(self._tables[name], home)
            if name.startswith("$"):
                env[name[1:]] = json.dumps(tables.merged(table, ours))
            elif table := tables.merged(_with_kept(table, name, file, home), ours):
                with home.writing(name) as copy:
                    copy.write(tables.render(name, table))
            else:
                home.remove(name)
            arguments += [file.flag, json.dumps(ours)] if file.flag else []
        for name in outermost(self._links):
            home.link(name, os.path.realpath(self._links[name]))
        return arguments, env | tables.filled(self._recipe.env, names)

    def _passed_variables(self) -> dict[str, str]:
        moving = " ".join(self._recipe.moved.values())
        return {
            name: value
            for name, value in self.users.variables.items()
            if any(fnmatchcase(name, glob) for glob in (*_OF_THE_TERMINAL, *self._recipe.pass_env))
            and not (names_a_secret(name) and not is_harmless(value))
            and f"${name}" not in (*moving.replace("/", " ").split(), *self._recipe.files)
        }

    def _lift_variables(self, names: set[str]) -> None:
        """Left in its settings, they would replace those that it is given."""
        for name, file in self._recipe.files.items():
            table = self.users.tables[name]
            for keys, _ in tables.find(table, f"{file.variables}.*") if file.variables else ():
                if keys[-1] in names:
                    tables.drop(table, keys)

    def _to_read(self) -> Iterator[tuple[str, str]]:
        users = self.users
        for pattern in self._recipe.read:
            yield from users.matching(pattern)
        # A guard of the user's that cannot start would let every call through.
        commands = (text for keys, text in tables.texts(self._tables) if keys[-1] == "command")
        for file in (file for command in commands for file in named_files(command, users.folder)):
            if file.is_started and os.path.isfile(file.path) and self._may_show(file.path):
                yield (
                    os.path.relpath(file.path, users.home)
                    if is_within(file.path, users.home)
                    else f".outside{file.path}",
                    file.path,
                )

    def _may_show(self, path: str) -> bool:
        """A command could aim a link in the workspace anywhere."""
        real = os.path.realpath(path)
        is_wide = is_within(self.users.home, real) or is_within(self._workspace, real)
        return os.path.exists(real) and not is_wide and is_out_of_reach(path, [self._workspace])

    def _without_switches(self) -> Iterator[tuple[str, str]]:
        for name, patterns in self._recipe.switches.items():
            path = os.path.realpath(f"{self.users.folder}/{name}")
            with suppress(ValueError):  # The agent cannot read it either.
                table = (
                    tables.parse(name, read_small(path) or b"") if is_within(path, self._workspace) else {}
                )
                if found := [keys for pattern in patterns for keys, _ in tables.find(table, pattern)]:
                    for keys in found:
                        tables.drop(table, keys)
                    yield path, tables.render(name, table).decode()

    def _at_home(self, value: Any, home: PrivateHome) -> Any:
        """Codex files its trust in the user's hooks under the path of the settings that hold them."""
        if not isinstance(value, dict):
            return value
        moves = {self.users.locate(name): f"{home.path}/{name}" for name in self._tables}

        def moved(key: str) -> str:
            return next((new + key[len(old) :] for old, new in moves.items() if key.startswith(old)), key)

        return {moved(key): self._at_home(inner, home) for key, inner in value.items()}


def _narrow(table: Table, file: AgentFileSettings, workspace: str) -> None:
    for keys, _ in (
        tables.find(table, f"{file.by_project}.*".removeprefix(".")) if file.by_project is not None else ()
    ):
        project = os.path.realpath(keys[-1]) if keys[-1].startswith("/") else ""
        if not (project and (is_within(workspace, project) or is_within(project, workspace))):
            tables.drop(table, keys)
    for pattern in file.drop:
        for keys, _ in list(tables.find(table, pattern)):
            tables.drop(table, keys)


def _with_kept(table: Table, name: str, file: AgentFileSettings, home: PrivateHome) -> Table:
    with suppress(ValueError):
        earlier = tables.parse(name, home.read(name)) if file.keep else {}
        for keys, value in (found for pattern in file.keep for found in tables.find(earlier, pattern)):
            tables.put(table, keys, value)
    return table
