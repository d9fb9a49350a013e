"""Fills `${VAR}` into a server's settings, and keeps the secrets among them out of what it says."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise

from handrail.core.errors import Failed
from handrail.core.ports.mcp import Json
from handrail.core.settings import McpServerSettings
from handrail.secrets.labels import secrets_among
from handrail.secrets.masking import Masker
from handrail.secrets.signs import names_a_secret

SHORTEST_SUSPECT = 8
"""A variable's value of this length is masked whatever its name, unless it is a path."""
PROJECT_VARIABLE = "CLAUDE_PROJECT_DIR"
"""Servers that are written for Claude Code find the project by it."""

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_LIST_STRUCTURE = ("name", "type", "required", "$ref", "pattern")
_REPLY_STRUCTURE = ("type", "role", "data", "blob")
_HARMLESS_VARIABLES = ("USER", "LOGNAME", "LANG", "TZ")


def with_project(variables: Mapping[str, str], workspace: str) -> dict[str, str]:
    """An inherited value would be that of another project."""
    return {**variables, PROJECT_VARIABLE: workspace}


def expanded(settings: McpServerSettings, variables: Mapping[str, str]) -> McpServerSettings:
    filled = partial(_filled, variables)
    return replace(
        settings,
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


class Secrets(Masker):
    def __init__(self, settings: McpServerSettings, variables: Mapping[str, str]) -> None:
        super().__init__(_secrets_in(settings, variables))

    def hide_in_list(self, entries: tuple[Json, ...]) -> tuple[Json, ...]:
        return tuple(self.hide_within(entry, _LIST_STRUCTURE) for entry in entries)

    def hide_in_reply(self, reply: Json) -> Json:
        return {
            key: self.hide_within(part, () if key == "structuredContent" else _REPLY_STRUCTURE)
            for key, part in reply.items()
        }


def _secrets_in(settings: McpServerSettings, variables: Mapping[str, str]) -> Iterator[str]:
    for name, _ in _VARIABLE.findall("\n".join(_texts(settings))):
        value = variables.get(name, "").strip()
        suspect = len(value) >= SHORTEST_SUSPECT and not value.startswith("/")
        if names_a_secret(name) or (suspect and name not in _HARMLESS_VARIABLES):
            yield value
    filled = expanded(settings, variables)
    named = [*(filled.env or {}).items(), *(filled.headers or {}).items()]
    named += [(flag, value) for flag, value in pairwise(filled.command) if flag[:2] == "--" != value[:2]]
    yield from secrets_among(named, _texts(filled))


def _texts(settings: McpServerSettings) -> list[str]:
    tables = (*(settings.env or {}).values(), *(settings.headers or {}).values())
    return [*settings.command, settings.url or "", *tables]
