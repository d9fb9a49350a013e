"""Lays a table of values over settings, checking it against the annotations in `core.settings`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cache
from types import MappingProxyType, NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from handrail.config.checks import fault_in_entry, fault_in_value
from handrail.core.decision import Verdict
from handrail.core.errors import ConfigError
from handrail.core.settings import Settings
from handrail.core.settings.pipeline import RuleText
from handrail.core.wording import clipped, did_you_mean, listed, nearest
from handrail.policy.rules import parse_rule

T = TypeVar("T")

_NOUNS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


@dataclass(frozen=True)
class Where:
    source: str
    key: str = ""

    def at(self, name: object) -> "Where":
        return Where(self.source, f"{self.key}.{name}" if self.key else str(name))

    def error(self, fault: str) -> ConfigError:
        return ConfigError(f"In {self.source}, `{clipped(self.key, 200)}` {fault}")

    def mismatch(self, wanted: str, value: object, hint: str = "") -> ConfigError:
        return self.error(f"must be {wanted}, not {_described(value)}.{hint}")


def overlay(settings: Settings, table: Mapping[str, Any], source: str) -> Settings:
    """Rules and hooks add up, tables merge, and any other value replaces the one before it."""
    if not table:
        return settings
    where = Where(source)
    rest = {key: value for key, value in table.items() if key != "rules"}
    merged: Settings = _record(Settings, rest, settings, where)
    return merged._replace(
        rules=settings.rules + _rules(table.get("rules", {}), where.at("rules")),
        hooks=settings.hooks + (merged.hooks if "hooks" in table else ()),
    )


@cache
def fields_of(record: type) -> dict[str, Any]:
    return get_type_hints(record)


def is_record(kind: object) -> bool:
    return isinstance(kind, type) and hasattr(kind, "_fields")


def _rules(table: object, where: Where) -> tuple[RuleText, ...]:
    rules = []
    for key, texts in _table(table, where, [verdict.value for verdict in Verdict]).items():
        for text in _convert(tuple[str, ...], texts, None, where.at(key)):
            parse_rule(Verdict(key), text, where.source)
            rules.append(RuleText(Verdict(key), text, where.source))
    return tuple(rules)


def _convert(kind: Any, value: Any, current: Any, where: Where) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return _either(arguments, value, current, where)
    if is_record(kind):
        return _record(kind, value, current, where)
    if origin is Literal:
        return _choice(arguments, value, where)
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind(_choice([member.value for member in kind], value, where))
    if origin is tuple:
        if not isinstance(value, list | tuple):
            hint = (
                f" Start each entry with [[{where.key}]]." if is_record(arguments[0]) else " Put it in [ ]."
            )
            raise where.mismatch("a list", value, hint)
        places = (Where(where.source, f"{where.key}[{number}]") for number in range(1, len(value) + 1))
        return tuple(_convert(arguments[0], item, None, at) for item, at in zip(value, places, strict=True))
    if origin in (dict, Mapping):
        entries = {k: _convert(arguments[1], v, None, where.at(k)) for k, v in _table(value, where).items()}
        merged = {**(current or {}), **entries}
        return merged if origin is dict else MappingProxyType(merged)
    return value if kind in (Any, object) else _scalar(kind, value, where)


def _either(kinds: tuple[Any, ...], value: Any, current: Any, where: Where) -> Any:
    if value is None and NoneType in kinds:
        return None
    first, *others = (kind for kind in kinds if kind is not NoneType)
    try:
        return _convert(first, value, current, where)
    except ConfigError:
        if not others:
            raise
        return _either(tuple(others), value, current, where)


def _record(kind: Any, value: object, current: Any, where: Where) -> Any:
    if isinstance(value, kind):
        return value
    table = _table(value, where, kind._fields)
    values = {
        key: _convert(fields_of(kind)[key], item, getattr(current, key, None), where.at(key))
        for key, item in table.items()
    }
    if current is not None:
        return current._replace(**values)
    if missing := [
        f"`{key}`" for key in kind._fields if key not in values and key not in kind._field_defaults
    ]:
        raise where.error(f"needs {listed(missing)}.")
    entry = kind(**values)
    if fault := fault_in_entry(entry):
        raise where.error(fault)
    return entry


def _table(value: object, where: Where, known: Collection[str] | None = None) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        example = f" Its keys are {listed(list(known), 20)}." if known else ""
        raise where.mismatch("a table", value, example)
    for key in value:
        if not isinstance(key, str) or (known is not None and key not in known):
            raise where.at(key).error(f"is not a known key.{_key_hint(str(key), known or (), where)}")
    return value


def _key_hint(key: str, known: Collection[str], where: Where) -> str:
    if where.key and (key in Settings._fields or key == "version"):
        return f" If you mean the top-level `{key}`, move it above the first [table]."
    homes = [name for name, kind in fields_of(Settings).items() if key in getattr(kind, "_fields", ())]
    if not where.key and (homes or key in tuple(Verdict)):
        return f" Did you mean `{(homes or ['rules'])[0]}.{key}`?"
    return did_you_mean(key, known) if nearest(key, known) else f" The keys are {listed(list(known), 30)}."


def _choice(choices: Collection[T], value: Any, where: Where) -> T:
    for choice in choices:
        if choice == value:
            return choice
    names = [str(choice) for choice in choices]
    raise where.mismatch(f"one of {', '.join(names)}", value, did_you_mean(str(value), names))


def _scalar(kind: type, value: Any, where: Where) -> Any:
    fits = isinstance(value, int | float if kind is float else kind) and isinstance(value, bool) == (
        kind is bool
    )
    if not fits:
        raise where.mismatch(_NOUNS.get(kind, kind.__name__), value)
    if wanted := fault_in_value(where.key, value):
        raise where.mismatch(wanted, value)
    return value


def _described(value: object) -> str:
    if isinstance(value, Mapping):
        return "a table"
    if isinstance(value, list | tuple):
        return "a list"
    return str(value).lower() if isinstance(value, bool) else clipped(repr(value), 80)
