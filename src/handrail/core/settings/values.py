"""The kinds of value that a setting can have. None is converted: `"5"` is no number, and `1` is not true."""

from collections.abc import Callable, Mapping
from dataclasses import field
from types import MappingProxyType
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, StrictFloat, StrictInt, StrictStr
from pydantic_core import PydanticCustomError

T = TypeVar("T")

_LARGEST = 2**63 - 1


def _must_be(wanted: str, holds: Callable[[Any], bool]) -> AfterValidator:
    def check(value: object) -> object:
        if not holds(value):
            raise PydanticCustomError("must_be", "{wanted}", {"wanted": wanted})
        return value

    return AfterValidator(check)


_NOT_NEGATIVE = _must_be("a finite number, 0 or more", lambda number: 0 <= number <= _LARGEST)
_POSITIVE = _must_be("a finite number above 0", lambda number: 0 < number <= _LARGEST)

Count = Annotated[StrictInt, _NOT_NEGATIVE]
Limit = Annotated[StrictInt, _POSITIVE]
Duration = Annotated[StrictFloat, _NOT_NEGATIVE]
Timeout = Annotated[StrictFloat, _POSITIVE]
Port = Annotated[StrictInt, _must_be("a port from 1 to 65535", lambda number: 0 < number < 65536)]
Text = Annotated[StrictStr, _must_be("text without a NUL character", lambda text: "\0" not in text)]
Address = Annotated[
    Text,
    _must_be(
        "an address that starts with http:// or https://",
        lambda text: text.lower().startswith(("http://", "https://", "$")),
    ),
]
Table = Annotated[Mapping[StrictStr, T], AfterValidator(MappingProxyType)]


def empty_table() -> Any:
    return field(default_factory=lambda: MappingProxyType({}))
