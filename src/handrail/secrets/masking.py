"""Makes a call's input fit to keep: long values cut, and secrets masked."""

import re
from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import Any

MASK = "[masked]"
LONGEST_TEXT = 2000
MOST_ITEMS = 40
DEEPEST = 6
_LARGEST_NUMBER = 1e300

_SECRET_WORDS = r"secret|token|passw|passphrase|pass\b|key\b|_key|api-?key|auth(?!or\b|or_)|credential|cookie"
SECRET_NAME = re.compile(_SECRET_WORDS, re.IGNORECASE)
"""Finds what marks the name of a variable, flag, header or argument as that of a secret."""
URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)")
_TOKEN_PREFIXES = (
    "sk-", "sk_live_", "ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "npm_",
    "pypi-", "hf_", "AKIA", "ASIA", "AIza", "eyJ",
)  # fmt: skip
_SIGNS = (
    *map(str.lower, _TOKEN_PREFIXES),
    "bearer",
    "://",
    " -u ",
    "--user",
)


def masked(value: Any, depth: int = 0) -> Any:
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
    lowered = head.lower()
    if SECRET_NAME.search(head) or any(map(lowered.__contains__, _SIGNS)):
        for pattern in _patterns():
            head = pattern.sub(rf"\1{MASK}", head)
    return head if len(text) <= LONGEST_TEXT else f"{head[:LONGEST_TEXT]}… ({len(text):,} characters)"


def _holds_secret(key: str, value: Any) -> bool:
    return isinstance(value, str) and bool(SECRET_NAME.search(key))


@cache
def _patterns() -> list[re.Pattern[str]]:
    """In each, the first group stays and the rest is the secret."""
    name = rf"(?:{_SECRET_WORDS})[\w-]{{0,40}}"
    value = r"""(?:"[^"\n]*"?|'[^'\n]*'?|[^\s"'&;]+)"""
    return [
        re.compile(r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----).*?(?=-----END|\Z)", re.DOTALL),
        re.compile(r"(?i)(\bbearer +|authorization: *(?:basic|token) +)[^\s\"']+"),
        re.compile(rf"""(?i)({name}["']? *[=:] *){value}"""),
        re.compile(rf"(?i)(--[\w-]{{0,40}}{name} +)(?!-){value}"),
        re.compile(r"""( (?:-u|--user)[ =]["']?[^\s:"'/]*[^\s\d:"'/]:)(?!//)[^\s"']+"""),
        URL_PASSWORD,
        re.compile(rf"()\b(?:{'|'.join(_TOKEN_PREFIXES)})[\w.-]{{16,}}"),
    ]
