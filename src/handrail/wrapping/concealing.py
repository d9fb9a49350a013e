"""Puts stand-ins in the place of the other secrets in an agent's settings, which its commands can read."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from handrail.core.errors import Invalid
from handrail.secrets.labels import secrets_among
from handrail.secrets.lent import LentKeys
from handrail.secrets.masking import SHORTEST_SECRET
from handrail.secrets.signs import looks_random, tokens_in
from handrail.web.urls import parse_url
from handrail.wrapping import tables
from handrail.wrapping.tables import Keys, Table

_URL_KEYS = ("url", "httpUrl", "serverUrl", "base_url", "baseURL")
_NAME_OF_VARIABLE = re.compile(r"[A-Z_]+")
_PASSWORD = re.compile("pass|pw|pin|secret", re.IGNORECASE)
_LONG_WORD = re.compile("[A-Za-z0-9]{24,}")
_SHORTEST_PART = 12


def is_secret(name: str, value: str) -> bool:
    """Of a value under the name of a secret. A number or a short word counts only as a password."""
    is_path = value.startswith(("~", "./", "../")) or (
        value.startswith("/") and os.path.exists(f"/{value.split('/')[1]}")
    )
    is_reference = value.startswith(("$", "{")) or _NAME_OF_VARIABLE.fullmatch(value)
    if len(value) < SHORTEST_SECRET or is_path or is_reference:
        return False
    return bool(looks_random(value) or _PASSWORD.search(name) or (len(value) >= 8 and not value.isdigit()))


@dataclass
class Concealer:
    lent: LentKeys
    unsent: list[str] = field(default_factory=list)
    """The variables whose real values go nowhere."""

    def conceal(self, source: str, table: Table, hosts: tuple[str, ...] = ()) -> Table:
        """A secret is sent to the URL that stands beside it, as a server's header is, or else to `hosts`."""

        def change(keys: Keys, text: str) -> str:
            for swap in self.lent.swaps:
                # Claude Code remembers a key by its end.
                if len(text) >= _SHORTEST_PART and swap.is_sought and swap.value.endswith(text):
                    return swap.stand_in[-len(text) :]
            for secret in dict.fromkeys(self._secrets_in(keys, text)):
                sent_to = _host_beside(table, keys) or hosts
                if not sent_to and _is_passed_on(keys):
                    self.unsent.append(keys[-1])
                text = text.replace(secret, self._stand_in(".".join((source, *keys)), secret, sent_to))
            return text

        concealed: Table = tables.with_texts(table, change)
        return concealed

    def _secrets_in(self, keys: Keys, text: str) -> Iterator[str]:
        if len(text) < SHORTEST_SECRET:
            return
        found = [*secrets_among([(keys[-1], text)], [text]), *(each[0] for each in tokens_in(text))]
        if not _is_passed_on(keys):
            found = list(filter(looks_random, found))
        elif "/" not in text and any(map(looks_random, _LONG_WORD.findall(text))):
            found.insert(0, text.split()[-1])
        stand_ins = {swap.stand_in for swap in self.lent.swaps}
        yield from (each for each in found if is_secret(keys[-1], each) and each not in stand_ins)

    def _stand_in(self, name: str, secret: str, hosts: tuple[str, ...]) -> str:
        taken = sum(swap.name.startswith(name) for swap in self.lent.swaps)
        return self.lent.lend(f"{name} {taken}", secret, hosts)


def _is_passed_on(keys: Keys) -> bool:
    """Whether it is a variable or a header."""
    return any(re.search(r"(?i)(?<![a-z])env(ironment)?(?![a-z])|headers", key) for key in keys[-3:-1])


def _host_beside(table: Table, keys: Keys) -> tuple[str, ...]:
    for depth in range(len(keys) - 1, max(len(keys) - 3, 0), -1):
        with suppress(Invalid, TypeError):  # The way there may lead through a list.
            holder = tables.at(table, keys[:depth])
            for key in _URL_KEYS if isinstance(holder, Mapping) else ():
                if isinstance(holder.get(key), str):
                    return (parse_url(holder[key]).destination.address,)
    return ()
