"""What a wrapped agent is given in place of the user's setup: copies, links, variables and rules."""

import json
from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from string import Template

from handrail.core.decision import Verdict
from handrail.core.settings import RuleText, Settings
from handrail.core.wording import listed
from handrail.secrets.lent import LentKeys
from handrail.secrets.signs import names_a_secret
from handrail.secrets.stand_ins import is_harmless
from handrail.wrapping import copies, tables
from handrail.wrapping.concealing import Concealer
from handrail.wrapping.disconnecting import disconnect
from handrail.wrapping.private_home import PrivateHome
from handrail.wrapping.providers import Providers
from handrail.wrapping.server_entries import remote_servers, take_servers
from handrail.wrapping.showing import Showing
from handrail.wrapping.users_files import UsersFiles

_OF_THE_TERMINAL = (
    "TERM_PROGRAM*", "TERMINFO*", "COLORFGBG", "FORCE_COLOR", "CLICOLOR*", "VTE_VERSION", "KITTY_WINDOW_ID",
    "WT_SESSION", "TMUX", "TMUX_PANE", "EDITOR", "VISUAL",
)  # fmt: skip


class AgentSetup:
    """It takes the user's setup apart when it is made. `furnish` writes the agent's."""

    def __init__(
        self, name: str, users: UsersFiles, workspace: str, settings: Settings, lent: LentKeys
    ) -> None:
        self.name, self.users, self.recipe = name, users, users.recipe
        self.notices = disconnect(name, users)
        for file, its in self.recipe.files.items():
            copies.narrow(users.tables[file], its, workspace)
        as_read = {file: tables.texts(table) for file, table in users.tables.items()}
        self.remote_servers = dict(remote_servers(users))
        self.servers = take_servers(users)
        self._put_in_stand_ins(settings, lent)
        changed = (file for file, table in users.tables.items() if tables.texts(table) != as_read[file])
        self.showing = Showing(users, workspace, changed)

    @property
    def variables(self) -> dict[str, str]:
        """Where Handrail looks for the values of its own secrets."""
        of_servers = {key: value for each in self.servers.values() for key, value in (each.env or {}).items()}
        return of_servers | self.users.variables

    def allowing_hosts(self, settings: Settings) -> Settings:
        rules = (RuleText(Verdict.ALLOW, f"net({host})", f"the recipe {self.name}") for host in self._hosts)
        return replace(settings, rules=(*settings.rules, *rules))

    def furnish(self, home: PrivateHome, names: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        """Gives the agent's first arguments and its variables. `names` fill the recipe's blanks."""
        arguments, env = tables.filled(self.recipe.arguments, names), dict(self._env)
        moves = {self.users.locate(file): f"{home.path}/{file}" for file in self.recipe.files}
        for file, its in self.recipe.files.items():
            table, ours = (
                copies.with_moved_keys(self.users.tables[file], moves),
                tables.filled(its.set, names),
            )
            if file.startswith("$"):
                env[file[1:]] = json.dumps(tables.merged(table, ours))
            else:
                copies.write_copy(file, table, ours, its, home)
            arguments += [its.flag, json.dumps(ours)] if its.flag else []
        self.showing.link(home)
        return arguments, env | tables.filled(self.recipe.env, names)

    def _put_in_stand_ins(self, settings: Settings, lent: LentKeys) -> None:
        users, concealer = self.users, Concealer(lent)
        providers = Providers(users, lent, settings.secrets)
        providers.lend_keys()
        self._hosts = tuple(dict.fromkeys(lent.hosts))
        self._env = concealer.conceal("$", self._passed_variables() | providers.env, self._hosts)
        for file, its in self.recipe.files.items():
            copies.drop_variables(users.tables[file], its, {*self._env, *settings.secrets})
            users.tables[file] = concealer.conceal(file, users.tables[file])
        self.notices += providers.notices
        if concealer.unsent:
            self.notices.append(
                f"The agent gets stand-ins for {listed(concealer.unsent)} in its settings. To have one sent, "
                'add [secrets.NAME] with hosts = ["HOST"] to Handrail\'s config.'
            )

    def _passed_variables(self) -> dict[str, str]:
        """Not those that name the user's folders, since the agent has its own."""
        moving = {name for place in self.recipe.moved.values() for name in Template(place).get_identifiers()}
        return {
            name: value
            for name, value in self.users.variables.items()
            if any(fnmatchcase(name, glob) for glob in (*_OF_THE_TERMINAL, *self.recipe.pass_env))
            and name not in moving
            and (is_harmless(value) or not names_a_secret(name))
        }
