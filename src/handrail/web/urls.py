"""URLs, parsed once, so that the host that is judged is the host that is asked."""

import re
from base64 import b64encode
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote, unquote_to_bytes, urljoin, urlsplit

from handrail.core.addresses import parse_authority
from handrail.core.effects import Connect, ConnectInside
from handrail.core.errors import Invalid
from handrail.core.wording import clipped

_PORTS = {"http": 80, "https": 443}
_MOST_CHARACTERS = 16 * 1024
_KEPT_IN_TARGET = "%/?:@!$&'()*+,;=[]~"
_BARE_HOST = re.compile(r"[^/:@?#]+(:[0-9]+)?([/?#]|$)")


@dataclass(frozen=True)
class Url:
    scheme: str
    destination: Connect
    target: str
    """The path and the query, percent-encoded."""
    authorization: str | None
    """The header for a login that was in the URL."""
    inside: bool = False
    """It leads to a server of the sandbox's own."""

    @property
    def effect(self) -> Connect:
        return ConnectInside(*self.destination) if self.inside else self.destination

    def placed(self, inside: bool) -> "Url":
        return replace(self, inside=inside)

    @property
    def authority(self) -> str:
        return self.destination.address.removesuffix(f":{_PORTS[self.scheme]}")

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    def __str__(self) -> str:
        return self.origin + self.target

    def follow(self, location: str) -> "Url":
        try:
            return parse_url(urljoin(str(self), location))
        except ValueError:
            raise Invalid("That is not a valid URL.") from None


def parse_url(text: str) -> Url:
    """A URL without a scheme is taken for https."""
    text = text.strip()
    if len(text) > _MOST_CHARACTERS or any(character < " " for character in text):
        raise Invalid(f"A URL has no control characters, and at most {_MOST_CHARACTERS:,} others.")
    try:
        parts = urlsplit(f"https://{text}" if _BARE_HOST.match(text) else text)
        target = quote((parts.path or "/") + (f"?{parts.query}" if parts.query else ""), _KEPT_IN_TARGET)
        login, _, authority = parts.netloc.rpartition("@")
        user, _, password = map(unquote_to_bytes, login.partition(":"))
    except ValueError:
        raise Invalid("That is not a valid URL. Give one such as https://example.com/page.") from None
    if parts.scheme not in _PORTS or not authority or "\\" in parts.netloc:
        advice = " Use `read` for a file." if parts.scheme == "file" else ""
        shown = clipped(text.rpartition("@")[2], 80)
        raise Invalid(f"{shown!r} is not an http:// or https:// URL with a host.{advice}")
    authorization = f"Basic {b64encode(user + b':' + password).decode()}" if login else None
    return Url(parts.scheme, parse_authority(authority, _PORTS[parts.scheme]), target, authorization)


def secrets_in(url: str) -> list[str]:
    """Its password, or a token in the user's place: as written, as meant, and as the header has it."""
    if not (authorization := parse_url(url).authorization):
        return []
    parts = urlsplit(url.strip())
    written = parts.password or parts.username or ""
    return [written, unquote(written), authorization.removeprefix("Basic ")]
