"""Finds where an agent gets its model from, and gives it stand-ins for the keys to those hosts."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from handrail.core.addresses import is_loopback
from handrail.core.errors import ConfigError, Invalid
from handrail.core.logins import LoginSettings
from handrail.core.settings import ProviderSettings
from handrail.secrets.lent import LentKeys
from handrail.secrets.masking import SHORTEST_SECRET
from handrail.web.urls import parse_url
from handrail.wrapping import tables
from handrail.wrapping.logins import lend_login
from handrail.wrapping.tables import Keys
from handrail.wrapping.users_files import REFERENCE, UsersFiles, expanded

Place = tuple[str, Keys]
"""A settings file and the keys in it, or a variable's name and none."""


@dataclass
class Providers:
    users: UsersFiles
    lent: LentKeys
    named: Container[str]
    """The secrets in Handrail's own config, which decides about those."""
    env: dict[str, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    _hosts_of: dict[Place, dict[str, None]] = field(default_factory=dict)

    def lend_keys(self) -> None:
        """Adds the hosts of those that are set up to `lent`, or else the hosts of the first."""
        providers = self.users.recipe.providers
        for provider in providers:
            names = (keys[-1] for (_, keys), _ in self._at(provider.each)) if provider.each else ("",)
            for name in dict.fromkeys(names):
                self._add(provider, name)
        for place, hosts in self._hosts_of.items():
            self._lend(place, tuple(hosts))
        if providers and not self.lent.hosts:
            self.lent.hosts += providers[0].hosts

    def _add(self, provider: ProviderSettings, name: str) -> None:
        found = (each for pattern in provider.urls for each in self._at(pattern, name))
        urls = [(place, url) for place, url in found if isinstance(url, str)]
        self.env |= {variable: url for (variable, keys), url in urls if not keys}
        places = list(self._keys_of(provider, name))
        hosts = tuple(self._host_of(url, bool(places)) for _, url in urls) or provider.hosts
        if provider.login:
            self._lend_login(provider.login, hosts)
        for place in places:
            self._hosts_of.setdefault(place, {}).update(dict.fromkeys(hosts))
        if urls or places:
            self.lent.hosts += hosts

    def _lend_login(self, login: LoginSettings, hosts: tuple[str, ...]) -> None:
        if login.file not in self.users.tables:
            raise ConfigError(f'The recipe has a login in {login.file}. Add [files."{login.file}"] to it.')
        lend_login(login, self.users.locate(login.file), self.users.tables[login.file], hosts, self.lent)

    def _keys_of(self, provider: ProviderSettings, name: str) -> Iterator[Place]:
        variables = [pattern[1:] for pattern in provider.keys if pattern.startswith("$")]
        variables += (str(value) for pattern in provider.key_names for _, value in self._at(pattern, name))
        for place, value in (found for pattern in provider.keys for found in self._at(pattern, name)):
            if isinstance(value, str) and (reference := REFERENCE.fullmatch(value)):
                variables.append(reference[1] or reference[2])
            elif isinstance(value, str) and place[1]:
                yield place
        yield from ((variable, ()) for variable in variables if self._variable(variable))

    def _lend(self, place: Place, hosts: tuple[str, ...]) -> None:
        source, keys = place
        value = tables.at(self.users.tables[source], keys) if keys else self._variable(source)
        if any(value == swap.stand_in for swap in self.lent.swaps) and keys:
            return  # It is part of a login.
        # A local server often takes any word for a key.
        if len(value := value.strip()) >= SHORTEST_SECRET and source not in self.named:
            value = self.lent.lend(".".join((source, *keys)), value, hosts)
        if keys:
            tables.put(self.users.tables[source], keys, value)
        elif source not in self.named:
            self.env[source] = value

    def _variable(self, name: str) -> str:
        return self.users.variables.get(name) or self.users.of_project.get(name, "")

    def _at(self, pattern: str, name: str = "") -> Iterator[tuple[Place, object]]:
        if not pattern.startswith("$"):
            for file, table in self.users.tables.items():
                found = tables.find(table, pattern, name=name)
                yield from (((file, keys), value) for keys, value in found if value)
        elif value := self.users.variables.get(pattern[1:], "").strip():
            yield (pattern[1:], ()), value

    def _host_of(self, address: str, gets_key: bool) -> str:
        try:
            url = parse_url(expanded(address, self.users.variables))
        except Invalid as error:
            raise ConfigError(f"The address of the agent's model cannot be used. {error}") from None
        if gets_key and url.scheme == "http" and not is_loopback(url.destination.host):
            self.notices.append(
                f"{url.origin} is plain HTTP, so it gets only the stand-in of the agent's key. Use https://, "
                "or hand the agent the real one with [secrets.NAME] and visible = true."
            )
        return url.destination.address
