"""Settings from the user's file, the project's file, a given file and arguments, in rising precedence."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

from handrail.config import tighten
from handrail.config.files import ConfigFile, find_config, read_config
from handrail.config.schema import overlay
from handrail.config.trust import find_project_file, is_trusted
from handrail.core.decision import Verdict
from handrail.core.settings import RuleText, Settings
from handrail.core.wording import count, listed
from handrail.files.state import config_folder

Layer = tuple[Mapping[str, Any], str]
"""A table shaped like a config file, and where it came from."""


@dataclass(frozen=True)
class Loaded:
    settings: Settings
    files: tuple[str, ...]
    notices: tuple[str, ...]


def load_settings(
    workspace: str,
    config: str | os.PathLike[str] | None = None,
    overrides: Mapping[str, Any] = MappingProxyType({}),
    overrides_source: str = "the arguments",
    variables: Mapping[str, str] = os.environ,
    defaults: Mapping[str, Any] = MappingProxyType({}),
    state_dir: str | None = None,
) -> Loaded:
    """`overrides` and `defaults` are shaped like a config file. What cannot be used is a `ConfigError`.

    Files and trust are read anew each time. The same content and variables give an equal result.
    """
    user = find_user_file()
    given = None if config is None else read_config(os.path.abspath(os.path.expanduser(config)))
    project = find_project_file(workspace)
    if project and given and os.path.realpath(project.path) == os.path.realpath(given.path):
        project = None
    explicit = [*_layers(given), (overrides, overrides_source)]
    usual: Layer = (defaults, "the defaults")
    notices: list[str] = []
    if project and not is_trusted(project, state_dir):
        settings = _tightened(
            _merged([usual, *_layers(user), *explicit]), project, explicit, notices, state_dir
        )
    else:
        settings = _merged([usual, *_layers(user, project), *explicit])
    if settings.restricted:
        settings = _without_execution(settings, notices)
    settings = _with_hosts_of_secrets(_with_search_keys(settings, variables))
    files = tuple(file.path for file in (user, project, given) if file)
    return Loaded(settings, files, tuple(notices))


def find_user_file() -> ConfigFile | None:
    return find_config(os.path.join(config_folder(), "config.toml"))


def awaiting_trust(project: ConfigFile) -> list[tighten.ConfigEntry]:
    """What trusting this file would loosen, or might."""
    return tighten.split(project, _merged(_layers(find_user_file())))[1]


def _layers(*files: ConfigFile | None) -> list[Layer]:
    return [(file.table, file.path) for file in files if file]


def _merged(layers: Sequence[Layer]) -> Settings:
    settings = Settings()
    for table, source in layers:
        settings = overlay(settings, table, source)
    return settings


def _tightened(
    settings: Settings, project: ConfigFile, explicit: list[Layer], notices: list[str], state_dir: str | None
) -> Settings:
    tightening, waiting = tighten.split(project, settings)
    outranked = {
        e.key for table, _ in explicit for e in tighten.entries(table) if e.key[0] not in ("rules", "hooks")
    }
    if names := [entry.name for entry in waiting if entry.key not in outranked]:
        flag = f" --state-dir {shlex.quote(state_dir)}" if state_dir else ""
        notices.append(
            f"{project.path} is not trusted, so this is left out: {listed(names)}. "
            f"Run `handrail trust{flag}` to review and accept it."
        )
    return tighten.apply(
        settings, [entry for entry in tightening if entry.key not in outranked], project.path
    )


def _with_search_keys(settings: Settings, variables: Mapping[str, str]) -> Settings:
    search, code = settings.web_search, settings.sourcegraph
    endpoint = variables.get("SRC_ENDPOINT", "").rstrip("/")
    url = (code.url or endpoint).rstrip("/")
    # The token in the environment was issued by the server in the environment, and goes to no other.
    token = variables.get("SRC_ACCESS_TOKEN") if endpoint in ("", url) else None
    return replace(
        settings,
        web_search=replace(search, brave_key=search.brave_key or variables.get("BRAVE_API_KEY")),
        sourcegraph=replace(code, url=url or None, token=code.token or token),
    )


def _with_hosts_of_secrets(settings: Settings) -> Settings:
    allowing = (
        RuleText(Verdict.ALLOW, f"net({host.strip()})", f"the setting secrets.{name}.hosts")
        for name, secret in settings.secrets.items()
        for host in secret.hosts
    )
    return replace(settings, rules=(*settings.rules, *allowing))


def _without_execution(settings: Settings, notices: list[str]) -> Settings:
    remote = {name: server for name, server in settings.mcp.items() if not server.command}
    removed = {
        "hook": len(settings.hooks),
        "language server": len(settings.lsp),
        "local MCP server": len(settings.mcp) - len(remote),
    }
    if parts := [count(number, noun) for noun, number in removed.items() if number]:
        notices.append(f"The workspace is restricted, so {listed(parts)} will not run.")
    return replace(
        settings,
        hooks=(),
        lsp=MappingProxyType({}),
        mcp=MappingProxyType(remote),
        features=replace(settings.features, shell=False, code=False),
    )
