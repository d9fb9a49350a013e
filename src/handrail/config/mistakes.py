"""Says what pydantic found wrong in a config file, in the file's own terms and with the next step."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass
from types import NoneType
from typing import Any, get_args, get_origin, get_type_hints

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from handrail.core.wording import clipped, did_you_mean, listed, nearest

_UNKNOWN_KEY = ("unexpected_keyword_argument", "invalid_key")
_WANTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "float_type": "a number",
    "string_type": "text in quotes",
    "tuple_type": "a list",
    "dict_type": "a table",
    "dataclass_type": "a table",
    "must_be": "{wanted}",
}


def explain(failure: ValidationError, top: type) -> str:
    """One mistake. A misspelt key comes first, since it is often why another is missing."""
    errors = failure.errors(include_url=False)
    error = min(errors, key=lambda each: (each["type"] not in _UNKNOWN_KEY, each["type"] == "missing"))
    path = error["loc"]
    name, kind = _follow(top, path)
    if error["type"] == "missing":
        missing = [f"`{each['loc'][-1]}`" for each in errors if each["loc"][:-1] == path[:-1]]
        name, fault = _follow(top, path[:-1])[0], f"needs {listed(missing)}."
    elif error["type"] in _UNKNOWN_KEY:
        fault = f"is not a known key.{_key_hint(top, path)}"
    elif error["type"] == "value_error":
        fault = str(error["ctx"]["error"])
    else:
        fault = _mismatch(error, name, kind)
    return f"`{clipped(name, 200)}` {fault}"


def fields_of(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind) if is_dataclass(kind) else {}


def _follow(kind: Any, path: Sequence[int | str]) -> tuple[str, Any]:
    """The key at a place as the user would write it, and its annotation."""
    name = ""
    for part in path:
        if get_origin(kind) is tuple:
            name, kind = f"{name}[{int(part) + 1}]", get_args(kind)[0]
        else:
            name = f"{name}.{part}"
            kind = get_args(kind)[1] if get_origin(kind) is Mapping else fields_of(kind).get(str(part))
        if NoneType in get_args(kind):
            kind = get_args(kind)[0]
    return name.removeprefix("."), kind


def _mismatch(error: ErrorDetails, name: str, kind: Any) -> str:
    value, hint = error["input"], ""
    wanted = _WANTED.get(error["type"], "valid").format_map(error.get("ctx", {}))
    if error["type"] in ("enum", "literal_error"):
        choices = [str(choice) for choice in get_args(kind) or kind]
        wanted, hint = f"one of {', '.join(choices)}", did_you_mean(str(value), choices)
    elif error["type"] == "tuple_type":
        hint = f" Start each entry with [[{name}]]." if fields_of(get_args(kind)[0]) else " Put it in [ ]."
    elif fields_of(kind):
        hint = f" Its keys are {listed(list(fields_of(kind)), 20)}."
    return f"must be {wanted}, not {_described(value)}.{hint}"


def _key_hint(top: type, path: Sequence[int | str]) -> str:
    key, sections, known = str(path[-1]), fields_of(top), list(fields_of(_follow(top, path[:-1])[1]))
    if len(path) > 1 and key in (*sections, "version"):
        return f" If you mean the top-level `{key}`, move it above the first [table]."
    if len(path) == 1 and (homes := [name for name, kind in sections.items() if key in fields_of(kind)]):
        return f" Did you mean `{homes[0]}.{key}`?"
    return did_you_mean(key, known) if nearest(key, known) else f" The keys are {listed(known, 30)}."


def _described(value: object) -> str:
    if isinstance(value, Mapping):
        return "a table"
    if isinstance(value, list | tuple):
        return "a list"
    return str(value).lower() if isinstance(value, bool) else clipped(repr(value), 80)
