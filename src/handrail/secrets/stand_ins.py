"""Which values are plainly harmless, and what stands in for the others."""

import re
import string
from random import Random
from urllib.parse import SplitResult, urlsplit

from handrail.core.addresses import is_loopback
from handrail.secrets.signs import SWITCHES, TOKEN_PREFIXES

_LABEL = "standin"
_HOST = "stand-in.invalid"
_SHORTEST, _LONGEST = 8, 1024
_HARMLESS_WORDS = SWITCHES | {
    "enabled", "disabled", "always", "never", "auto", "default", "all", "*", "/",
    "development", "dev", "production", "prod", "test", "testing", "staging", "local", "preview", "ci",
    "trace", "debug", "verbose", "info", "notice", "warn", "warning", "error", "fatal", "critical", "silent",
    "json", "text", "pretty", "console", "stdout", "stderr", "stack", "single", "daily", "log", "file",
    "memory", "array", "sync", "cookie", "database", "smtp", "tls", "ssl", "http", "https", "s3", "postgres",
    "postgresql", "pgsql", "mysql", "mariadb", "sqlite", "sqlite3", "mongodb", "redis", "memcached",
    "utf-8", "utf8", "utf8mb4", "utc", "en", "en-us", "en_us", "hs256", "rs256",
    "localhost", "127.0.0.1", "0.0.0.0", "::1", "root", "y", "n", "lax", "strict",
}  # fmt: skip
_SHORT_NUMBER = re.compile(r"-?\d{1,5}(?:\.\d{1,3})?(?:ms|[smhd]|[kmg]b?)?", re.IGNORECASE | re.ASCII)
_REGION = re.compile(r"[a-z]{2}-(?:north|south|central)?(?:east|west)?-\d")
_URL = re.compile(r"[a-z][a-z+]{1,24}://\S*")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_ALPHABETS = (string.digits, string.digits + "abcdef", string.digits + "ABCDEF")


def is_harmless(value: str) -> bool:
    if (
        not value
        or value.lower() in _HARMLESS_WORDS
        or _SHORT_NUMBER.fullmatch(value)
        or _REGION.fullmatch(value)
    ):
        return True
    url = as_url(value)
    # A path can be a key too, as a webhook's is.
    is_bare = not re.search("[@?#;,]", value) and not re.search(r"[\w-]{24}", value)
    return bool(url and is_bare and _is_local(url))


def as_url(value: str) -> SplitResult | None:
    try:
        url = urlsplit(value)
        return url if _URL.fullmatch(value) and url.port != 0 else None
    except ValueError:
        return None


def stand_in(value: str, seed: str, shortest: int = _SHORTEST) -> str:
    """It has the value's length, kind of characters and public prefix, and depends on no more of it."""
    random = Random(seed)
    length = min(max(len(value), shortest), _LONGEST)
    if _UUID.fullmatch(value):
        digits = "".join(random.choices(_ALPHABETS[1], k=30))
        return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"
    for alphabet in _ALPHABETS:
        if not value.strip(alphabet) and (value.isdigit() or len(value) >= _SHORTEST):
            return "1" + "".join(random.choices(alphabet, k=length - 1))
    prefix = next((each for each in TOKEN_PREFIXES if value.startswith(each) and len(value) >= 20), "")
    padding = "=" * min(len(value) - len(value.rstrip("=")), 2)
    middle = "".join(random.choices(string.ascii_letters + string.digits, k=length))
    middle = (_LABEL * (length >= 2 * len(_LABEL)) + middle)[: length - len(prefix) - len(padding)]
    return prefix + (middle.upper() if value.isupper() else middle) + padding


def shaped_stand_in(value: str, seed: str, password: str | None) -> str:
    """One that still parses as a URL, an address or JSON. `password` goes in a URL's login."""
    if (url := as_url(value)) and not is_harmless(value):
        user = url.username if is_harmless(url.username or _LABEL) else _LABEL
        login = f"{user}{f':{password}' if password else ''}@" if "@" in url.netloc else ""
        host = url.netloc.rpartition("@")[2] if _is_local(url) else _HOST if url.netloc else ""
        keeps_path = url.path in ("", "/") or is_harmless(f"{url.scheme}://{host}{url.path}")
        return f"{url.scheme}://{login}{host}{url.path if keeps_path else f'/{_LABEL}'}"
    if value.lower() in ("null", "none"):
        return ""
    if start := re.match(r"(?:file:)?\.\.?/", value):
        return start[0] + _LABEL
    if re.fullmatch(r"[\w.+-]+@[\w-]+\.[\w.-]+", value):
        return f"{_LABEL}@{_HOST}"
    if (ends := value[0] + value[-1]) in ("{}", "[]"):
        return ends
    return stand_in(value, seed)


def _is_local(url: SplitResult) -> bool:
    return url.hostname == "0.0.0.0" or is_loopback(url.hostname or "")
