"""Fills `${VAR}` into a server's settings, and keeps the secrets among them out of what it says."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Any
from urllib.parse import quote, unquote

from handrail.core.errors import Failed
from handrail.core.ports.mcp import Json
from handrail.core.settings.mcp import McpServerSettings
from handrail.secrets.masking import MASK, SECRET_NAME, URL_PASSWORD

SHORTEST_SECRET = 4
SHORTEST_SUSPECT = 8
"""A variable's value of this length is masked whatever its name, unless it is a path."""

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_ASSIGNMENT = re.compile(r"([\w-]{1,64})(?:=|: )([^&]+)")
_LIST_STRUCTURE = ("name", "type", "required", "$ref", "pattern")
_REPLY_STRUCTURE = ("type", "role", "data", "blob")
_HARMLESS_VARIABLES = ("USER", "LOGNAME", "LANG", "TZ")


def expanded(settings: McpServerSettings, variables: Mapping[str, str]) -> McpServerSettings:
    filled = partial(_filled, variables)
    return settings._replace(
        command=tuple(map(filled, settings.command)),
        url=settings.url and filled(settings.url),
        cwd=settings.cwd and filled(settings.cwd),
        env={name: filled(value) for name, value in (settings.env or {}).items()},
        headers={name: filled(value).strip() for name, value in (settings.headers or {}).items()},
    )


def _filled(variables: Mapping[str, str], text: str) -> str:
    def value_of(match: re.Match[str]) -> str:
        name, default = match.groups()
        if default is None and name not in variables:
            raise Failed(f"the variable {name} is not set. Set it, or write ${{{name}:-default}}")
        return variables.get(name) or default or ""

    return _VARIABLE.sub(value_of, text)


class Secrets:
    def __init__(self, settings: McpServerSettings, variables: Mapping[str, str]) -> None:
        found = set(_secrets_in(settings, variables))
        spellings = {
            spelling
            for secret in found
            for spelling in (
                secret,
                json.dumps(secret)[1:-1],
                quote(secret, "", errors="replace"),
                unquote(secret),
            )
            if len(spelling) >= SHORTEST_SECRET
        }
        self._longest_first = sorted(spellings, key=len, reverse=True)

    def hide(self, text: str) -> str:
        for secret in self._longest_first:
            text = text.replace(secret, MASK)
        return text

    def hide_in_list(self, entries: tuple[Json, ...]) -> tuple[Json, ...]:
        return tuple(self._hide_within(entry, _LIST_STRUCTURE) for entry in entries)

    def hide_in_reply(self, reply: Json) -> Json:
        return {
            key: self._hide_within(part, () if key == "structuredContent" else _REPLY_STRUCTURE)
            for key, part in reply.items()
        }

    def _hide_within(self, value: Any, structure: tuple[str, ...]) -> Any:
        """A password may be a common word, so the keys and names that hold a message together are spared."""
        if not self._longest_first:
            return value
        if isinstance(value, list):
            return [self._hide_within(item, structure) for item in value]
        if not isinstance(value, dict):
            return self.hide(value) if isinstance(value, str) else value
        hidden = {}
        for key, item in value.items():
            spared = key in structure and not isinstance(item, dict)
            hidden[key if structure else self.hide(key)] = (
                item if spared else self._hide_within(item, structure)
            )
        return hidden


def _secrets_in(settings: McpServerSettings, variables: Mapping[str, str]) -> Iterator[str]:
    for name, _ in _VARIABLE.findall("\n".join(_texts(settings))):
        value = variables.get(name, "").strip()
        suspect = len(value) >= SHORTEST_SUSPECT and not value.startswith("/")
        if SECRET_NAME.search(name) or (suspect and name not in _HARMLESS_VARIABLES):
            yield value
    filled = expanded(settings, variables)
    named = [*(filled.env or {}).items(), *(filled.headers or {}).items()]
    named += [(flag, value) for flag, value in pairwise(filled.command) if flag[:2] == "--" != value[:2]]
    for text in _texts(filled):
        named += _ASSIGNMENT.findall(text)
        yield from (password for _, password in URL_PASSWORD.findall(text))
    for name, value in named:
        if SECRET_NAME.search(name) and value.lower() not in ("true", "false", "none"):
            yield re.sub(r"(?i)^(bearer|basic|token) +", "", value)


def _texts(settings: McpServerSettings) -> list[str]:
    tables = (*(settings.env or {}).values(), *(settings.headers or {}).values())
    return [*settings.command, settings.url or "", *tables]
