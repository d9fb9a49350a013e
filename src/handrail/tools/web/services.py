"""What the search services have in common: keys, rate limits and errors."""

import asyncio
import json
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote, unquote_to_bytes, urlencode, urlsplit

from handrail.core.context import Context
from handrail.core.effects import Connect
from handrail.core.errors import Failed, Invalid
from handrail.core.ports.web import Web, WebPage
from handrail.core.wording import clipped, encodable

_SHORT_WAIT_SECONDS = 2
_SHORTEST_SECRET = 4


@dataclass(frozen=True, repr=False)
class WebService:
    name: str
    endpoint: str
    setting: str
    """The setting that the endpoint comes from."""
    headers: Mapping[str, str]
    secret: str = ""
    advice: Mapping[int, str] = field(default_factory=dict)
    """What to do about a status."""

    def destination(self, web: Web) -> Connect:
        if not (self.secret.isascii() and self.secret.isprintable()):
            raise Failed(f"The key for {self.name} has characters that no key has. Copy it again.")
        try:
            return web.locate(self.endpoint).destination
        except Invalid:
            raise Failed(f"{self.setting} in the settings is not an http:// or https:// URL.") from None

    async def ask(self, web: Web, context: Context, parameters: Mapping[str, object]) -> str:
        """The body of a successful answer. A rate limit that lifts at once is waited out, once."""
        url = (
            f"{self.endpoint}?{urlencode({key: encodable(str(value)) for key, value in parameters.items()})}"
        )
        page = await web.query(context, url, self.headers)
        if page.status == 429 and (wait := _wait_of(page)) is not None and wait <= _SHORT_WAIT_SECONDS:
            await asyncio.sleep(wait)
            page = await web.query(context, url, self.headers)
        if page.status != 200:
            raise Failed(self._complaint(page))
        if not page.complete:
            raise Failed(f"{self.name} sent more than web.max_bytes. Narrow the query.")
        return page.text

    def parse(self, text: str) -> Any:
        """JSON, without the key or the password wherever the service has repeated it."""
        try:
            return self._redacted(json.loads(text))
        except (ValueError, RecursionError):
            raise self.unintelligible() from None

    def unintelligible(self) -> Failed:
        return Failed(f"The answer is not what the API of {self.name} gives. Check {self.setting}.")

    @cached_property
    def _secrets(self) -> list[str]:
        """The key and the password in the endpoint, in each spelling, the longest first."""
        found, url = {self.secret}, urlsplit(self.endpoint)
        if url.username or url.password:
            written = url.password or url.username or ""
            login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
            found |= {written, unquote(written), b64encode(login).decode()}
        found |= {json.dumps(secret)[1:-1] for secret in found}
        return sorted((secret for secret in found if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)

    def _redacted(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._redacted(item) for item in value]
        for secret in self._secrets if isinstance(value, str) else ():
            value = value.replace(secret, "[key]")
        return value

    def _complaint(self, page: WebPage) -> str:
        if page.status == 429:
            wait = _wait_of(page)
            when = "later" if wait is None else f"in {wait:,} s"
            advice = f"Its rate limit is reached: try again {when}. {self.advice.get(429, '')}"
        else:
            advice = self.advice.get(page.status, "Try again later." if page.status >= 500 else "")
        said = clipped(" ".join(self._redacted(_detail_of(page)).split()), 300)
        sentences = (
            f"{self.name} answered with status {page.status}.",
            advice.strip(),
            said and f"It said: {said}",
        )
        return " ".join(filter(None, sentences))


def _detail_of(page: WebPage) -> str:
    try:
        error = json.loads(page.text)["error"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return "" if page.text.lstrip().startswith("<") else page.text
    return str(error.get("detail") or error.get("code") or "") if isinstance(error, dict) else str(error)


def _wait_of(page: WebPage) -> int | None:
    """Brave lists what remains of each window (a second, a month) and when each resets."""

    def numbers(header: str) -> list[int]:
        parts = (part.strip() for part in page.headers.get(header, "").split(","))
        return [int(part) for part in parts if re.fullmatch("[0-9]{1,10}", part)]

    windows = zip(numbers("x-ratelimit-remaining"), numbers("x-ratelimit-reset"), strict=False)
    return max(numbers("retry-after") or [reset for left, reset in windows if not left], default=None)
