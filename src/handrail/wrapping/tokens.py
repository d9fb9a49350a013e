"""A login's tokens: in the agent's file, in a token server's answer, and as stand-ins. No I/O here."""

import json
import re
from base64 import urlsafe_b64decode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from handrail.core.errors import Failed
from handrail.core.logins import LoginSettings
from handrail.secrets.stand_ins import stand_in
from handrail.wrapping.tables import Keys, Table, find, put

ACCESS, REFRESH, ID = KINDS = ("access_token", "refresh_token", "id_token")
"""As OAuth names them, and `LoginSettings` too."""

_TOKEN = re.compile(r"[!-~]{8,16384}")
_JWT = re.compile(r"[\w-]+\.([\w-]+)\.[\w-]{8,}", re.ASCII)
_PER_SECOND = {"ms": 1000, "s": 1}
USUAL_LIFE = 3600


@dataclass(frozen=True)
class Tokens:
    values: Mapping[str, str] = field(repr=False)
    """By kind. There is always an access token."""
    expiry: float | None
    scope: str
    refresh_expiry: float | None = None
    """Known only from a token server's answer."""


def tokens_in(table: Table, settings: LoginSettings) -> Tokens | None:
    found = {kind: value for kind in KINDS for _, value in _at(table, getattr(settings, kind))}
    values = {kind: value for kind, value in found.items() if _is_token(value)}
    if ACCESS not in values:
        return None
    stored = next((_number(value) for _, value in _at(table, settings.expiry)), None)
    expiry = _claimed_expiry(values[ACCESS]) if stored is None else stored / _PER_SECOND[settings.expiry_unit]
    scopes = next((value for _, value in _at(table, settings.scopes)), None) or ""
    return Tokens(values, expiry, " ".join(map(str, scopes)) if isinstance(scopes, list) else str(scopes))


def put_values(table: Table, settings: LoginSettings, values: Mapping[str, str]) -> None:
    for kind, value in values.items():
        _change(table, getattr(settings, kind), value)


def put_refreshed(table: Table, settings: LoginSettings, tokens: Tokens, now: float) -> None:
    put_values(table, settings, tokens.values)
    for place, end in ((settings.expiry, tokens.expiry), (settings.refresh_expiry, tokens.refresh_expiry)):
        if end is not None:
            _change(table, place, int(end * _PER_SECOND[settings.expiry_unit]))
    _change(table, settings.refreshed_at, f"{datetime.fromtimestamp(now, UTC):%Y-%m-%dT%H:%M:%S.%fZ}")


def refreshed(old: Tokens, answer: Mapping[str, object], now: float) -> Tokens:
    """A token that the answer leaves out stays as it was."""
    values = dict(old.values)
    for kind in old.values:
        if _is_token(new := answer.get(kind)) and (kind != ID or _claims(str(new)) is not None):
            values[kind] = str(new)
        elif kind == ACCESS:
            raise Failed("The token server's answer has no access token. Try again later.")
    life = _number(answer.get("expires_in"))
    expiry = _claimed_expiry(values[ACCESS]) or now + USUAL_LIFE if life is None else now + life
    refresh_life = _number(answer.get("refresh_token_expires_in"))
    return Tokens(values, expiry, old.scope, None if refresh_life is None else now + refresh_life)


def signature_for(settings: LoginSettings, kind: str) -> str:
    """It depends on no token, so that every run makes the same one and knows those of the others."""
    return stand_in("x" * 48, f"login {settings.file} {getattr(settings, kind)}")


def shown(settings: LoginSettings, kind: str, token: str) -> str:
    """Agents read their account and the expiry from a JWT's claims, which are of no use unsigned."""
    claims = token[: token.rindex(".") + 1] if kind != REFRESH and _claims(token) is not None else ""
    return claims + signature_for(settings, kind)


def secret_parts(token: str) -> Iterator[str]:
    yield token
    if _claims(token) is not None:
        yield token.rpartition(".")[2]


def _at(table: Table, place: str) -> list[tuple[Keys, Any]]:
    return list(find(table, place))[:1] if place else []


def _change(table: Table, place: str, value: object) -> None:
    for keys, _ in _at(table, place):
        put(table, keys, value)


def _is_token(value: object) -> bool:
    return isinstance(value, str) and bool(_TOKEN.fullmatch(value))


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else None


def _claims(token: str) -> dict[str, object] | None:
    try:
        claims = (jwt := _JWT.fullmatch(token)) and json.loads(urlsafe_b64decode(jwt[1] + "=="))
    except (ValueError, RecursionError):
        return None
    return claims if isinstance(claims, dict) else None


def _claimed_expiry(token: str) -> float | None:
    return _number((_claims(token) or {}).get("exp"))
