"""Finds secrets by their names and shapes, and masks them.

Text that is only kept, such as a call's input, is masked wherever it looks like a secret. Text that the
model works with must stay exact, so `KnownSecrets` masks only the values that were found in settings.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote

MASK = "[masked]"
LONGEST_TEXT = 2000
MOST_ITEMS = 40
DEEPEST = 6
SHORTEST_SECRET = 4
_LARGEST_NUMBER = 1e300

_WORD = r"secret|token|passw|passphrase|pass\b|key\b|_key|api-?key|auth(?!or\b|or_)|credential|cookie"
_SECRET_NAME = re.compile(_WORD, re.IGNORECASE)
_TOKEN_PREFIXES = (
    "sk-", "sk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "npm_",
    "pypi-", "hf_", "AKIA", "ASIA", "AIza", "eyJ",
)  # fmt: skip
_NAME = rf"(?:{_WORD})[\w-]{{0,40}}"
_VALUE = r"""(?:"[^"\n]*"?|'[^'\n]*'?|[^\s"'&;]+)"""
# In each shape, the first group stays and the rest is the secret.
_LABELLED = (
    re.compile(r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----).*?(?=-----END|\Z)", re.DOTALL),
    re.compile(r"(?i)(\bbearer +|authorization: *(?:basic|token) +)[^\s\"']+"),
    re.compile(rf"""(?i)({_NAME}["']? *[=:] *){_VALUE}"""),
    re.compile(rf"(?i)(--[\w-]{{0,40}}{_NAME} +)(?!-){_VALUE}"),
    re.compile(r"""( (?:-u|--user)[ =]["']?[^\s:"'/]*[^\s\d:"'/]:)(?!//)[^\s"']+"""),
    re.compile(r"(://[^\s/:@]*:)[^\s/]+(?=@)"),
)
_BARE_TOKEN = re.compile(rf"()\b(?:{'|'.join(_TOKEN_PREFIXES)})[\w.-]{{16,}}")
_SIGN = re.compile("|".join((_WORD, *_TOKEN_PREFIXES, "bearer", "://", " -u", "--user")).lower())
"""No shape matches a text that has none of these. In lower case they are far quicker to look for."""
_ASSIGNMENT = re.compile(r"([\w-]{1,64})(?:=|: )([^&]+)")
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|token)(?: +|$)")


class KnownSecrets:
    """Masks these values, also as JSON or a URL would spell them."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        spellings = {
            spelling
            for secret in secrets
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

    def hide_within(self, value: Any, structure: tuple[str, ...] = ()) -> Any:
        """A password may be a common word, so the keys and names that hold a message together are spared."""
        if not self._longest_first:
            return value
        if isinstance(value, list):
            return [self.hide_within(item, structure) for item in value]
        if not isinstance(value, dict):
            return self.hide(value) if isinstance(value, str) else value
        hidden = {}
        for key, item in value.items():
            spared = key in structure and not isinstance(item, dict)
            hidden[key if structure else self.hide(key)] = (
                item if spared else self.hide_within(item, structure)
            )
        return hidden


def names_a_secret(name: str) -> bool:
    """For the name of a variable, a header, a flag or an argument."""
    return bool(_SECRET_NAME.search(name))


def secrets_among(named: Iterable[tuple[str, str]], texts: Iterable[str]) -> Iterator[str]:
    """The secrets in settings. A bare token does not count: a package's name can look like one."""
    pairs = list(named)
    found: list[str] = []
    for text in texts:
        pairs += _ASSIGNMENT.findall(text)
        found += (
            text[each.end(1) : each.end()].strip("\"'\n")
            for shape in _LABELLED
            for each in shape.finditer(text)
        )
    found += (value for name, value in pairs if names_a_secret(name))
    return (_SCHEME.sub("", value) for value in found if value.lower() not in ("true", "false", "none"))


def masked(value: Any, depth: int = 0) -> Any:
    """A call's input, fit to keep: long values cut, and secrets masked."""
    if isinstance(value, str):
        return masked_text(value)
    if isinstance(value, int | float):
        return value if abs(value) < _LARGEST_NUMBER else "(a number out of range)"
    if value is None:
        return None
    if depth >= DEEPEST:
        return "…"
    if isinstance(value, Mapping):
        items = ((str(key)[:200], item) for key, item in islice(value.items(), MOST_ITEMS))
        return {key: MASK if _holds_secret(key, item) else masked(item, depth + 1) for key, item in items}
    if isinstance(value, list | tuple):
        rest = [f"… {len(value) - MOST_ITEMS:,} more"] if len(value) > MOST_ITEMS else []
        return [masked(item, depth + 1) for item in value[:MOST_ITEMS]] + rest
    return masked_text(repr(value))


def masked_text(text: str) -> str:
    # Masking looks past the cut, so that the cut cannot leave half a secret that no pattern knows.
    head = text[: LONGEST_TEXT + 500]
    if _SIGN.search(head.casefold()):
        for shape in (*_LABELLED, _BARE_TOKEN):
            head = shape.sub(rf"\1{MASK}", head)
    return head if len(text) <= LONGEST_TEXT else f"{head[:LONGEST_TEXT]}… ({len(text):,} characters)"


def _holds_secret(key: str, value: Any) -> bool:
    return isinstance(value, str) and names_a_secret(key)
