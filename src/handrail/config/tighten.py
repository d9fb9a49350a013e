"""What a project's file may set before it is trusted: only what is known to tighten."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from handrail.config.files import ConfigFile
from handrail.config.schema import overlay
from handrail.core.decision import Mode
from handrail.core.settings import Settings

Key = tuple[str, ...]

_LOOSEST_FIRST = (Mode.BYPASS, Mode.AUTO, Mode.ACCEPT_EDITS, Mode.DEFAULT, Mode.DONT_ASK)


@dataclass(frozen=True)
class ConfigEntry:
    key: Key
    value: Any

    @property
    def name(self) -> str:
        return ".".join(self.key)


def split(project: ConfigFile, settings: Settings) -> tuple[list[ConfigEntry], list[ConfigEntry]]:
    """The file's entries that tighten these settings, and those that wait for trust."""
    overlay(Settings(), project.table, project.path)
    tightening, waiting = [], []
    for entry in entries(project.table):
        if _tightens(entry, settings):
            tightening.append(entry)
        elif entry.value not in ([], {}) and entry.value != _value_of(settings, entry.key):
            waiting.append(entry)
    return tightening, waiting


def apply(settings: Settings, tightening: list[ConfigEntry], source: str) -> Settings:
    tightened = settings
    for entry in tightening:
        table = reduce(lambda inner, name: {name: inner}, entry.key[::-1], entry.value)
        tightened = overlay(tightened, table, source)
    # The plan mode runs commands unasked in its read-only sandbox, which would loosen the default mode.
    if (settings.mode, tightened.mode) == (Mode.DEFAULT, Mode.PLAN) and tightened.sandbox.auto_allow is None:
        return replace(tightened, sandbox=replace(tightened.sandbox, auto_allow=False))
    return tightened


def entries(table: Mapping[str, Any]) -> Iterator[ConfigEntry]:
    """A table's values, with those of the tables in it one by one."""
    for name, value in table.items():
        if isinstance(value, Mapping):
            yield from (ConfigEntry((name, key), item) for key, item in value.items())
        else:
            yield ConfigEntry((name,), value)


def _value_of(settings: Settings, key: Key) -> Any:
    value: Any = settings
    for name in key:
        value = getattr(value, name, None)
    return value


def _is_stricter_mode(new: str, old: Mode) -> bool:
    if Mode.PLAN in (new, old):
        return new == Mode.PLAN and old is not Mode.DONT_ASK
    return _LOOSEST_FIRST.index(Mode(new)) > _LOOSEST_FIRST.index(old)


def _is_off(new: object, old: object) -> bool:
    return new is False


def _is_lower(new: float, old: float | None) -> bool:
    return old is None or new < old


_TIGHTENS: dict[str, Callable[[Any, Any], bool]] = {
    "rules.deny": lambda new, old: True,
    "rules.ask": lambda new, old: True,
    "mode": _is_stricter_mode,
    "preset": lambda new, old: new == "strict",
    "allow_changes": _is_off,
    "allow_execution": _is_off,
    "sandbox.auto_allow": _is_off,
    "sandbox.accept_weaker": _is_off,
    "sandbox.max_processes": _is_lower,
    "sandbox.max_memory": _is_lower,
    **{
        f"features.{name}": _is_off
        for name in ("shell", "code", "web", "mcp", "skills", "todos", "agents", "threads")
    },
    **{
        f"limits.{name}": _is_lower
        for name in (
            "argument_bytes",
            "argument_depth",
            "argument_values",
            "command_bytes",
            "edit_bytes",
            "output_bytes",
        )
    },
}


def _tightens(entry: ConfigEntry, settings: Settings) -> bool:
    if entry.name == "restricted":
        # It removes hooks too, and the user's hooks may be guards.
        return entry.value is True and not settings.hooks
    test = _TIGHTENS.get(entry.name)
    return test is not None and test(entry.value, _value_of(settings, entry.key))
