"""The types that all groups of settings are made of."""

from collections.abc import Callable, Mapping
from dataclasses import field
from types import MappingProxyType
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, StrictStr
from pydantic_core import PydanticCustomError

T = TypeVar("T")


def must_be(wanted: str, holds: Callable[[Any], bool]) -> AfterValidator:
    def check(value: object) -> object:
        if not holds(value):
            raise PydanticCustomError("must_be", "{wanted}", {"wanted": wanted})
        return value

    return AfterValidator(check)


Text = Annotated[StrictStr, must_be("text without a NUL character", lambda text: "\0" not in text)]
Table = Annotated[Mapping[StrictStr, T], AfterValidator(MappingProxyType)]


def empty_table() -> Any:
    return field(default_factory=lambda: MappingProxyType({}))
