"""The signs of a secret: in a name, and in a value."""

import re
from collections.abc import Iterator
from functools import lru_cache

SWITCHES = frozenset({"true", "false", "yes", "no", "on", "off", "none", "null"})

_TOKEN_ENDINGS = {
    ("ghp_", "gho_", "ghs_", "ghu_", "ghr_", "npm_", "hf_"): "[A-Za-z0-9]{30,}",
    ("github_pat_", "glpat-", "pypi-AgE", "AIza"): r"[\w-]{20,}",
    ("xoxb-", "xoxp-", "xoxa-", "sk_live_", "rk_live_", "sk_test_"): r"(?=[\w-]{0,20}\d)[\w-]{16,}",
    # So that no name such as `sk-learn-compatible-estimator` passes for a key.
    ("sk-",): r"(?=[\w-]{0,60}[A-Za-z0-9]{16})(?=[\w-]{0,80}\d)[\w-]{20,}",
    ("AKIA", "ASIA"): r"[A-Z0-9]{16}\b",
}
TOKEN_PREFIXES = tuple(prefix for prefixes in _TOKEN_ENDINGS for prefix in prefixes)
TOKEN = re.compile(
    "(?<![A-Za-z0-9])(?:"
    + "|".join(f"(?:{'|'.join(prefixes)}){ending}" for prefixes, ending in _TOKEN_ENDINGS.items())
    + ")",
    re.ASCII,
)
"""The tokens of well-known services, which nothing else looks like."""
_SHAPES = bytes(ord("a" if re.fullmatch(rb"[\w-]", bytes([byte])) else " ") for byte in range(256))
_SHORTEST_TOKEN = b"a" * 20

NAME_CLUES = (
    "secret",
    "token",
    "pass",
    "key",
    "auth",
    "credential",
    "cookie",
    "pw",
    "pin",
    "salt",
    "otp",
    "jwt",
)
"""Every name of a secret holds one of these."""

_LONGEST_NAME = 200
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r".*(?:secret|passw|passphrase|passcode|credential|cookie).*|.*tokens?|(?!by|com).*pass"
    r"|(?!mon|hot|tur|don|hoc).*keys?|o?auth|authorization|pwd?|pin|salt|t?otp|jwt"
)
_TOPICS = frozenset({"auth", "oauth", "cookie", "jwt"})
"""These name a secret only as the last word."""
# A name that starts or ends so is about a secret, and does not hold one.
_FIRST_WORDS = frozenset(
    {"use", "enable", "disable", "require", "skip", "no", "max", "min", "num", "has", "is", "always"}
)
_LAST_WORDS = frozenset({
    "enabled", "disabled", "required", "secure", "ttl", "timeout", "expiry", "expires", "expiration",
    "lifetime", "age", "seconds", "minutes", "hours", "days", "length", "size", "count", "limit", "rounds",
    "type", "mode", "driver", "provider", "algorithm", "file", "path", "dir", "port", "host", "url", "env",
    "stdin", "name", "domain", "issuer", "audience", "prefix", "header", "uri", "client",
})  # fmt: skip


def names_a_secret(name: str) -> bool:
    """For the name of a variable, a header, a flag or an argument."""
    return _names_a_secret(name[-_LONGEST_NAME:])


@lru_cache(maxsize=1024)
def _names_a_secret(name: str) -> bool:
    words = _words_of(name)
    telling = [word for word in words[:-1] if word not in _TOPICS] + words[-1:]
    if not any(map(_SECRET_WORD.fullmatch, telling)):
        return False
    return words[0] not in _FIRST_WORDS and words[-1] not in _LAST_WORDS


def mentions_a_secret(name: str) -> bool:
    return any(map(_SECRET_WORD.fullmatch, _words_of(name)))


def _words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def looks_random(value: str, shortest: int = 8) -> bool:
    """Whether it is unlike a word or a number, and so unlikely to stand in a text by chance."""
    if len(value) < shortest or re.search(r"\s", value):
        return False
    if re.search("[A-Za-z]", value) and re.search("[0-9]", value):
        return True
    return len(value) >= 16 and (value.isdigit() or len(re.findall("[a-z][A-Z]", value)) > 3)


def tokens_in(text: str) -> Iterator[re.Match[str]]:
    """As `TOKEN.finditer`, but quick enough for all that a command prints: it tries only the long words."""
    shape = text.encode("ascii", "replace").translate(_SHAPES) + b" "
    end = 0
    while (start := shape.find(_SHORTEST_TOKEN, end)) >= 0:
        end = shape.find(b" ", start)
        yield from TOKEN.finditer(text, start, end)
