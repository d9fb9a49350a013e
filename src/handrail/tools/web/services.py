"""What the search services have in common: keys, rate limits and errors."""

import asyncio
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from itertools import zip_longest
from typing import Any
from urllib.parse import urlencode

from handrail.core.context import Context
from handrail.core.effects import Connect
from handrail.core.errors import Failed, Invalid
from handrail.core.ports.web import Web, WebPage
from handrail.core.wording import clipped, encodable

_SHORT_WAIT_SECONDS = 2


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
            raise Failed(self._complaint(web, page))
        if not page.complete:
            raise Failed(f"{self.name} sent more than web.max_bytes. Narrow the query.")
        return page.text

    def parse(self, web: Web, text: str) -> Any:
        """JSON, without the key or the password wherever the service has repeated it."""
        try:
            return web.masked(json.loads(text), self.endpoint, self.secret)
        except (ValueError, RecursionError):
            raise self.unintelligible() from None

    def unintelligible(self) -> Failed:
        return Failed(f"The answer is not what the API of {self.name} gives. Check {self.setting}.")

    def _complaint(self, web: Web, page: WebPage) -> str:
        if page.status == 429:
            wait = _wait_of(page)
            when = "later" if wait is None else f"in {wait:,} s"
            advice = f"Its rate limit is reached: try again {when}. {self.advice.get(429, '')}"
        else:
            advice = self.advice.get(page.status, "Try again later." if page.status >= 500 else "")
        said = clipped(" ".join(web.masked(_detail_of(page), self.endpoint, self.secret).split()), 300)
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
    """Brave lists each window's (a second's, a month's) limit, what remains of it, and when it resets."""

    def numbers(header: str) -> list[int | None]:
        parts = (part.strip() for part in page.headers.get(header, "").split(","))
        return [int(part) if re.fullmatch("[0-9]{1,10}", part) else None for part in parts]

    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(page.headers.get("retry-after", "")):
            return max(mktime_tz(date) - int(time.time()), 0)
    windows = zip_longest(*(numbers(f"x-ratelimit-{part}") for part in ("limit", "remaining", "reset")))
    # A limit of 0 is no limit, and nothing ever remains of it.
    resets = [reset for limit, left, reset in windows if left == 0 and limit != 0 and reset is not None]
    return max([wait for wait in numbers("retry-after") if wait is not None] or resets, default=None)
