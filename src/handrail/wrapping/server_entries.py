"""The MCP servers in an agent's settings."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, count

from handrail.core.effects import Connect
from handrail.core.errors import Invalid
from handrail.core.settings import McpServerSettings
from handrail.web.urls import parse_url
from handrail.wrapping import tables
from handrail.wrapping.references import expanded
from handrail.wrapping.tables import Table
from handrail.wrapping.users_files import UsersFiles

_LAUNCHING = ("command", "args", "env", "environment", "env_vars", "cwd")


def take_servers(users: UsersFiles) -> dict[str, McpServerSettings]:
    """In the user's tables, each server that is a program becomes one that leads to Handrail."""
    servers = {}
    for name, entry in _entries(users):
        if command := entry.get("command"):
            # Which of several with one name counts, such as a profile's, is for the agent to say.
            name = next(
                each for each in chain([name], (f"{name}-{n}" for n in count(2))) if each not in servers
            )
            servers[name] = _as_settings(command, entry)
            for key in _LAUNCHING:
                entry.pop(key, None)
            entry |= tables.filled(users.recipe.server_entry, {"name": name})
    return servers


def remote_servers(users: UsersFiles) -> Iterator[tuple[str, Connect]]:
    """The name and the host of each. Its entry gets the values of its variables, which the agent lacks."""
    for name, entry in _entries(users):
        key = "url" if "url" in entry else "httpUrl"
        if isinstance(entry.get(key), str) and entry.get("enabled") is not False:
            entry |= tables.with_texts(entry, lambda keys, text: expanded(text, users.variables))
            _fill_headers(entry, users.variables)
            with suppress(Invalid):
                yield name, parse_url(entry[key]).destination


def _fill_headers(entry: Table, variables: Mapping[str, str]) -> None:
    """Codex names their variables under keys of their own."""
    for pattern in ("env_http_headers.*", "bearer_token_env_var"):
        for keys, variable in tables.find(entry, pattern):
            if value := variables.get(str(variable)):
                tables.drop(entry, keys)
                header, scheme = (keys[1], "") if keys[1:] else ("Authorization", "Bearer ")
                tables.put(entry, ("http_headers", header), scheme + value)


def _entries(users: UsersFiles) -> Iterator[tuple[str, Table]]:
    for file, settings in users.recipe.files.items():
        for pattern in settings.servers:
            found = tables.find(users.tables[file], f"{pattern}.*")
            yield from ((keys[-1], entry) for keys, entry in found if isinstance(entry, dict))


def _as_settings(command: object, entry: Table) -> McpServerSettings:
    def words(value: object) -> list[str]:
        return [text for _, text in tables.texts(value)]

    env = {variable: f"${{{variable}:-}}" for variable in words(entry.get("env_vars"))}
    env |= {
        keys[-1]: str(value)
        for key in ("env", "environment")
        for keys, value in tables.find(entry, f"{key}.*")
    }
    folder = next(iter(words(entry.get("cwd"))), None)
    return McpServerSettings((*words(command), *words(entry.get("args"))), env=env, cwd=folder)
