"""The kinds of change to a client's settings. Made a second time, each changes nothing."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from handrail.config.connecting.document import Document
from handrail.config.connecting.launch import VARIABLES

_IN_THE_WAY = ("enabled", "disabled", "url", "httpUrl", "headers", "http_headers", "bearer_token_env_var")
"""Keys of an earlier entry that would keep the client from starting our command."""


@dataclass(frozen=True)
class Server:
    """Handrail's entry. Further keys and variables that the user gave it stay."""

    name: str
    values: Mapping[str, object]
    variables: Mapping[str, str]
    variables_key: str = "env"

    def apply(self, document: Document) -> list[str]:
        lost = []
        for key in _IN_THE_WAY:
            lost += _lost(document, f"{self.name}.{key}", None)
            document.remove(f"{self.name}.{key}")
        if document.get(self.name) is None:
            variables = {self.variables_key: dict(self.variables)} if self.variables else {}
            document.put(self.name, {**self.values, **variables})
        for key, value in self.values.items():
            lost += Set(f"{self.name}.{key}", value).apply(document)
        for variable in VARIABLES:
            name = f"{self.name}.{self.variables_key}.{variable}"
            if variable in self.variables:
                document.put(name, self.variables[variable])
            else:
                lost += _lost(document, name, None)
                document.remove(name)
        return lost


@dataclass(frozen=True)
class Set:
    name: str
    value: object
    only_if_set: bool = False
    """For a setting that would overrule another of ours."""

    def apply(self, document: Document) -> list[str]:
        if self.only_if_set and document.get(self.name) is None:
            return []
        lost = _lost(document, self.name, self.value)
        document.put(self.name, self.value)
        return lost


@dataclass(frozen=True)
class Default:
    """Unless the user has set it."""

    name: str
    value: object

    def apply(self, document: Document) -> list[str]:
        if document.get(self.name) is None:
            document.put(self.name, self.value)
        return []


@dataclass(frozen=True)
class Add:
    """To a list, after the user's own items."""

    name: str
    items: Sequence[str]
    only_if_set: bool = False
    """For a list that would shut out all that it does not name."""

    def apply(self, document: Document) -> list[str]:
        present = document.get(self.name)
        if isinstance(present, list):
            for item in [item for item in self.items if item not in present]:
                document.append(self.name, item)
        elif present is not None:
            raise document.misfit(self.name, "a list")
        elif not self.only_if_set:
            document.put(self.name, list(self.items))
        return []


@dataclass(frozen=True)
class Outrank:
    """In a table of patterns where the last match wins, and where one word stands for `{"*": word}`."""

    name: str
    verdicts: Mapping[str, str]

    def apply(self, document: Document) -> list[str]:
        if isinstance(word := document.get(self.name), str):
            document.put(self.name, {"*": word})
        lost = []
        for key, verdict in self.verdicts.items():
            name = f"{self.name}.{key}"
            lost += _lost(document, name, verdict)
            matches = [pattern for pattern in document.get(self.name) or () if fnmatchcase(key, pattern)]
            if matches[-1:] != [key]:
                document.remove(name)
            document.put(name, verdict)
        return lost


Change = Server | Set | Default | Add | Outrank
"""`apply` returns a line for each value of the user's that had to go."""


def _lost(document: Document, name: str, new: object) -> list[str]:
    old = document.get(name)
    return [] if old in (None, new) else [f"`{name}` was {json.dumps(old, ensure_ascii=False, default=str)}."]
