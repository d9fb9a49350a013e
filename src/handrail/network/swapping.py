"""Puts real values into a request's head, and stand-ins into all of its reply. Nothing here does I/O."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote

from handrail.network.bodies import CODINGS
from handrail.secrets.lent import Swap
from handrail.secrets.replacing import Replacer, spellings

Headers = list[tuple[bytes, bytes]]

_ROUTING = (b"host", b"content-length", b"transfer-encoding", b"connection", b"upgrade")


class Swapper:
    """For one request. `sent` may go to its host, and all of `known` are taken out of the reply."""

    def __init__(self, sent: Sequence[Swap], known: tuple[Swap, ...]) -> None:
        self._in_headers = Replacer({swap.stand_in: _as_bytes(swap.value) for swap in sent})
        self._in_query = Replacer(
            {
                spelled: quote(swap.value, safe="", errors="surrogateescape")
                for swap in sent
                for spelled in (swap.stand_in, quote(swap.stand_in, safe=""))
            }
        )
        self._signed = [swap for swap in sent if swap.signature]
        self.back = _taking_out(known)

    def into(self, target: bytes, headers: Headers) -> tuple[bytes, Headers]:
        path, mark, query = target.partition(b"?")
        swapped = [
            (name, value if name.lower() in _ROUTING else self._in_header(value)) for name, value in headers
        ]
        return path + mark + _replaced(self._in_query, query), swapped

    def out_of(self, headers: Iterable[tuple[bytes, bytes]]) -> Headers:
        return [(self.out_of_text(name), self.out_of_text(value)) for name, value in headers]

    def out_of_text(self, text: bytes) -> bytes:
        return _replaced(self.back, text)

    @property
    def keeps_length(self) -> bool:
        return all(len(old) == len(new) for old, new in self.back.replacements.items())

    def _in_header(self, value: bytes) -> bytes:
        for swap in self._signed:
            value = _with_present_claims(swap, value)
        scheme, _, encoded = value.partition(b" ")
        if scheme.lower() == b"basic":
            with suppress(ValueError):
                login = b64decode(encoded)
                if (real := _replaced(self._in_headers, login)) != login:
                    sent = b64encode(real)
                    self.back = Replacer({**self.back.replacements, sent.decode(): b64encode(login).decode()})
                    return b"%b %b" % (scheme, sent)
        return _replaced(self._in_headers, value)


def _with_present_claims(swap: Swap, value: bytes) -> bytes:
    any_claims = rb"(?<![\w-])(?:[\w-]++\.[\w-]++\.)?" + re.escape(swap.signature.encode())
    return re.sub(any_claims, lambda _: swap.stand_in.encode(), value)


def readable_codings(accepted: bytes) -> bytes:
    """An `Accept-Encoding` without those in which a secret could not be found."""
    kept = (each for each in accepted.split(b",") if each.partition(b";")[0].strip().lower() in CODINGS)
    return b",".join(kept).strip() or b"identity"


@lru_cache(maxsize=8)
def _taking_out(swaps: tuple[Swap, ...]) -> Replacer:
    replacements: dict[str, str] = {}
    for swap in (each for each in swaps if each.is_sought):
        pairs = [
            *zip(spellings(swap.value), spellings(swap.stand_in), strict=True),
            *zip(_in_base64(swap.value), _in_base64(swap.stand_in), strict=True),
        ]
        for real, stand_in in pairs:
            if len(real) >= min(len(swap.value), 8):
                replacements.setdefault(_as_bytes(real), stand_in)
    return Replacer(replacements)


def _in_base64(value: str) -> Iterator[str]:
    """For each of the three places at which it can start, the characters that depend on it alone."""
    raw = value.encode(errors="surrogateescape")
    for skipped in range(3):
        whole = raw[skipped:]
        yield b64encode(whole[: len(whole) - len(whole) % 3]).decode()


def _as_bytes(text: str) -> str:
    return text.encode(errors="surrogateescape").decode("latin-1")


def _replaced(replacer: Replacer, text: bytes) -> bytes:
    return replacer.replace(text.decode("latin-1")).encode("latin-1")
