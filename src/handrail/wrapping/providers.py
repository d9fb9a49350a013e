"""Finds where an agent gets its model from, and gives it stand-ins for the keys to those hosts."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from handrail.core.addresses import is_loopback
from handrail.core.errors import ConfigError, Invalid
from handrail.core.logins import LoginSettings
from handrail.core.recipes import ProviderSettings
from handrail.secrets.lent import LentKeys, is_a_key
from handrail.secrets.masking import SHORTEST_SECRET
from handrail.web.urls import parse_url
from handrail.wrapping import tables
from handrail.wrapping.logins import lend_login
from handrail.wrapping.references import REFERENCE, expanded
from handrail.wrapping.tables import Keys
from handrail.wrapping.users_files import UsersFiles


class Place(NamedTuple):
    source: str
    """The name of some settings, or of a variable."""
    keys: Keys = ()

    @property
    def is_of_project(self) -> bool:
        return self.source.startswith("./")


class Providers:
    def __init__(self, users: UsersFiles, lent: LentKeys, named: Container[str]) -> None:
        """`named` are the secrets in Handrail's own config, which decides about those."""
        self._users, self._lent, self._named = users, lent, named
        self._tables = {**users.tables, **users.project.tables, "-": users.single_settings}
        self._hosts_of: dict[Place, list[str]] = {}
        self.hosts: list[str] = []
        """Those that the recipe or the user chose. One that only the project names needs a rule."""
        self.env: dict[str, str] = {}
        self.notices: list[str] = []

    def lend_keys(self) -> None:
        """Of the providers that are set up. If none is, the agent can reach the first."""
        providers = self._users.recipe.providers
        for provider in providers:
            for name in self._names_of(provider):
                self._add(provider, name)
        for provider in providers:
            if provider.login:
                self._lend_login(provider.login)
        for place, hosts in self._hosts_of.items():
            self._lend(place, tuple(dict.fromkeys(hosts)))
        if providers and not self.hosts:
            self.hosts += providers[0].hosts
        self._lent.hosts += self.hosts

    def _names_of(self, provider: ProviderSettings) -> list[str]:
        if not provider.each:
            return [""]
        depth = provider.each.partition("*")[0].count(".")
        return list(dict.fromkeys(place.keys[depth] for place, _ in self._at(provider.each)))

    def _add(self, provider: ProviderSettings, name: str) -> None:
        keys = list(self._keys_of(provider, name))
        urls = dict(self._urls_of(provider, name, bool(keys)))
        own = [host for place, host in urls.items() if not place.is_of_project]
        hosts = own or list(provider.hosts)
        for key in keys:
            beside = [
                host for place, host in urls.items() if key.is_of_project and place.source == key.source
            ]
            self._hosts_of.setdefault(key, []).extend(beside or hosts)
        if own or keys:
            self.hosts += hosts
        for place, host in urls.items():
            if keys and host not in hosts and place.source not in (key.source for key in keys):
                self.notices.append(
                    f"{place.source} sends the agent to {host}, which gets no key of yours, since a project "
                    "can name any host. If you trust it, set that address in your own settings too."
                )

    def _urls_of(self, provider: ProviderSettings, name: str, has_key: bool) -> Iterator[tuple[Place, str]]:
        """Gives their hosts. The agent gets each with the user's variables filled in."""
        for place, written in (each for pattern in provider.urls for each in self._at(pattern, name)):
            address = expanded(str(written), {} if place.is_of_project else self._users.variables)
            # The proxy refuses that address, by which people mean this machine.
            address = address.replace("://0.0.0.0:", "://127.0.0.1:")
            if REFERENCE.search(address):
                continue
            try:
                url = parse_url(address)
            except Invalid as error:
                self.notices.append(f"The model's address in {place.source} cannot be used. {error}")
                continue
            if has_key and url.scheme == "http" and not is_loopback(url.destination.host):
                self.notices.append(
                    f"{url.origin} is plain HTTP, so it gets only the stand-in of the agent's key. Use "
                    "https://, or hand the agent the real one with [secrets.NAME] and visible = true."
                )
            self._give(place, address)
            yield place, url.destination.address

    def _keys_of(self, provider: ProviderSettings, name: str) -> Iterator[Place]:
        login = [provider.login.access_token] if provider.login else []
        variables = [pattern[1:] for pattern in provider.keys if pattern.startswith("$")]
        named = (found for pattern in provider.key_names for found in self._at(pattern, name))
        variables += (str(value) for place, value in named if not place.is_of_project)
        for place, value in (
            each for pattern in (*provider.keys, *login) for each in self._at(pattern, name)
        ):
            if not (isinstance(value, str) and place.keys):
                continue
            if reference := REFERENCE.fullmatch(value):
                variables += [reference[1] or reference[2]] * (not place.is_of_project)
            elif is_a_key(value) or not place.is_of_project:
                yield place
        yield from (place for place in map(Place, variables) if self._value_at(place))

    def _lend_login(self, login: LoginSettings) -> None:
        if login.file not in self._tables:
            raise ConfigError(f'The recipe has a login in {login.file}. Add [files."{login.file}"] to it.')
        hosts = self._hosts_of.pop(Place(login.file, tuple(login.access_token.split("."))), ())
        path, table = self._users.locate(login.file), self._tables[login.file]
        if lend_login(login, path, table, tuple(dict.fromkeys(hosts)), self._lent) and login.refresh_server:
            self.hosts.append(login.refresh_server.address)

    def _lend(self, place: Place, hosts: tuple[str, ...]) -> None:
        value = self._value_at(place)
        is_of_login = any(value == swap.stand_in for swap in self._lent.swaps)
        if not is_of_login and place.source not in self._named:
            name = ".".join((place.source, *place.keys))
            self._give(place, self._lent.lend(name, value, hosts) if len(value) >= SHORTEST_SECRET else value)

    def _give(self, place: Place, value: str) -> None:
        if place.keys:
            tables.put(self._tables[place.source], place.keys, value)
        else:
            self.env[place.source] = value

    def _value_at(self, place: Place) -> str:
        if place.keys:
            return str(tables.at(self._tables[place.source], place.keys)).strip()
        users = self._users
        return (users.project.variables.get(place.source) or users.variables.get(place.source, "")).strip()

    def _at(self, pattern: str, name: str = "") -> Iterator[tuple[Place, object]]:
        patterns = dict.fromkeys(self._tables, pattern)
        if pattern.startswith("$"):
            if value := self._users.variables.get(pattern[1:], "").strip():
                yield Place(pattern[1:]), value
            files = self._users.project.files.items()
            patterns = {file: f"{its.variables}.{pattern[1:]}" for file, its in files if its.variables}
        for source, its_pattern in patterns.items():
            found = tables.find(self._tables.get(source), its_pattern, name=name)
            yield from ((Place(source, keys), value) for keys, value in found if value)
