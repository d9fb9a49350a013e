"""One time limit over all the steps of a request."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from handrail.core.errors import TimedOut


@asynccontextmanager
async def deadline(seconds: float, subject: str, setting: str) -> AsyncIterator[asyncio.Timeout]:
    try:
        async with asyncio.timeout(seconds) as clock:
            yield clock
    except TimeoutError:
        raise TimedOut(
            f"Gave up on {subject} after {seconds:g} s. Try again, or raise {setting} in the settings."
        ) from None


@contextmanager
def paused(clock: asyncio.Timeout) -> Iterator[None]:
    """The time that a person takes to answer is not the server's."""
    now = asyncio.get_running_loop().time
    when = clock.when()
    if when is None or clock.expired():
        yield
        return
    left = when - now()
    clock.reschedule(None)
    try:
        yield
    finally:
        clock.reschedule(now() + left)
