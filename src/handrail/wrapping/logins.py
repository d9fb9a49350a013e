"""Lends an agent the person's stored login, and refreshes it for both.

The agent's request for a refresh is only a signal. What the token server gets is made from the recipe and
the person's file, and what the agent gets is made from stand-ins. So no command can shape or read either.
"""

import math
import threading
import time
from collections.abc import Mapping
from http import HTTPStatus

from handrail.core.errors import Failed
from handrail.core.logins import LoginSettings
from handrail.secrets.lent import Answer, LentKeys, Post, Swap
from handrail.wrapping.login_file import LoginFile
from handrail.wrapping.login_locks import turn_to_refresh
from handrail.wrapping.tables import Table
from handrail.wrapping.tokens import (
    ACCESS,
    REFRESH,
    USUAL_LIFE,
    Tokens,
    put_values,
    refreshed,
    secret_parts,
    shown,
    signature_for,
    tokens_in,
)

_LEAST_LIFE_SECONDS = 360
"""Agents ask for a refresh up to five minutes before the end."""
REST_SECONDS = 30.0
"""So that a command that asks in a loop does not wear the login out."""
_MOST_KNOWN = 20
_ERROR_CODES = (
    "invalid_request", "invalid_client", "invalid_grant", "invalid_scope", "unauthorized_client",
    "refresh_token_expired", "refresh_token_reused", "refresh_token_invalidated",
)  # fmt: skip


def lend_login(
    settings: LoginSettings, path: str, table: Table, hosts: tuple[str, ...], lent: LentKeys
) -> bool:
    """Puts stand-ins into `table`, the content of the person's file at `path`. False if it has no login."""
    if not (tokens := tokens_in(table, settings)):
        return False
    login = _Login(settings, LoginFile(path, settings, lent.notices), hosts, lent, tokens)
    lent.logins.append(login)
    lent.hosts += hosts
    if server := settings.refresh_server:
        lent.hosts.append(server.address)
    put_values(table, settings, _stand_ins(settings, tokens))
    return True


class _Login:
    def __init__(
        self, settings: LoginSettings, file: LoginFile, hosts: tuple[str, ...], lent: LentKeys, tokens: Tokens
    ) -> None:
        self.settings, self.hosts = settings, hosts
        self.refresh_stand_in = signature_for(settings, REFRESH)
        self._file, self._lent = file, lent
        self._given = tokens.values[ACCESS]
        """The one whose expiry the agent was last told."""
        self._given_at = -math.inf
        self._is_settled = False
        self._refreshing, self._reading = threading.Lock(), threading.Lock()
        self._known: dict[str, str] = {}
        """Real values, old ones too, with what takes their place in a reply."""
        self._lend(tokens)

    def catch_up(self) -> None:
        self._newest()

    def refresh(self, asked: Mapping[str, str], post: Post) -> Answer:
        with self._refreshing, turn_to_refresh(self._file.path, self.settings):
            if self._is_settled:
                raise Failed("The wrapped agent has ended, so its login is no longer refreshed.")
            table = self._file.read(patient=True)
            stored, old = tokens_in(table, self.settings), self._file.newest(table)
            if not (stored and old and REFRESH in old.values):
                raise Failed(f"{self._file.path} has no login to refresh. Log in again, without wrap.")
            is_resting = time.monotonic() - self._given_at < REST_SECONDS
            if _will_last(old) and (is_resting or old.values[ACCESS] != self._given):
                return self._give(self._newest() or old)
            fields = {name: asked[name] for name in self.settings.agent_fields if name in asked}
            grant = {"grant_type": "refresh_token", "refresh_token": old.values[REFRESH]}
            answer = post({**fields, **self.settings.refresh_fields, **grant})
            if answer.status != HTTPStatus.OK:
                # An agent that takes no lock may have been quicker.
                newest = self._newest(patient=True)
                return self._give(newest) if newest and newest.values != old.values else _refusal(answer)
            new = refreshed(old, answer.fields, time.time())
            self._file.save(table, stored, new)
            with self._reading:
                self._lend(new)
            return self._give(self._newest() or new)

    def settle(self) -> None:
        self._is_settled = True
        with self._refreshing:
            return

    def _newest(self, patient: bool = False) -> Tokens | None:
        """While the file holds no login, the last tokens stay lent."""
        with self._reading:
            if tokens := self._file.newest(self._file.read(patient)):
                self._lend(tokens)
            return tokens

    def _lend(self, tokens: Tokens) -> None:
        stand_ins, known = _stand_ins(self.settings, tokens), self._known
        for kind, token in tokens.values.items():
            for part in secret_parts(token):
                known.pop(part, None)
                known[part] = stand_ins[kind] if part == token else signature_for(self.settings, kind)
        self._known = dict(list(known.items())[-_MOST_KNOWN:])
        name = f"{self.settings.access_token} in {self.settings.file}"
        server = self.settings.refresh_server
        hosts = (*self.hosts, server.address) if server and self.settings.open_paths else self.hosts
        access = Swap(
            name, hosts, stand_ins[ACCESS], tokens.values[ACCESS], signature_for(self.settings, ACCESS)
        )
        others = (Swap(name, (), stand_in, value) for value, stand_in in sorted(self._known.items()))
        self._lent.replace(name, (access, *others))

    def _give(self, tokens: Tokens) -> Answer:
        if self._given != tokens.values[ACCESS]:
            self._given, self._given_at = tokens.values[ACCESS], time.monotonic()
        life = USUAL_LIFE if tokens.expiry is None else max(int(tokens.expiry - time.time()), 1)
        fields = {**_stand_ins(self.settings, tokens), "token_type": "Bearer", "expires_in": life}
        return Answer(HTTPStatus.OK, fields | ({"scope": tokens.scope} if tokens.scope else {}))


def _stand_ins(settings: LoginSettings, tokens: Tokens) -> dict[str, str]:
    return {kind: shown(settings, kind, token) for kind, token in tokens.values.items()}


def _will_last(tokens: Tokens) -> bool:
    return tokens.expiry is None or tokens.expiry > time.time() + _LEAST_LIFE_SECONDS


def _refusal(answer: Answer) -> Answer:
    """Agents act on the status and the code. The server's own words could quote a token."""
    error = answer.fields.get("error")
    code = error.get("code") if isinstance(error, dict) else error
    sentence = (
        f"Handrail: The token server answered {answer.status} to the refresh. "
        "If that lasts, log in again, without wrap."
    )
    return Answer(
        answer.status if answer.status >= HTTPStatus.BAD_REQUEST else HTTPStatus.BAD_GATEWAY,
        {"error": code if code in _ERROR_CODES else "server_error", "error_description": sentence},
    )
