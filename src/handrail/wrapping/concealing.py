"""Puts stand-ins in the place of the other secrets in an agent's settings, which its commands can read."""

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
_NO_VALUE = re.compile(r"[A-Z_]+\Z|[$~/.{]")
"""The name of a variable, a reference or a path."""
_SHORTEST_PART = 12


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
                if len(text) >= _SHORTEST_PART and swap.value.endswith(text):
                    return swap.stand_in[-len(text) :]
            for secret in dict.fromkeys(self._secrets_in(keys, text)):
                sent_to = _host_beside(table, keys) or hosts
                if not sent_to and keys[-2:-1] == ("env",):
                    self.unsent.append(keys[-1])
                text = text.replace(secret, self._stand_in(".".join((source, *keys)), secret, sent_to))
            return text

        concealed: Table = tables.with_texts(table, change)
        return concealed

    def _secrets_in(self, keys: Keys, text: str) -> Iterator[str]:
        if len(text) < SHORTEST_SECRET:
            return
        is_passed_on = any(word in key.lower() for key in keys[-2:-1] for word in ("env", "headers"))
        stand_ins = {swap.stand_in for swap in self.lent.swaps}
        for found in (*secrets_among([(keys[-1], text)], [text]), *(each[0] for each in tokens_in(text))):
            is_value = len(found) >= SHORTEST_SECRET and not _NO_VALUE.match(found) and found not in stand_ins
            if is_value and (is_passed_on or looks_random(found)):
                yield found

    def _stand_in(self, name: str, secret: str, hosts: tuple[str, ...]) -> str:
        taken = sum(swap.name.startswith(name) for swap in self.lent.swaps)
        return self.lent.lend(f"{name} {taken}", secret, hosts)


def _host_beside(table: Table, keys: Keys) -> tuple[str, ...]:
    for depth in range(len(keys) - 1, max(len(keys) - 3, 0), -1):
        with suppress(Invalid, TypeError):  # The way there may lead through a list.
            holder = tables.at(table, keys[:depth])
            for key in _URL_KEYS if isinstance(holder, Mapping) else ():
                if isinstance(holder.get(key), str):
                    return (parse_url(holder[key]).destination.address,)
    return ()
