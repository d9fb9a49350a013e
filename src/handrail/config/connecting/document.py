"""The text of a client's settings, changed one value at a time."""

import json
from collections.abc import Sequence
from typing import Any, Protocol

from handrail.config.connecting import jsonc, toml
from handrail.core.errors import ConfigError


class Syntax(Protocol):
    NAME: str

    def parse(self, text: str) -> Any: ...
    def put(self, text: str, keys: Sequence[str], value: object) -> str: ...
    def append(self, text: str, keys: Sequence[str], item: object) -> str: ...
    def remove(self, text: str, keys: Sequence[str]) -> str: ...


class Document:
    """A name such as `tools.exclude` is a path of keys."""

    def __init__(self, path: str, text: str = "") -> None:
        self.path, self.text = path, text
        self._syntax: Syntax = toml if path.endswith(".toml") else jsonc
        try:
            self._values = self._syntax.parse(text)
        except (ValueError, RecursionError) as error:
            raise ConfigError(
                f"{path} is not valid {self._syntax.NAME}: {error}. Mend the file, and run this again."
            ) from None

    def get(self, name: str) -> Any:
        """None if it is not set."""
        value, keys = self._values, name.split(".")
        for depth, key in enumerate(keys):
            if not isinstance(value, dict):
                raise self.misfit(".".join(keys[:depth]), "a table of keys and values")
            if (value := value.get(key)) is None:
                break
        return value

    def put(self, name: str, value: object) -> None:
        above, _, key = name.rpartition(".")
        if self.get(name) == value:
            return
        if above and self.get(above) is None:
            self.put(above, {key: value})
        else:
            self._parent(name)[key] = value
            self._become(self._syntax.put(self.text, name.split("."), value))

    def append(self, name: str, item: object) -> None:
        self.get(name).append(item)
        self._become(self._syntax.append(self.text, name.split("."), item))

    def remove(self, name: str) -> None:
        if self.get(name) is not None:
            del self._parent(name)[name.rpartition(".")[2]]
            self._become(self._syntax.remove(self.text, name.split(".")))

    def misfit(self, name: str, wanted: str) -> ConfigError:
        what = f"`{name}` in {self.path}" if name else self.path
        return ConfigError(f"{what} should be {wanted}. Mend the file, and run this again.")

    def _parent(self, name: str) -> Any:
        above = name.rpartition(".")[0]
        return self.get(above) if above else self._values

    def _become(self, text: str) -> None:
        """The text must say what the values do, so that no odd layout can cost the user a setting."""
        try:
            values = self._syntax.parse(text)
        except ValueError:
            values = None
        if _spelled(values) != _spelled(self._values):
            raise ConfigError(
                f"{self.path} has a layout that Handrail cannot edit safely. "
                "Run this without --write, and add the entry by hand."
            )
        self.text, self._values = text, values


def _spelled(values: object) -> str:
    """For comparing: as values, a NaN would differ from itself."""
    return json.dumps(values, sort_keys=True, default=str)
