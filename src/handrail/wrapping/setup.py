"""What a wrapped agent is given in place of the user's setup: copies, links, variables and rules."""

import json
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from string import Template

from handrail.config.connecting.earlier import take_back
from handrail.core.decision import Verdict
from handrail.core.settings import RuleText, Settings
from handrail.core.wording import listed
from handrail.secrets.lent import LentKeys
from handrail.secrets.signs import names_a_secret
from handrail.wrapping import copies, tables
from handrail.wrapping.concealing import Concealer, is_secret
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.providers import Providers
from handrail.wrapping.server_entries import remote_servers, take_servers
from handrail.wrapping.showing import Showing
from handrail.wrapping.users_files import UsersFiles, is_a_file

_OF_THE_TERMINAL = (
    "TERM_PROGRAM*", "TERMINFO*", "COLORFGBG", "FORCE_COLOR", "CLICOLOR*", "VTE_VERSION", "KITTY_WINDOW_ID",
    "WT_SESSION", "TMUX", "TMUX_PANE", "EDITOR", "VISUAL",
)  # fmt: skip


class AgentSetup:
    """It takes the user's setup apart when it is made. `furnish` writes the agent's."""

    def __init__(self, name: str, users: UsersFiles, settings: Settings, lent: LentKeys) -> None:
        self.name, self.users, self.recipe = name, users, users.recipe
        self.notices: list[str] = []
        # Handrail cannot run inside its own sandbox, so a connected agent would have no tools at all.
        if take_back(name, users.tables.values()):
            self.notices.append(
                f"Under wrap, {name} uses its own tools, and not those that `handrail connect` gave it. "
                "If you gave connect any flags, give them to wrap too."
            )
        for file, its in self.recipe.files.items():
            copies.narrow(users.tables[file], its, users.workspace)
        self.notices += (each.text for each in self.recipe.notices if any(map(users.has_set, each.when)))
        as_read = self._texts()
        self.remote_servers = dict(remote_servers(users))
        self.servers = take_servers(users)
        self._put_in_stand_ins(settings, lent)
        self.showing = Showing(
            users, [file for file, texts in self._texts().items() if texts != as_read[file]]
        )

    @property
    def variables(self) -> dict[str, str]:
        """Where Handrail looks for the values of its own secrets."""
        of_servers = {key: value for each in self.servers.values() for key, value in (each.env or {}).items()}
        return of_servers | self.users.variables

    def allowing_hosts(self, settings: Settings) -> Settings:
        rules = (RuleText(Verdict.ALLOW, f"net({host})", f"the recipe {self.name}") for host in self._hosts)
        return replace(settings, rules=(*settings.rules, *rules))

    def furnish(self, home: PrivateHome, names: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """Gives the agent's arguments and its variables. `names` fill the recipe's blanks."""
        users, names = self.users, {**names, "home": home.path}
        arguments, env = tables.filled(self.recipe.arguments, names), dict(self._env)
        moves = {users.locate(file): f"{home.path}/{file}" for file in self.recipe.files}
        for file, its in self.recipe.files.items():
            table, ours = copies.with_moved_keys(users.tables[file], moves), tables.filled(its.set, names)
            if is_a_file(file):
                copies.write_copy(file, table, ours, its, home)
            elif file.startswith("$"):
                env[file[1:]] = json.dumps(tables.merged(table, ours))
            if its.flag:
                arguments += [its.flag, json.dumps(tables.merged(users.tables[its.flag], ours))]
        self.showing.link(home)
        unmoved = {name for name in self._moving if not users.variables.get(name)}
        env |= {
            name: value
            for name, value in tables.filled(self.recipe.env, names).items()
            if name not in unmoved
        }
        return [*arguments, *users.arguments], env

    @property
    def _moving(self) -> set[str]:
        """The variables that name the user's folders."""
        return {name for place in self.recipe.moved.values() for name in Template(place).get_identifiers()}

    def _texts(self) -> dict[str, object]:
        users = self.users
        return {file: tables.texts(table) for file, table in (users.tables | users.project.tables).items()}

    def _put_in_stand_ins(self, settings: Settings, lent: LentKeys) -> None:
        users, concealer = self.users, Concealer(lent)
        providers = Providers(users, lent, settings.secrets)
        providers.lend_keys()
        self._hosts = tuple(dict.fromkeys(providers.hosts))
        self._env = concealer.conceal("$", self._passed_variables() | providers.env, self._hosts)
        for file, its in self.recipe.files.items():
            copies.drop_variables(users.tables[file], its, {*self._env, *settings.secrets})
            users.tables[file] = concealer.conceal(file, users.tables[file])
        for file, table in users.project.tables.items():
            users.project.tables[file] = concealer.conceal(file, table)
        self.notices += dict.fromkeys(providers.notices)
        if concealer.unsent:
            self.notices.append(
                f"The agent gets stand-ins for {listed(concealer.unsent)} in its settings. To have one sent, "
                'add [secrets.NAME] with hosts = ["HOST"] to Handrail\'s config.'
            )

    def _passed_variables(self) -> dict[str, str]:
        users, moving = self.users, self._moving
        of_project = {
            name: value for name, value in users.project.variables.items() if name in self.recipe.project_env
        }
        return of_project | {
            name: value
            for name, value in users.variables.items()
            if any(fnmatchcase(name, glob) for glob in (*_OF_THE_TERMINAL, *self.recipe.pass_env))
            and name not in {*moving, *of_project}
            and not (names_a_secret(name) and is_secret(name, value))
        }
