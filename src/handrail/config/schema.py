"""Lays a table of values over settings, once pydantic has checked it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass, replace
from functools import cache
from types import MappingProxyType
from typing import Any

from pydantic import TypeAdapter, ValidationError, with_config

from handrail.config.mistakes import explain
from handrail.core.addresses import is_loopback
from handrail.core.decision import Verdict
from handrail.core.errors import ConfigError
from handrail.core.setting_types import Text
from handrail.core.settings import RuleText, SecretSettings, Settings
from handrail.core.wording import clipped, visible
from handrail.policy.claude.conditions import Condition
from handrail.policy.patterns.hosts import LOOPBACK, named_hosts
from handrail.policy.rules import parse_rule


@dataclass(frozen=True)
class _RuleLists:
    allow: tuple[Text, ...] = ()
    ask: tuple[Text, ...] = ()
    deny: tuple[Text, ...] = ()


@with_config(extra="forbid")
@dataclass(frozen=True)
class WrittenSettings(Settings):
    """The shape of a config file, which lists its rules by verdict."""

    rules: _RuleLists = _RuleLists()  # type: ignore[assignment]


def overlay(settings: Settings, table: Mapping[str, Any], source: str) -> Settings:
    """Rules and hooks add up, tables merge, and any other value replaces the one before it."""
    if not table:
        return settings
    table = _upgraded(table)
    try:
        given = _validator().validate_python(_with_dicts(table))
    except ValidationError as error:
        raise ConfigError(f"In {source}, {explain(error, WrittenSettings)}") from None
    rules = tuple(
        RuleText(Verdict(verdict), text, source)
        for verdict in table.get("rules", ())
        for text in getattr(given.rules, verdict)
    )
    for rule in rules:
        parse_rule(rule.verdict, rule.text, source)
    for hook in given.hooks:
        _check_condition(hook.when, source)
    for name, secret in given.secrets.items():
        _check_secret(name, secret, source)
    changes = {key: _merged(settings, given, key, table[key]) for key in table.keys() - {"rules", "hooks"}}
    return replace(settings, **changes, rules=settings.rules + rules, hooks=settings.hooks + given.hooks)


def _check_condition(text: str | None, source: str) -> None:
    try:
        if text is not None:
            Condition(text)
    except ValueError as error:
        raise ConfigError(
            f"In {source}, a hook's `when`, {clipped(text or '', 200)!r}, cannot be used: {error}. "
            "Write one rule, such as Bash(git push *) or Edit(*.ts)."
        ) from None


def _check_secret(name: str, secret: SecretSettings, source: str) -> None:
    where = f"In {source}, `secrets.{visible(clipped(name, 80))}"
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", name):
        raise ConfigError(f"{where}` is not named like a variable. Write it as in [secrets.API_KEY].")
    for host in secret.hosts:
        pattern = named_hosts(host)
        if pattern is None:
            raise ConfigError(
                f"{where}.hosts` has {clipped(host, 80)!r}, which is not a host. "
                "Write HOST, HOST:PORT or *.DOMAIN, with no https:// and no path."
            )
        # Without one, the value would go to any server that a command starts.
        if is_loopback(pattern.host) and not (pattern.port and pattern.host == LOOPBACK):
            raise ConfigError(f"{where}.hosts` has {host!r}. Name this machine as in localhost:8080.")


def _upgraded(table: Mapping[str, Any]) -> Mapping[str, Any]:
    """A stored config may still limit how large an ignored file is covered by undo. Now all of them are."""
    if not isinstance(history := table.get("history"), Mapping):
        return table
    return {**table, "history": {key: history[key] for key in history if key != "max_ignored_file_bytes"}}


@cache
def _validator() -> TypeAdapter[WrittenSettings]:
    return TypeAdapter(WrittenSettings)


def _with_dicts(value: object, depth: int = 3) -> object:
    """Pydantic fills a dataclass from a dict, and from no other mapping. Ours lie at most three deep."""
    if depth and isinstance(value, Mapping):
        return {key: _with_dicts(item, depth - 1) for key, item in value.items()}
    if depth and isinstance(value, list | tuple):
        return [_with_dicts(item, depth - 1) for item in value]
    return value


def _merged(below: object, above: object, key: str, written: Any) -> Any:
    """`above` has defaults for what was not written, and those must not replace anything."""
    old, new = getattr(below, key), getattr(above, key)
    if isinstance(old, Mapping):
        return MappingProxyType({**old, **new})
    if is_dataclass(type(old)) and isinstance(written, Mapping):
        return replace(old, **{name: _merged(old, new, name, item) for name, item in written.items()})
    return new
